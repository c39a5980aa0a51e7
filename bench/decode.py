"""Decode attention in bf16 beside cuDNN, FlashAttention-2 and FlashAttention-3."""

from collections.abc import Iterator

from attention import Shape, case, peers
from runner import Measurement, deferred

# Each with its target ratio.
SHAPES = [
    (Shape(1, 32, 8, 1, 1024, 128), 1.0),
    (Shape(1, 32, 8, 1, 8192, 128), 1.05),
    (Shape(1, 32, 8, 1, 32768, 128), 0.97),
    (Shape(1, 32, 8, 1, 131072, 128), 0.97),
    (Shape(1, 8, 1, 1, 65536, 128), 1.05),
    (Shape(17, 32, 8, 1, 8192, 128), 0.97),
    (Shape(64, 32, 8, 1, 4096, 128), 0.97),
    (Shape(256, 32, 8, 1, 512, 128), 0.97),
    (Shape(8, 64, 8, 1, 16384, 64), 0.97),
    (Shape(4, 32, 8, 4, 32768, 128), 0.97),
]

# Shapes that played no part in tuning.
OTHER_SHAPES = [
    Shape(1, 28, 4, 1, 5003, 128),
    Shape(3, 40, 8, 1, 20_011, 128),
    Shape(5, 32, 32, 1, 3001, 128),
    Shape(23, 24, 8, 1, 2500, 128),
    Shape(2, 9, 3, 1, 7001, 64),
    Shape(6, 16, 8, 1, 9001, 256),
    Shape(7, 32, 8, 2, 6007, 96),
    Shape(48, 64, 8, 1, 777, 128),
]


def cases() -> Iterator[Measurement]:
    return (deferred(case, shape, peers(shape), target) for shape, target in SHAPES)


def other_cases() -> Iterator[Measurement]:
    return (deferred(case, shape, peers(shape), None) for shape in OTHER_SHAPES)
