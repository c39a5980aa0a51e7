"""Timing contenders side by side, in microseconds, with cold caches."""

import dataclasses
import functools
import random
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

COLD_BYTES = 256 << 20
"""Inputs and outputs rotate through this much memory, which is five times an H100's L2."""

ROUNDS = 7
SAMPLES = 5
SETTLE_SECONDS = 0.1
"""The driver clears freed memory in the background, which would slow whoever is timed first."""

Inputs = Sequence[tuple[torch.Tensor, ...]]
Sampler = Callable[[], float]


@dataclasses.dataclass(frozen=True)
class Contender:
    call: Callable[..., Any]
    wall: bool = False
    """Timed on the host with a wait, for a call that a graph cannot capture."""


@dataclasses.dataclass(frozen=True)
class Replay:
    graph: torch.cuda.CUDAGraph
    outputs: list[Any]
    """One for each call. They live as long as the graph, so each call has its own."""


def set_count(bytes_moved: int) -> int:
    """Enough sets that none is still cached when its turn comes again."""
    return min(max(-(-COLD_BYTES // bytes_moved), 2), 512)


def input_sets(make: Callable[[], tuple[torch.Tensor, ...]], bytes_moved: int) -> Inputs:
    return [make() for _ in range(set_count(bytes_moved))]


def race(contenders: Mapping[str, Contender], inputs: Inputs) -> dict[str, float]:
    """Each contender's median time for one call. They take turns, so that drift hits all alike."""
    turns = list(inputs) * max(1, 8 // len(inputs))
    samplers = {
        name: (_wall_sampler if contender.wall else _graph_sampler)(contender.call, turns)
        for name, contender in contenders.items()
    }
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, sample in samplers.items():
            time.sleep(SETTLE_SECONDS / ROUNDS)
            sample()
            for _ in range(SAMPLES):
                # Rotation alone is not enough: a kernel whose reads ask to be evicted first would
                # keep finding the inputs that another contender left in L2.
                _unrelated().sum()
                samples[name].append(sample())
    return {name: round(statistics.median(times), 2) for name, times in samples.items()}


def sustained_race(contenders: Mapping[str, Contender], inputs: Inputs) -> dict[str, float]:
    """Like `race`, for long calls that a graph can capture. The card never rests between them, so
    all meet the same power limit."""
    turns = list(inputs) * max(1, 4 // len(inputs))
    replays = [capture(contender.call, turns) for contender in contenders.values()]
    return dict(zip(contenders, take_turns(replays, rounds=32, samples=3), strict=True))


def capture(call: Callable[..., Any], turns: Inputs) -> Replay:
    """Runs the first turn, and then records them all. Unlike `torch.cuda.graph`, it gives no memory
    back to the driver, so timing can start at once."""
    stream, graph = _capture_stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        call(*turns[0])
        stream.synchronize()
        # Relaxed, so that Python may collect an earlier graph meanwhile.
        graph.capture_begin(capture_error_mode="relaxed")
        try:
            outputs = [call(*inputs) for inputs in turns]
        finally:
            graph.capture_end()
    return Replay(graph, outputs)


def take_turns(replays: Sequence[Replay], rounds: int, samples: int) -> list[float]:
    """The median time of one call in each graph, with L2 full of other data before each replay."""
    spans: list[list[tuple[Any, Any]]] = [[] for _ in replays]
    for number in range(rounds):
        # A card's clock depends on what it has just run, so nobody always follows the same rival.
        for index in random.Random(number).sample(range(len(replays)), len(replays)):
            replays[index].graph.replay()
            for _ in range(samples):
                start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
                _unrelated().sum()
                start.record()
                replays[index].graph.replay()
                end.record()
                spans[index].append((start, end))
    torch.cuda.synchronize()
    medians = [statistics.median(start.elapsed_time(end) for start, end in each) for each in spans]
    return [
        round(milliseconds * 1e3 / len(replay.outputs), 2)
        for milliseconds, replay in zip(medians, replays, strict=True)
    ]


@functools.cache
def _capture_stream() -> torch.cuda.Stream:
    """One for all graphs, since PyTorch keeps freed memory apart by stream."""
    return torch.cuda.Stream()


@functools.cache
def _unrelated() -> torch.Tensor:
    return torch.ones(COLD_BYTES // 4, device="cuda")


def _graph_sampler(call: Callable[..., Any], turns: Inputs) -> Sampler:
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        call(*turns[0])
    with torch.cuda.graph(graph, stream=stream):
        outputs = [call(*inputs) for inputs in turns]
    time.sleep(SETTLE_SECONDS)

    def sample() -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        # The outputs live as long as the sampler, so each call has its own.
        return float(start.elapsed_time(end)) * 1e3 / len(outputs)

    return sample


def _wall_sampler(call: Callable[..., Any], turns: Inputs) -> Sampler:
    taken = 0

    def sample() -> float:
        nonlocal taken
        taken += 1
        torch.cuda.synchronize()
        start = time.perf_counter()
        call(*turns[taken % len(turns)])
        torch.cuda.synchronize()
        return (time.perf_counter() - start) * 1e6

    return sample
