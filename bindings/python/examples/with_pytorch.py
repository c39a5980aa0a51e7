"""Trains features towards a target state through a compiled graph that holds Raddle's operator."""

import torch

import raddle.torch


def infidelity(features: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    # This method's states are real, and `torch.compile` fuses only real arithmetic.
    states = raddle.torch.encode(features, "rotation-y", dtype=torch.float32, check=False)
    return 1 - (states * target).sum(dim=1).square().mean()


def main(device: str) -> None:
    target = raddle.encode(
        torch.tensor([0.3, 1.0, 2.0], device=device), "rotation-y", dtype="float32"
    )
    features = torch.ones(4, 3, device=device, requires_grad=True)
    loss = torch.compile(infidelity, fullgraph=True)
    for _ in range(60):
        (gradient,) = torch.autograd.grad(loss(features, target), features)
        with torch.no_grad():
            features -= 4 * gradient
    print("learnt:", *(f"{angle:.2f}" for angle in features[0].tolist()))


if __name__ == "__main__":
    main("cuda" if torch.cuda.is_available() else "cpu")
