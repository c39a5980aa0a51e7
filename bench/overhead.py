"""Measures what a small Python call adds on the host: its whole time, less that of the C run.

The call allocates its result and any workspace, and frees both. The C run is given the same
arguments, and the cost of reaching it through ctypes counts as Python's.
"""

import argparse
import ctypes
import dataclasses
import functools
import importlib
import importlib.util
import itertools
import json
import os
import platform
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import raddle
from raddle._arrays import framework_of
from raddle._frames import Frame
from raddle._launch import Launch
from raddle._library import library

TARGET_MICROSECONDS = 25
ROUNDS = 200
CALLS = 20
"""In a row. They are too few to fill a stream's queue, so none waits for the device."""

Job = Callable[[], object]


@dataclasses.dataclass(frozen=True)
class Kind:
    """A kind of array on a device."""

    name: str
    put: Callable[[Any], Any]
    wait: Job = lambda: None


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    options: dict[str, Any] = dataclasses.field(default_factory=dict)
    moves: bool = False
    """Each call has a `q_offset` of its own, as in a decode loop."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, help="a JSON file to write")
    options = parser.parse_args()
    # Waking a pool would vary by more than what is measured.
    os.environ["RADDLE_CPU_THREADS"] = "1"
    print(f"{_processor()}, Python {platform.python_version()}, in microseconds\n")
    print("| Arrays | Call | Whole | C run | Added |\n|---|---|--:|--:|--:|")
    rows, missed = [], []
    trials = [Trial(case, kind) for kind in _kinds() for case in _cases(kind.put)]
    # They take turns, so that a spell of other work on the machine hits all alike.
    for _, trial in itertools.product(range(ROUNDS), trials):
        trial.take_round()
    for trial in trials:
        (whole, run, added), arrays, call = trial.medians(), trial.kind.name, trial.case.name
        print(f"| {arrays} | {call} | {whole:.1f} | {run:.1f} | {added:.1f} |")
        rows.append(dict(arrays=arrays, call=call, whole=whole, run=run, added=added))
        if added > TARGET_MICROSECONDS:
            missed.append(f"{arrays} {call}")
    if options.results:
        results = dict(processor=_processor(), python=platform.python_version(), rows=rows)
        options.results.write_text(json.dumps(results, indent=1) + "\n")
    if missed:
        raise SystemExit(f"more than {TARGET_MICROSECONDS} microseconds: {'; '.join(missed)}")
    print(f"\nEvery call adds at most {TARGET_MICROSECONDS} microseconds.")


def _kinds() -> Iterator[Kind]:
    yield Kind("NumPy", lambda array: array)
    has_gpu = any(device.usable and device.backend != "cpu" for device in raddle.devices())
    if importlib.util.find_spec("torch"):
        torch = importlib.import_module("torch")
        yield Kind("PyTorch, CPU", torch.from_numpy)
        if has_gpu and torch.cuda.is_available():
            yield Kind("PyTorch, GPU", lambda a: torch.from_numpy(a).cuda(), torch.cuda.synchronize)
    if has_gpu and importlib.util.find_spec("cupy"):
        cupy = importlib.import_module("cupy")
        yield Kind("CuPy", cupy.asarray, cupy.cuda.runtime.deviceSynchronize)


def _cases(put: Callable[[Any], Any]) -> Iterator[Case]:
    def ones(dtype: str, *shape: int) -> Any:
        return put(np.ones(shape, dtype))

    unchecked = dict(check=False)
    yield Case("encode", raddle.encode, (ones("float32", 2, 16),), unchecked)
    a, b = ones("complex64", 2, 16), ones("complex64", 2, 16)
    yield Case("encode_vjp", raddle.encode_vjp, (ones("float32", 2, 16), a), unchecked)
    for function in (raddle.gram, raddle.fidelity, raddle.trace_distance):
        yield Case(function.__name__, function, (a, b))

    qkv = ones("float16", 1, 1, 1, 64), ones("float16", 1, 4, 1, 64), ones("float16", 1, 4, 1, 64)
    yield Case("attention", raddle.attention, qkv, dict(causal=True, **unchecked))
    options = dict(kv_lens=ones("int32", 1), return_lse=True, splits=2, cluster_size=1, **unchecked)
    yield Case("attention with lengths, LSE and a workspace", raddle.attention, qkv, options)
    yield Case("attention at a new position each time", raddle.attention, qkv, unchecked, True)
    paged = dict(kv_lens=ones("int32", 1), page_table=put(np.zeros((1, 1), "int32")), **unchecked)
    yield Case("attention in pages", raddle.attention, qkv, paged)
    # Each whole call and each bare run adds a token.
    caches = (ones("float16", 1, 4 * ROUNDS * CALLS, 1, 64) for _ in "kv")
    yield Case(
        "append_kv", raddle.append_kv, (qkv[0], qkv[0], *caches, ones("int32", 1)), unchecked
    )
    parts = [ones("float32", 1, 1, 1, 64)] * 2, [ones("float32", 1, 1, 1)] * 2
    yield Case("merge_attention of two parts", raddle.merge_attention, parts)

    yield Case("quantise", raddle.quantise, (ones("float32", 2, 32),), unchecked)
    x, w, channels = ones("int8", 2, 32), ones("int8", 16, 32), ones("float32", 16)
    yield Case("linear", raddle.linear, (x, w), dict(x_scale=0.5, w_scale=0.5))
    layer = dict(w_scale=channels, bias=channels, activation="relu")
    options = dict(x_scale=ones("float32", 2), **layer)
    yield Case("linear with arrays of scales and a bias", raddle.linear, (x, w), options)
    chain = raddle.Chain([dict(w=w, out_dtype="int8", **layer), dict(w=ones("int8", 8, 16))], 2)
    yield Case("Chain", chain, (x,))


class Trial:
    def __init__(self, case: Case, kind: Kind) -> None:
        positions = itertools.count()

        def moved() -> object:
            return case.function(*case.args, q_offset=next(positions), **case.options)

        call: Job = functools.partial(case.function, *case.args, **case.options)
        run, empty, self._held = _bare_run(case, kind)
        self.case, self.kind, self.jobs = case, kind, (moved if case.moves else call, run, empty)
        self.rounds: list[tuple[float, float, float]] = []

    def take_round(self) -> None:
        whole, bare, entry = (_time(job, self.kind.wait) for job in self.jobs)
        self.rounds.append((whole, bare - entry, whole - bare + entry))

    def medians(self) -> list[float]:
        """Of the whole call, of the C run, and of their difference within a round."""
        return [round(statistics.median(each), 1) for each in zip(*self.rounds, strict=True)]


def _bare_run(case: Case, kind: Kind) -> tuple[Job, Job, object]:
    """The call's C run, a C function as costly to reach that does nothing, and the run's memory."""
    runs: list[tuple[Launch, Frame, int]] = []

    def note(launch: Launch, frame: Frame, _report: object, stream: int) -> None:
        runs.append((launch, frame.copy(), stream))

    # The third call is a replay, and only a replay's frame holds the lists that it points to.
    for _ in range(2):
        case.function(*case.args, **case.options)
    with mock.patch.object(Launch, "run", note):
        results = case.function(*case.args, **case.options)
    ((launch, frame, stream),) = runs
    at = launch.plan.operation.words
    workspace = kind.put(np.zeros(max(frame.words[at["workspace_bytes"]], 1), "uint8"))
    view = framework_of(workspace).view("workspace", workspace, launch.context, stream, True)
    frame.words[at["workspace"]] = view.data
    arguments = launch.handle, frame.args, stream, frame.error

    run, empty = launch.function, ctypes.CDLL(str(library().path)).raddle_abi_version
    empty.restype, empty.argtypes = run.restype, run.argtypes
    if status := run(*arguments):
        raise SystemExit(f"the C run of {case.name} has status {status}")
    held = results, workspace, frame
    return functools.partial(run, *arguments), functools.partial(empty, *arguments), held


def _time(job: Job, wait: Job) -> float:
    job()
    wait()
    start = time.perf_counter()
    for _ in range(CALLS):
        job()
    spent = time.perf_counter() - start
    wait()
    return spent / CALLS * 1e6


def _processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


if __name__ == "__main__":
    main()
