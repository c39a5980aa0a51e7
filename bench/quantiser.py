"""Per-token quantising of bfloat16 activations, beside compiled PyTorch."""

import functools
from collections.abc import Iterator

import torch

import raddle
from case import OURS, Case, describe, relative_error, share_one_step_off
from runner import Measurement, deferred
from timing import Contender, input_sets, sustained_race

# Rows and width.
SHAPES = [(32, 4096), (4096, 11008)]


def cases() -> Iterator[Measurement]:
    return (deferred(_case, *shape) for shape in SHAPES)


def _case(rows: int, width: int) -> Case:
    torch.compiler.reset()
    bytes_moved = rows * (3 * width + 4)
    inputs = input_sets(
        lambda: (torch.randn(rows, width, dtype=torch.bfloat16, device="cuda"),), bytes_moved
    )
    values, scales = _symmetric(inputs[0][0], torch.float64)

    def error(result: tuple[torch.Tensor, torch.Tensor]) -> float:
        return share_one_step_off(result[0], values) + relative_error(result[1], scales)

    compiled = torch.compile(_symmetric, dynamic=False)
    return Case(
        name=f"quantise m{rows} k{width} bf16",
        inputs=inputs,
        contenders={
            OURS: Contender(functools.partial(raddle.quantise, check=False)),
            "torch.compile": Contender(lambda x: compiled(x, torch.float32)),
        },
        error=error,
        # So few bits make ties common, and the scale's own rounding decides them.
        tolerance=5e-3,
        bytes_moved=bytes_moved,
        kernel=describe(raddle.explain(raddle.quantise, *inputs[0])),
        race=sustained_race,
    )


def _symmetric(x: torch.Tensor, precision: torch.dtype) -> tuple[torch.Tensor, torch.Tensor]:
    wide = x.to(precision)
    scales = wide.abs().amax(1) / 127
    return (wide / scales[:, None]).round().to(torch.int8), scales
