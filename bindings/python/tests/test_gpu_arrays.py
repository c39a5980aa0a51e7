"""CuPy, JAX and bare DLPack arrays on a GPU."""

import importlib

import numpy as np
import pytest

import raddle
from support import (
    CUDA,
    SLOW_CYCLES,
    Producer,
    assert_attention,
    assert_states,
    random,
    random_qkv,
    refused,
)

pytestmark = pytest.mark.gpu

X = random(8, 1000)
QKV = random_qkv(kv_len=1024, dtype="float16")


def test_cupy_arrays_of_any_strides_give_cupy_arrays(cupy):
    states, norms = raddle.encode(cupy.asarray(X)[::-1, ::-3], return_norms=True)
    assert isinstance(states, cupy.ndarray) and isinstance(norms, cupy.ndarray)
    assert_states(states.get(), X[::-1, ::-3])
    out, lse = raddle.attention(*map(cupy.asarray, QKV), splits=32, return_lse=True, check=False)
    assert_attention(out.get(), QKV, lse.get())


@pytest.mark.parametrize("named", [False, True])
def test_a_cupy_call_follows_a_slow_producer_on_its_stream_without_waiting(cupy, torch, named):
    source, side = cupy.asarray(X), cupy.cuda.Stream(non_blocking=True)
    # The first round loads kernels and fills the allocator, either of which may block.
    for cycles in (1, SLOW_CYCLES):
        x = cupy.asarray(np.zeros_like(X))
        cupy.cuda.Device().synchronize()
        with torch.cuda.stream(torch.cuda.ExternalStream(side.ptr)):
            torch.cuda._sleep(cycles)
        x.data.copy_from_device_async(source.data, X.nbytes, side)
        with cupy.cuda.Stream.null if named else side:
            states = raddle.encode(x, check=False, stream=side if named else None)
        still_running = not side.done
        side.synchronize()
    assert still_running
    assert_states(states.get(), X)


@pytest.mark.parametrize("kind", [lambda array: array, Producer], ids=["cupy", "dlpack"])
def test_managed_memory_is_read_and_written(cupy, kind):
    def managed(host):
        array = cupy.ndarray(host.shape, host.dtype, cupy.cuda.malloc_managed(host.nbytes))
        array.set(host)
        return array

    out = managed(np.zeros((8, 1024), "complex64"))
    raddle.encode(kind(managed(X)), out=kind(out))
    assert_states(out.get(), X)


def test_the_first_array_on_a_gpu_gives_the_kind_of_the_result(cupy, torch):
    q, k, v = QKV
    out = raddle.attention(CUDA.put(q), cupy.asarray(k), cupy.asarray(v), check=False)
    assert_attention(CUDA.get(out), QKV)
    out = raddle.attention(cupy.asarray(q), CUDA.put(k), CUDA.put(v))
    assert_attention(out.get(), QKV)


def test_a_bare_producer_needs_an_output_and_has_finished_on_return(torch):
    qkv = [Producer(CUDA.put(array)) for array in QKV]
    with refused("pass out=", raddle.Status.UNSUPPORTED):
        raddle.attention(*qkv)
    out = CUDA.put(np.zeros_like(QKV[0]))
    torch.cuda._sleep(SLOW_CYCLES // 4)
    raddle.attention(*qkv, out=Producer(out), splits=32, check=False)
    assert torch.cuda.current_stream().query()
    assert_attention(CUDA.get(out), QKV)


def test_jax_arrays_give_jax_arrays_that_are_ready():
    jax = importlib.import_module("jax")
    card = jax.devices("gpu")[0]
    results = [raddle.encode(jax.device_put(X, card) + shift, check=False) for shift in (0.0, 1.0)]
    for shift, states in enumerate(results):
        assert isinstance(states, jax.Array) and states.devices() == {card}
        assert_states(states, X + np.float32(shift))
    qkv = random_qkv(dtype="bfloat16")
    on_card = jax.device_put(qkv, card)
    out, lse = raddle.attention(*on_card, splits=32, return_lse=True)
    assert_attention(out, qkv, lse)
    with refused("out is immutable"):
        raddle.attention(*on_card, out=out)
