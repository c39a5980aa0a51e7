"""The automatic choice beside the best of all candidates, on seeded random shapes."""

import functools
import itertools
import math
import random
import statistics
from collections.abc import Iterator
from typing import NamedTuple

import torch

import attention
import raddle
from attention import Shape
from case import describe
from runner import Measurement, Row, Summary
from timing import Replay, capture, take_turns

SEED = 4
SHAPE_COUNT = 48
MEAN_TARGET = 1.05
WORST_LIMIT = 1.2

# Query heads and KV heads by head size, of common models and of their tensor-parallel shards.
HEADS = {
    64: [(64, 8), (32, 8), (14, 2), (16, 16), (12, 12), (8, 1)],
    128: [(32, 8), (64, 8), (28, 4), (40, 8), (24, 8), (32, 32), (16, 2), (8, 1), (32, 2)],
    192: [(16, 16), (32, 32), (64, 4)],
    256: [(16, 8), (8, 4), (8, 1), (16, 16)],
}
DIMS = [128, 64, 128, 256, 128, 192]
# The ranges of the batch, the queries and the keys before them.
KINDS = [
    ((1, 256), (1, 1), (512, 131072)),  # decode
    ((1, 64), (2, 16), (512, 65536)),  # speculative decode
    ((1, 4), (32, 2048), (1024, 65536)),  # chunked prefill
    ((1, 16), (256, 8192), None),  # prefill
]
MICROSECONDS = (8, 800)
MOST_BYTES = attention.POOL_BYTES // 2

REPLAY_MICROSECONDS = 300
"""A graph holds enough calls to last about this long, so that starting it counts for little."""
MOST_CALLS = 16


class Timed(NamedTuple):
    choice: raddle.Choice
    replay: Replay
    microseconds: float


def cases() -> Iterator[Measurement]:
    return (functools.partial(_measure, shape) for shape in table_shapes())


def summary(rows: list[Row]) -> Summary:
    ratios = [row["automatic_over_best"] for row in rows]
    mean, worst = statistics.geometric_mean(ratios), max(ratios)
    figures = {"geometric_mean": round(mean, 3), "worst": worst}
    return Summary(figures, is_met=mean <= MEAN_TARGET and worst < WORST_LIMIT)


def table_shapes() -> list[Shape]:
    return list(itertools.islice(shapes(SEED), SHAPE_COUNT))


def shapes(seed: int) -> Iterator[Shape]:
    """An endless run in which every kind of work meets every head size."""
    source = random.Random(seed)
    for dim, (batches, queries, keys) in itertools.cycle(itertools.product(DIMS, KINDS)):
        while True:
            q_len = draw(source, *queries)
            shape = Shape(
                draw(source, *batches),
                *source.choice(HEADS[dim]),
                q_len=q_len,
                kv_len=q_len if keys is None else draw(source, *keys),
                dim=dim,
                causal=q_len > 1 and source.random() < 0.6,
            )
            is_sized = MICROSECONDS[0] <= _rough_microseconds(shape) <= MICROSECONDS[1]
            if is_sized and shape.q_len <= shape.kv_len and shape.bytes_moved <= MOST_BYTES:
                yield shape
                break


def draw(source: random.Random, least: int, most: int) -> int:
    """Log-uniform, and a power of two about half of the time."""
    exponent = source.uniform(math.log2(least), math.log2(most))
    return round(math.pow(2, round(exponent) if source.random() < 0.5 else exponent))


def _rough_microseconds(shape: Shape) -> float:
    """On an H100: a launch, and then 3 TB/s or 600 TFLOP/s."""
    return 4 + max(shape.bytes_moved / 3e6, shape.operations / 6e8)


def time_candidates(shape: Shape) -> list[Timed]:
    """Checks and times each candidate, in the library's order."""
    calls = min(max(round(REPLAY_MICROSECONDS / _rough_microseconds(shape)), 2), MOST_CALLS)
    inputs = attention.carve(shape, calls)
    q, k, v = inputs[0]
    choices = raddle.candidates(q, k, v, causal=shape.causal)
    outs = q.new_empty((calls, *q.shape[:3], shape.value_dim))
    scratch_bytes = max(16, *(choice.workspace_bytes for choice in choices))
    workspace = q.new_empty(scratch_bytes, dtype=torch.uint8)
    turns = [(*tensors, out) for tensors, out in zip(inputs, outs, strict=True)]
    error_of, replays = attention.checker(shape, q, k, v), []

    def attend(choice: raddle.Choice, *tensors: torch.Tensor) -> None:
        q, k, v, out = tensors
        raddle.attention(
            q, k, v, causal=shape.causal, choice=choice, out=out, workspace=workspace, check=False
        )

    for choice in choices:
        outs[0].fill_(math.nan)
        replays.append(capture(functools.partial(attend, choice), turns))
        if not (error := error_of(outs[0])) <= attention.TOLERANCE[shape.dtype]:
            raise RuntimeError(f"{shape.name}: {describe(choice)} is off by {error:.2g}")
    times = take_turns(replays, rounds=5, samples=1)
    return [Timed(*each) for each in zip(choices, replays, times, strict=True)]


def _measure(shape: Shape) -> Row:
    return automatic_beside_best(shape.name, time_candidates(shape))


def automatic_beside_best(name: str, timed: list[Timed]) -> Row:
    """The first of `timed` is the automatic choice."""
    automatic, best = timed[0], min(timed, key=lambda each: each.microseconds)
    ours = theirs = automatic.microseconds
    if best is not automatic:
        # The least of many noisy times is too low, so the ratio comes from fresh ones.
        ours, theirs = take_turns([automatic.replay, best.replay], rounds=8, samples=3)
    if ours <= theirs:
        best, theirs = automatic, ours
    return {
        "case": name,
        "candidates": len(timed),
        "automatic": describe(automatic.choice),
        "best": describe(best.choice),
        "microseconds": {"automatic": ours, "best": theirs},
        "automatic_over_best": round(ours / theirs, 3),
    }
