"""Each method's rows, and its states straight from their definition in f64."""

import itertools

import numpy as np

from support import random, reference_states, widen

HADAMARD = np.array([[1, 1], [1, -1]]) / np.sqrt(2)
QUBIT_STATES = {
    "angle": lambda x: (np.cos(x), np.sin(x)),
    "phase": lambda x: (np.full_like(x, 0.5**0.5), np.exp(1j * x) * 0.5**0.5),
    "iqp-z": lambda x: ((1 + np.exp(1j * x)) / 2, (1 - np.exp(1j * x)) / 2),
    "rotation-x": lambda x: (np.cos(x / 2), -1j * np.sin(x / 2)),
    "rotation-y": lambda x: (np.cos(x / 2), np.sin(x / 2)),
    "rotation-z": lambda x: (np.exp(-0.5j * x), 0 * x),
}
PRODUCT = [*QUBIT_STATES, "z-feature-map"]
QUADRATIC = ["iqp", "iqp-embedding", "zz-feature-map"]
METHODS = ["amplitude", "basis", "basis-bits", *PRODUCT, *QUADRATIC]


def random_rows(method, rows, qubits, dtype="float64", seed=0):
    if method in ("basis", "basis-bits"):
        values, width = (2**qubits, 1) if method == "basis" else (2, qubits)
        return np.random.default_rng(seed).integers(values, size=(rows, width))
    width = {"amplitude": 2**qubits, "iqp": qubits * (qubits + 1) // 2}.get(method, qubits)
    return random(rows, width, dtype=dtype, seed=seed)


def pair_list(pairs, qubits):
    if not isinstance(pairs, str):
        return pairs
    if pairs == "full":
        return list(itertools.combinations(range(qubits), 2))
    ring = [(qubits - 1, 0)] if pairs == "circular" and qubits > 2 else []
    return [(k, k + 1) for k in range(qubits - 1)] + ring


def hadamard(states, qubits):
    for k in range(qubits):
        states = (HADAMARD @ states.reshape(-1, 2, 2**k)).reshape(states.shape)
    return states


def phases(x, method, bits, alpha, pairs):
    """The diagonal's angle for each row and index."""
    qubits = len(bits)
    pairs = [] if method == "z-feature-map" else pair_list(pairs, qubits)
    if method == "iqp":
        return x @ np.array([*bits, *(bits[j] * bits[k] for j, k in pairs)])
    if method == "iqp-embedding":
        z = 1 - 2 * bits
        return -(x @ z + sum(np.outer(x[:, j] * x[:, k], z[j] * z[k]) for j, k in pairs)) / 2
    y = np.pi - x
    return alpha * (
        x @ bits + sum(np.outer(y[:, j] * y[:, k], bits[j] ^ bits[k]) for j, k in pairs)
    )


def defined_states(
    x,
    method,
    qubits,
    bit_order="little",
    scale=1,
    offset=0,
    reps=None,
    alpha=2,
    pairs="full",
    **pad,
):
    x = widen(x) * scale + offset
    if method == "amplitude":
        return reference_states(x, qubits, **pad)
    indices = np.arange(2**qubits)
    bits = indices >> np.arange(qubits)[:: 1 if bit_order == "little" else -1, None] & 1
    if method == "basis":
        return 1.0 * (x == indices)
    if method == "basis-bits":
        return 1.0 * (x[:, :, None] == bits).all(1)
    if method in QUBIT_STATES:
        zero, one = QUBIT_STATES[method](np.pad(x, [(0, 0), (0, qubits - x.shape[1])])[:, :, None])
        return np.where(bits, one, zero).prod(1)
    diagonal = np.exp(1j * phases(x, method, bits, alpha, pairs))
    states = np.tile(indices == 0, (len(x), 1))
    for _ in range(reps or (2 if method.endswith("feature-map") else 1)):
        states = diagonal * hadamard(states, qubits)
    return hadamard(states, qubits) if method == "iqp" else states
