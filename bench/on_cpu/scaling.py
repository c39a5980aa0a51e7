"""Each operation at one size and at ten times that, both beyond the caches."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import raddle
from runner import Measurement, Row

from .race import Call, race, random
from .states import unit_states

MOST = 12


def _encode(method: str, width: int, rows: int, times: int) -> Call:
    x = random.random((rows * times, width), np.float32)
    return partial(raddle.encode, x, method, out=raddle.encode(x, method))


def _gram(times: int) -> Call:
    a, b = unit_states(1024 * times, 10, "f32"), unit_states(512, 10, "f32")
    return partial(raddle.gram, a, b, out=raddle.gram(a, b))


def _attention(queries: int, keys: int, times: int) -> Call:
    k, v = random.random((2, 1, keys * times, 8, 128), np.float32)
    return partial(raddle.attention, random.random((1, queries, 32, 128), np.float32), k, v)


def _linear(times: int) -> Call:
    x, w = (random.integers(-128, 128, (rows, 4096), np.int8) for rows in (256 * times, 4096))
    return partial(raddle.linear, x, raddle.pack(w), out=raddle.linear(x, w))


def cases() -> Iterator[Measurement]:
    makers: dict[str, Callable[[int], Call]] = {
        "amplitude q16, 256 rows": partial(_encode, "amplitude", 1 << 16, 256),
        "rotation-y q16, 256 rows": partial(_encode, "rotation-y", 16, 256),
        "zz-feature-map q16, 64 rows": partial(_encode, "zz-feature-map", 16, 64),
        "gram q10, 1,024 rows by 512": _gram,
        "decode h32/8, 16,384 keys": partial(_attention, 1, 16384),
        "64 queries h32/8, 2,048 keys": partial(_attention, 64, 2048),
        "INT8 n4096 k4096, 256 rows": _linear,
    }
    return (partial(_measure, name, make) for name, make in makers.items())


def _measure(name: str, make: Callable[[int], Call]) -> Row:
    times = race({"As named": make(1), "Ten times": make(10)})
    ratio = round(times["Ten times"] / times["As named"], 2)
    return {"case": name, "microseconds": times, "ratio": ratio, "limit": MOST}
