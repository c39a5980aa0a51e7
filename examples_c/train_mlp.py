"""Trains the float network that serve.c quantises, and writes its weights.

    python examples_c/train_mlp.py examples_c/data/digits.csv examples_c/data/mlp.f32

It never sees the last 360 images, on which the examples are scored. data/README.md has the format.
"""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Layer = tuple[Array, Array]

WIDTHS = (64, 128, 64, 10)
TEST_IMAGES = 360
DARKEST = 16
EPOCHS = 150
BATCH = 32
RATE = 0.05
MOMENTUM = 0.9
DECAY = 1e-4
# Noise on each pixel, as a share of the darkest. It stands in for other people's handwriting.
NOISE = 0.2


def forward(layers: list[Layer], x: Array) -> list[Array]:
    """Each layer's input, and then the logits."""
    values = [x]
    for number, (w, bias) in enumerate(layers, 1):
        y = values[-1] @ w.T + bias
        values.append(y if number == len(layers) else np.maximum(y, 0))
    return values


def gradients(layers: list[Layer], x: Array, one_hot: Array) -> list[Layer]:
    """Of the mean cross-entropy, with weight decay."""
    *inputs, logits = forward(layers, x)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    slope = (odds / odds.sum(axis=1, keepdims=True) - one_hot) / len(x)
    found = []
    for (w, _), given in zip(layers[::-1], inputs[::-1], strict=True):
        found.append((slope.T @ given + DECAY * w, slope.sum(axis=0)))
        slope = (slope @ w) * (given > 0)
    return found[::-1]


def train(x: Array, one_hot: Array) -> list[Layer]:
    # Unlike a Generator's, a RandomState's numbers are the same in every NumPy release.
    random = np.random.RandomState(0)
    layers = [(random.normal(0, (2 / k) ** 0.5, (n, k)), np.zeros(n)) for k, n in pairwise(WIDTHS)]
    parameters = [part for layer in layers for part in layer]
    speeds = [np.zeros_like(part) for part in parameters]
    for epoch in range(EPOCHS):
        for rows in np.array_split(random.permutation(len(x)), len(x) // BATCH):
            noisy = x[rows] + random.normal(0, NOISE, x[rows].shape)
            slopes = [part for layer in gradients(layers, noisy, one_hot[rows]) for part in layer]
            for part, speed, slope in zip(parameters, speeds, slopes, strict=True):
                speed *= MOMENTUM
                speed += slope
                part -= RATE * (1 - epoch / EPOCHS) * speed
    return layers


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains the network of serve.c.")
    parser.add_argument("digits", type=Path)
    parser.add_argument("weights", type=Path)
    paths = parser.parse_args()
    known = np.loadtxt(paths.digits, delimiter=",", dtype=np.int64)[:-TEST_IMAGES]
    layers = train(known[:, :-1] / DARKEST, np.eye(WIDTHS[-1])[known[:, -1]])
    paths.weights.write_bytes(
        b"".join(part.astype("<f4").tobytes() for layer in layers for part in layer)
    )


if __name__ == "__main__":
    main()
