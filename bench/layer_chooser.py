"""A layer's automatic choice beside every way that can be forced, on seeded random shapes."""

import contextlib
import functools
import itertools
import math
import random
import statistics
from collections.abc import Iterator
from typing import Any

import torch

import products
import raddle
from case import share_one_step_off
from chooser import Timed, automatic_beside_best, draw
from layers import integers, relu_layer_in_float64
from runner import Measurement, Row, Summary
from timing import capture, take_turns

SEED = 5
SHAPE_COUNT = 48
CALLS = 8
MOST_PRODUCTS = 4e10
MOST_SPLIT_BLOCKS = 300
TILES = {
    "streamed": list(itertools.product((8, 16, 32), (16, 32))),
    "hopper": [(64, 32), (64, 64), (64, 128), (128, 64), (128, 128), (128, 256)],
}


def cases() -> Iterator[Measurement]:
    source = random.Random(SEED)
    drawn = (
        (draw(source, 1, 4096), 128 * draw(source, 2, 200), 128 * draw(source, 2, 200))
        for _ in itertools.count()
    )
    shapes = (shape for shape in drawn if math.prod(shape) <= MOST_PRODUCTS)
    return (functools.partial(_measure, *shape) for shape in itertools.islice(shapes, SHAPE_COUNT))


def summary(rows: list[Row]) -> Summary:
    ratios, peers = ([row[key] for row in rows] for key in ("automatic_over_best", "ratio"))
    figures = {
        "geometric_mean": round(statistics.geometric_mean(ratios), 3),
        "worst": max(ratios),
        "ratios_to_cutlass": [min(peers), round(statistics.geometric_mean(peers), 2), max(peers)],
    }
    return Summary(figures, is_met=True)


def _ways(m: int, n: int) -> Iterator[dict[str, Any]]:
    """The automatic one first. Splits that only crowd the card are left out."""
    yield {}
    for kernel, tiles in TILES.items():
        for tile in tiles:
            count = math.ceil(m / tile[0]) * math.ceil(n / tile[1])
            for splits in range(1, min(max(MOST_SPLIT_BLOCKS // count, 1), 8) + 1):
                yield dict(kernel=kernel, tile=tile, splits=splits, cluster_size=splits)
            if kernel == "hopper":
                yield dict(kernel=kernel, tile=tile, splits=1, cluster_size=2)
    yield dict(kernel="tiled")


def _measure(m: int, n: int, k: int) -> Row:
    torch.cuda.empty_cache()
    inputs = [(integers(m, k), integers(n, k)) for _ in range(CALLS)]
    scale, bias = torch.rand(n, device="cuda") * 1e-4, torch.randn(n, device="cuda")
    options = dict(w_scale=scale, bias=bias, activation="relu", out_dtype="int8")
    choices, replays = [], []
    for way in _ways(m, n):
        # Other cards lack some of the ways.
        with contextlib.suppress(raddle.Error):
            choices.append(raddle.explain(raddle.linear, *inputs[0], **options, **way))
            replays.append(capture(functools.partial(raddle.linear, **options, **way), inputs))
    times = take_turns(replays, rounds=2, samples=1)
    exact = relu_layer_in_float64(*inputs[0], scale, bias)
    for choice, replay in zip(choices, replays, strict=True):
        if not share_one_step_off(replay.outputs[0], reference=exact) <= 1e-3:
            raise RuntimeError(f"m{m} n{n} k{k}: {choice} is wrong")
    timed = [Timed(*each) for each in zip(choices, replays, times, strict=True)]
    peers = [capture(product, inputs) for product in products.cutlass_builds().values()]
    ours, *theirs = take_turns([replays[0], *peers], rounds=3, samples=1)
    row = automatic_beside_best(f"m{m} n{n} k{k}", timed)
    return row | {"ratio": round(min(theirs) / ours, 2)}
