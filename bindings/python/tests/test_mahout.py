"""The states are those of Mahout QDP's own engine, amplitude by amplitude."""

import importlib

import pytest

import raddle
from formulas import random_rows
from support import CUDA, assert_same_states, widen

pytestmark = [pytest.mark.gpu, pytest.mark.mahout]


@pytest.fixture(
    scope="module", params=[("float32", "complex64"), ("float64", "complex128")], ids=str
)
def engine_and_dtype(request):
    precision, dtype = request.param
    return importlib.import_module("qumat_qdp").QdpEngine(0, precision), dtype


@pytest.mark.parametrize("qubits", [2, 5, 10, 16])
@pytest.mark.parametrize("method", ["amplitude", "angle", "basis", "iqp", "iqp-z", "phase"])
def test_a_method_gives_mahouts_states(torch, engine_and_dtype, method, qubits):
    engine, dtype = engine_and_dtype
    host = random_rows(method, 3, qubits)
    x = CUDA.put(host)
    # Mahout's phase takes rows only from the host.
    theirs = torch.from_dlpack(engine.encode(host if method == "phase" else x, qubits, method))
    torch.cuda.synchronize()
    ours = raddle.encode(x, method, qubits, dtype=dtype)
    assert_same_states(CUDA.get(ours), widen(CUDA.get(theirs)))
