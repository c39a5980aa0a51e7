"""Each row of docs/migrating.md against PennyLane or Qiskit itself, amplitude by amplitude."""

import importlib
import itertools

import numpy as np
import pytest

import raddle
from formulas import random_rows
from support import assert_same_states, random, random_states

pytestmark = pytest.mark.simulators

every_size = pytest.mark.parametrize("qubits", [1, 2, 3, 6, 10])
PAIR_LISTS = [[(0, 3)], [(3, 1), (0, 2), (1, 3)]]


@pytest.fixture
def qml():
    return importlib.import_module("pennylane")


@pytest.fixture
def qiskit():
    importlib.import_module("qiskit.circuit.library")
    importlib.import_module("qiskit.quantum_info")
    return importlib.import_module("qiskit")


@pytest.fixture
def pennylane_states(qml):
    def run(template, x, qubits, **options):
        @qml.qnode(qml.device("default.qubit", wires=qubits))
        def circuit(row):
            template(row, wires=range(qubits), **options)
            return qml.state()

        return np.stack([circuit(row) for row in x])

    return run


@pytest.fixture
def qiskit_states(qiskit):
    return lambda circuits: np.stack([qiskit.quantum_info.Statevector(c).data for c in circuits])


def assert_encodes(expected, x, method, qubits=None, **options):
    reps = options.get("reps", 2 if method.endswith("feature-map") else 1)
    for dtype in ("complex64", "complex128"):
        assert_same_states(raddle.encode(x, method, qubits, dtype=dtype, **options), expected, reps)


@every_size
def test_pennylanes_amplitude_embedding(qml, pennylane_states, qubits):
    x = 3 * random_states(2, 2**qubits)
    assert_encodes(
        pennylane_states(qml.AmplitudeEmbedding, x, qubits, normalize=True), x, "amplitude"
    )
    short = x.real[:, : 2 ** (qubits - 1)]
    for pad_with in (0.0, 0.3):
        expected = pennylane_states(qml.AmplitudeEmbedding, short, qubits, pad_with=pad_with)
        assert_encodes(expected, short, "amplitude", qubits, pad_with=pad_with)


@every_size
def test_pennylanes_basis_embedding(qml, pennylane_states, qubits):
    bits, indices = random_rows("basis-bits", 4, qubits), random_rows("basis", 4, qubits)[:, 0]
    expected = pennylane_states(qml.BasisEmbedding, bits, qubits)
    assert_encodes(expected, bits, "basis-bits", bit_order="big")
    expected = pennylane_states(qml.BasisEmbedding, indices.tolist(), qubits)
    assert_encodes(expected, indices, "basis", qubits)


@every_size
@pytest.mark.parametrize("axis", "XYZ")
def test_pennylanes_angle_embedding(qml, pennylane_states, qubits, axis):
    options = {} if axis == "X" else dict(rotation=axis)
    for width in {qubits, (qubits + 1) // 2}:
        x = 3 * random(2, width, dtype="float64")
        expected = pennylane_states(qml.AngleEmbedding, x, qubits, **options)
        assert_encodes(expected, x, f"rotation-{axis.lower()}", qubits, bit_order="big")


@every_size
def test_pennylanes_iqp_embedding(qml, pennylane_states, qubits):
    x = random_rows("iqp-embedding", 2, qubits)
    expected = pennylane_states(qml.IQPEmbedding, x, qubits)
    assert_encodes(expected, x, "iqp-embedding", bit_order="big")


@pytest.mark.parametrize("reps", [1, 3])
@pytest.mark.parametrize("pairs", [[], *PAIR_LISTS])
def test_pennylanes_iqp_embedding_with_options(qml, pennylane_states, reps, pairs):
    x = random_rows("iqp-embedding", 2, 4)
    expected = pennylane_states(qml.IQPEmbedding, x, 4, n_repeats=reps, pattern=pairs)
    assert_encodes(expected, x, "iqp-embedding", bit_order="big", reps=reps, pairs=pairs)


@every_size
def test_qiskits_prepared_states(qiskit, qiskit_states, qubits):
    x, indices = 3 * random_states(2, 2**qubits), random_rows("basis", 4, qubits)[:, 0]
    initialize = qiskit.circuit.library.Initialize
    assert_encodes(qiskit_states(initialize(row, normalize=True) for row in x), x, "amplitude")
    from_int = qiskit.quantum_info.Statevector.from_int
    assert_encodes(qiskit_states(from_int(i, 2**qubits) for i in indices), indices, "basis", qubits)


@pytest.mark.parametrize("qubits", [2, 3, 6, 10])
@pytest.mark.parametrize("options", [{}, dict(reps=1), dict(reps=3, alpha=0.7)], ids=str)
@pytest.mark.parametrize("method", ["z-feature-map", "zz-feature-map"])
def test_qiskits_feature_maps(qiskit, qiskit_states, method, qubits, options):
    x = random_rows(method, 2, qubits)
    circuit = getattr(qiskit.circuit.library, method.replace("-", "_"))(qubits, **options)
    assert_encodes(qiskit_states(map(circuit.assign_parameters, x)), x, method, **options)


@pytest.mark.parametrize(
    ("qubits", "pairs"),
    [*itertools.product([2, 3, 6], ["linear", "circular"]), *itertools.product([4], PAIR_LISTS)],
)
def test_qiskits_entanglements(qiskit, qiskit_states, qubits, pairs):
    x = random_rows("zz-feature-map", 2, qubits)
    blocks = pairs if isinstance(pairs, str) else {1: [(k,) for k in range(qubits)], 2: pairs}
    circuit = qiskit.circuit.library.zz_feature_map(qubits, entanglement=blocks)
    expected = qiskit_states(map(circuit.assign_parameters, 0.5 * x + 1))
    assert_encodes(expected, x, "zz-feature-map", pairs=pairs, scale=0.5, offset=1)


@every_size
@pytest.mark.parametrize("method", ["angle", "phase", "iqp-z", "iqp"])
def test_mahouts_methods_are_these_gates(qiskit, qiskit_states, method, qubits):
    def gates(row):
        circuit, register = qiskit.QuantumCircuit(qubits), range(qubits)
        if method == "angle":
            for k in register:
                circuit.ry(2 * row[k], k)
            return circuit
        circuit.h(register)
        for k in register:
            circuit.p(row[k], k)
        if method == "iqp":
            for angle, pair in zip(row[qubits:], itertools.combinations(register, 2), strict=True):
                circuit.cp(angle, *pair)
        if method != "phase":
            circuit.h(register)
        return circuit

    x = random_rows(method, 2, qubits)
    circuits = [gates(row) for row in x]
    assert_encodes(qiskit_states(circuits), x, method)
    assert_encodes(qiskit_states(c.reverse_bits() for c in circuits), x, method, bit_order="big")


@pytest.mark.parametrize("method", ["amplitude", "angle", "iqp", "zz-feature-map"])
def test_both_simulators_take_complex128_states_of_float32_rows(
    qml, qiskit, pennylane_states, qiskit_states, method
):
    states = raddle.encode(random_rows(method, 2, 8, "float32"), method, dtype="complex128")
    assert all(qiskit.quantum_info.Statevector(state).is_valid() for state in states)
    assert_same_states(states, qiskit_states(map(qiskit.circuit.library.Initialize, states)))
    assert_same_states(states, pennylane_states(qml.StatePrep, states, 8))


def test_qiskit_refuses_a_complex64_state(qiskit):
    state = raddle.encode(np.ones(2, "float32"))
    with pytest.raises(qiskit.QiskitError, match="not 1"):
        qiskit.circuit.library.Initialize(state)


@pytest.mark.parametrize("qubits", [1, 3, 6])
def test_the_metrics_are_pennylanes_and_qiskits(qml, qiskit, qubits):
    a, b = random_states(4, 2**qubits), random_states(4, 2**qubits, seed=1)
    pairs = [[qiskit.quantum_info.state_fidelity(one, other) for other in b] for one in a]
    densities = map(qml.math.dm_from_state_vector, (a, b))
    for ours, theirs in [
        (raddle.gram(a, b), pairs),
        (raddle.fidelity(a, b), np.diagonal(pairs)),
        (raddle.fidelity(a, b), qml.math.fidelity_statevector(a, b)),
        (raddle.trace_distance(a, b), qml.math.trace_distance(*densities)),
    ]:
        np.testing.assert_allclose(ours, theirs, 0, 1e-12)


def test_a_gram_matrix_from_features_is_pennylanes_kernel_matrix(qml):
    @qml.qnode(qml.device("default.qubit", wires=3))
    def overlap(one, other):
        qml.AngleEmbedding(one, range(3))
        qml.adjoint(qml.AngleEmbedding)(other, range(3))
        return qml.expval(qml.Projector([0, 0, 0], range(3)))

    x, y = random(4, 3, dtype="float64"), random(2, 3, dtype="float64", seed=1)
    expected = qml.kernels.kernel_matrix(x, y, overlap)
    np.testing.assert_allclose(raddle.gram(x, y, method="rotation-x"), expected, 0, 1e-12)
