"""Prefill and chunked prefill beside cuDNN, FlashAttention-2 and FlashAttention-3."""

import dataclasses
import statistics
from collections.abc import Iterator
from typing import Any

import torch

import attention
from attention import Shape
from case import OURS, Case
from runner import Measurement, Row, Summary, deferred
from timing import Contender, sustained_race

# Each with its target ratio.
CHUNKS = [
    (Shape(1, 8, 1, 512, 65536, 128), 0.93),
    (Shape(1, 8, 1, 128, 32768, 128), 1.0),
    (Shape(1, 16, 16, 2048, 8192, 128), 0.93),
    (Shape(1, 9, 9, 2048, 32768, 128), 1.35),
]
SHAPES = [
    (Shape(16, 16, 16, 1024, 1024, 128, causal=True), 0.93),
    (Shape(4, 16, 16, 4096, 4096, 128), 0.93),
    (Shape(4, 16, 16, 4096, 4096, 128, causal=True), 0.93),
    (Shape(1, 16, 16, 16384, 16384, 128), 0.93),
    (Shape(1, 32, 8, 8192, 8192, 128, causal=True), 0.93),
    (Shape(4, 32, 32, 4096, 4096, 64), 0.93),
    (Shape(4, 8, 8, 4096, 4096, 256, causal=True), 0.9),
]
MEAN_TARGET = 0.97
SM80_TARGET = 0.9

# Shapes that played no part in tuning.
OTHER_SHAPES = [
    Shape(1, 28, 4, 5003, 5003, 128, causal=True),
    Shape(3, 40, 8, 1777, 1777, 128, causal=True, dtype=torch.float16),
    Shape(24, 12, 12, 577, 577, 64, dtype=torch.float16),
    Shape(2, 64, 8, 3001, 3001, 64, causal=True),
    Shape(1, 24, 24, 4429, 4429, 128),
    Shape(2, 32, 8, 700, 12_345, 128, causal=True),
    Shape(2, 16, 8, 2500, 2500, 256, causal=True),
    Shape(2, 16, 16, 3333, 3333, 192, causal=True),
]


def chunk_cases() -> Iterator[Measurement]:
    return (deferred(_case, shape, attention.peers(shape), target) for shape, target in CHUNKS)


def cases() -> Iterator[Measurement]:
    return (deferred(_case, shape, attention.peers(shape), target) for shape, target in SHAPES)


def sm80_cases() -> Iterator[Measurement]:
    """The kernel for cards before Hopper, beside the peer that uses the same instructions."""
    for shape, _ in SHAPES:
        peer = {"FA2": attention.peers(shape)["FA2"]}
        yield deferred(_case, shape, peer, SM80_TARGET, kernel="attention-prefill")


def other_cases() -> Iterator[Measurement]:
    return (deferred(_other_case, shape) for shape in OTHER_SHAPES)


def summary(rows: list[Row]) -> Summary:
    mean = statistics.geometric_mean(row["ratio"] for row in rows)
    return Summary({"geometric_mean": round(mean, 3)}, is_met=mean >= MEAN_TARGET)


def _case(shape: Shape, others: dict[str, Contender], target: float | None, **options: Any) -> Case:
    case = attention.case(shape, others, target, **options)
    return dataclasses.replace(case, operations=shape.operations, race=sustained_race)


def _other_case(shape: Shape) -> Case:
    """Beside the peers that take the shape."""
    case = _case(shape, attention.peers(shape), None)
    contenders = dict(case.contenders)
    for name in case.contenders.keys() - {OURS}:
        try:
            case.check(name)
        except RuntimeError as why:
            print(f"{shape.name}: leaving {name} out: {why}", flush=True)
            del contenders[name]
    if len(contenders) == 1:
        raise RuntimeError(f"{shape.name}: no peer takes it")
    return dataclasses.replace(case, contenders=contenders)
