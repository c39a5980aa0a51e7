"""One case: check every contender's result, time them in turns, and work out the ratio."""

import dataclasses
import os
import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from runner import Row

OURS = "Raddle"
THREADS = len(os.sched_getaffinity(0))
ROUNDS = 3
TURN_SECONDS = 0.2
PAUSE_SECONDS = 0.25
"""OpenMP's and OpenBLAS's threads spin for up to 0.2 s after a call, which would slow the next."""
SHORTEST_MICROSECONDS = 200
"""A target holds only where the peer takes this long. Below, Python's own cost decides."""

Call = Callable[[], Any]
random = np.random.default_rng(0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Case:
    name: str
    contenders: Mapping[str, Call]
    """A name that goes on after a colon is one of a peer's ways, of which the fastest counts."""
    error: Callable[[Any], float]
    tolerance: float
    peer_tolerance: float = 1e-2
    target: float
    bytes_moved: int | None = None
    operations: int | None = None

    def measure(self) -> Row:
        errors = {name: self.error(call()) for name, call in self.contenders.items()}
        for name, error in errors.items():
            if not error <= (self.tolerance if name == OURS else self.peer_tolerance):
                raise RuntimeError(f"{self.name}: {name} is off by {error:.2g}")
        times: dict[str, float] = {}
        for way, microseconds in race(self.contenders).items():
            name = way.partition(":")[0]
            times[name] = min(microseconds, times.get(name, microseconds))
        peer = min(microseconds for name, microseconds in times.items() if name != OURS)
        amounts = {"gigabytes_per_second": self.bytes_moved, "gigaops": self.operations}
        return {
            "case": self.name,
            "error": float(f"{errors[OURS]:.2g}"),
            "microseconds": times,
            **{key: round(n / times[OURS] / 1e3, 1) for key, n in amounts.items() if n},
            "ratio": round(peer / times[OURS], 3),
            "target": self.target if peer >= SHORTEST_MICROSECONDS else None,
        }


def race(contenders: Mapping[str, Call]) -> dict[str, float]:
    """Each one's median microseconds."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, call in contenders.items():
            time.sleep(PAUSE_SECONDS)
            end = time.perf_counter() + TURN_SECONDS
            call()
            taken = 0
            while (start := time.perf_counter()) < end or taken < 2:
                call()
                samples[name].append(time.perf_counter() - start)
                taken += 1
    return {name: round(1e6 * statistics.median(times), 1) for name, times in samples.items()}


def error_from(reference: Any, part: Any = ...) -> Callable[[Any], float]:
    """The relative L2 error of a result's `part`."""
    size = np.linalg.norm(reference)
    return lambda result: float(np.linalg.norm(np.asarray(result)[part] - reference) / size)
