"""The examples that hand arrays to other libraries, and that no hand-off copies."""

import importlib
import math

import numpy as np
import pytest

import raddle
from support import assert_states, random

on_each_device = pytest.mark.parametrize(
    "where",
    [
        pytest.param("cpu", marks=pytest.mark.frameworks),
        pytest.param("cuda", marks=pytest.mark.gpu),
    ],
)
X = random(4, 16)
FIDELITY = f"fidelity: {(24 / 25) ** 2:.4f}\n"


@pytest.fixture
def addresses(monkeypatch):
    """The input's and the output's address in each encoding that reaches the library."""
    seen, run = [], raddle._launch.Launch.run

    def watch(launch, frame, *rest):
        args = raddle._abi.EncoderArgs.from_buffer_copy(frame.packed())
        seen.append((args.input.data, args.out.data))
        run(launch, frame, *rest)

    monkeypatch.setattr(raddle._launch.Launch, "run", watch)
    return seen


def first_batch(where):
    """A loader's batch, and its address."""
    batch = next(raddle.encode_file(X, device=where)).states
    return batch, batch.ctypes.data if where == "cpu" else batch._held().info.states.data


@on_each_device
def test_pytorch_learns_through_a_compiled_encoding(torch, capsys, where):
    torch.compiler.reset()
    importlib.import_module("with_pytorch").main(where)
    assert capsys.readouterr().out == "learnt: 0.30 1.00 2.00\n"


@on_each_device
def test_pytorch_tensors_are_not_copied(torch, addresses, where):
    x, (batch, address) = torch.from_numpy(X).to(where).T, first_batch(where)
    encode = importlib.import_module("raddle.torch").encode
    for function in (raddle.encode, encode, torch.compile(encode, backend="aot_eager")):
        states = function(x)
        assert addresses.pop() == (x.data_ptr(), states.data_ptr())
    assert torch.from_dlpack(batch).data_ptr() == address


@on_each_device
def test_jax_arrays_are_not_copied(addresses, where):
    jax = importlib.import_module("jax")
    device = jax.devices("gpu" if where == "cuda" else "cpu")[0]
    x, (batch, address) = jax.device_put(X, device), first_batch(where)
    states, taken = raddle.encode(x), jax.dlpack.from_dlpack(batch)
    assert addresses.pop() == (x.unsafe_buffer_pointer(), states.unsafe_buffer_pointer())
    assert taken.unsafe_buffer_pointer() == address
    assert_states(taken, X)


@on_each_device
@pytest.mark.parametrize("is_jit_off", [False, True])
def test_each_jax_result_has_memory_of_its_own_on_the_device_of_its_input(where, is_jit_off):
    jax = importlib.import_module("jax")
    device = jax.devices("gpu" if where == "cuda" else "cpu")[0]
    values = [jax.device_put(np.full((1, 1, 1, 8), n, "float32"), device) for n in range(1, 5)]
    with jax.disable_jit(is_jit_off):
        results = [raddle.attention(v, v, v, return_amax=True) for v in values]
    for n, (out, amax) in enumerate(results, 1):
        assert out.devices() == amax.devices() == {device}
        assert (np.asarray(out) == n).all() and amax == n


@on_each_device
def test_a_jax_call_follows_a_slow_producer_on_jaxs_own_stream(where):
    jax = importlib.import_module("jax")
    device = jax.devices("gpu" if where == "cuda" else "cpu")[0]
    source = jax.device_put(X, device)
    # The first round compiles, which blocks. JAX then returns from each step before it has run.
    for steps in (1, 100):
        ones = jax.numpy.ones(1 << (27 if where == "cuda" else 18), "float32", device=device)
        for _ in range(steps):
            ones = abs(ones)
        states = raddle.encode(source + steps * ones[0], check=False)
        assert_states(states, X + np.float32(steps))


@on_each_device
def test_the_jax_example_runs(capsys, where):
    jax = importlib.import_module("jax")
    importlib.import_module("with_jax").main(jax.devices("gpu" if where == "cuda" else "cpu")[0])
    assert capsys.readouterr().out == FIDELITY


@pytest.mark.gpu
def test_cupy_arrays_are_not_copied(cupy, addresses):
    x, (batch, address) = cupy.asarray(X).T, first_batch("cuda")
    states = raddle.encode(x)
    assert addresses.pop() == (x.data.ptr, states.data.ptr)
    assert cupy.from_dlpack(batch).data.ptr == address


@pytest.mark.gpu
def test_the_cupy_example_runs(capsys):
    importlib.import_module("with_cupy").main()
    assert capsys.readouterr().out == FIDELITY


@pytest.mark.simulators
def test_pennylane_and_qiskit_hold_the_states_themselves():
    states = raddle.encode(X, dtype="complex128")
    prepared = importlib.import_module("pennylane").StatePrep(states, wires=range(4))
    vector = importlib.import_module("qiskit.quantum_info").Statevector(states[1])
    assert np.shares_memory(prepared.data[0], states) and np.shares_memory(vector.data, states)


@pytest.mark.simulators
def test_pennylane_and_qiskit_measure_the_cosine_of_the_first_feature(capsys):
    importlib.import_module("with_simulators").main()
    values = f"{math.cos(0.5):.6f} {math.cos(2.5):.6f}"
    assert capsys.readouterr().out == f"PennyLane: {values}\nQiskit: {values}\n"
