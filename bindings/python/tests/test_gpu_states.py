"""The calls around states on a GPU: they never wait, a graph captures them, and CuPy takes them."""

import numpy as np
import pytest

import raddle
from support import CUDA, SLOW_CYCLES, random, random_states

pytestmark = pytest.mark.gpu

CALLS = {
    "gram": lambda x, a, **run: raddle.gram(a, **run),
    "gram-rectangular": lambda x, a, **run: raddle.gram(a, a[:7], **run),
    "gram-features": lambda x, a, **run: raddle.gram(x, method="angle", scale=0.2, **run),
    "fidelity": lambda x, a, **run: raddle.fidelity(a, a[0], **run),
    "trace-distance": lambda x, a, **run: raddle.trace_distance(a[0], a[1], **run),
    "sum-squares": lambda x, a, **run: raddle.sum_squares(a, 11, shard=(0, 1024), **run),
    "encode": lambda x, a, **run: raddle.encode(
        x, "zz-feature-map", pairs=[(0, 9), (3, 2)], check=False, **run
    ),
    "encode-vjp": lambda x, a, **run: raddle.encode_vjp(x, a, "phase", check=False, **run),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def inputs(seed=0):
    return random(200, 10, seed=seed), random_states(200, 1024, "complex64", seed=seed)


def assert_as_on_the_cpu(result, call, seed=0):
    np.testing.assert_allclose(result, call(*inputs(seed)), 2e-6, 4e-6, strict=True)


@each_call
def test_a_call_on_a_busy_stream_does_not_wait(torch, call):
    placed, side = [CUDA.put(array) for array in inputs()], torch.cuda.Stream()
    # The first round loads kernels and fills the allocator, either of which may block.
    for cycles in (1, SLOW_CYCLES):
        result = None
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            torch.cuda._sleep(cycles)
        result = call(*placed, stream=side)
        still_running = not side.query()
        side.synchronize()
    assert still_running
    assert_as_on_the_cpu(CUDA.get(result), call)


@each_call
def test_a_graph_replays_a_call_on_new_data(torch, call):
    placed, graph = [CUDA.put(array) for array in inputs()], torch.cuda.CUDAGraph()
    call(*placed)
    with torch.cuda.graph(graph):
        result = call(*placed)
    for seed in (1, 2):
        for tensor, array in zip(placed, inputs(seed), strict=True):
            tensor.copy_(CUDA.put(array))
        graph.replay()
        assert_as_on_the_cpu(CUDA.get(result), call, seed)


@each_call
def test_cupy_arrays_give_a_cupy_array(cupy, call):
    result = call(*map(cupy.asarray, inputs()))
    assert isinstance(result, cupy.ndarray)
    assert_as_on_the_cpu(result.get(), call)
