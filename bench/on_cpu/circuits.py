"""Encodings that are circuits, beside PennyLane Lightning and Qiskit Aer, in complex128.

Each peer's circuits are built beforehand from its own gates, so only the simulation is timed.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pennylane as qml
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator

import raddle
from runner import Measurement, deferred

from .race import OURS, THREADS, Call, Case, error_from, random

Gate = tuple[str, float | None, tuple[int, ...]]
"""Qiskit's name for it, its angle, and its qubits."""

PENNYLANE_GATES = {
    "h": qml.Hadamard,
    "ry": qml.RY,
    "rz": qml.RZ,
    "p": qml.PhaseShift,
    "rzz": qml.IsingZZ,
}


def cases() -> Iterator[Measurement]:
    for method in ("rotation-y", "iqp-embedding", "zz-feature-map"):
        for qubits, rows in [(10, 64), (14, 16), (17, 4), (20, 1), (20, 8)]:
            yield deferred(_case, method, qubits, rows)


def _gates(method: str, x: Any) -> list[Gate]:
    """The fewest that give the state, but for its global phase."""
    qubits, pairs = range(len(x)), list(itertools.combinations(range(len(x)), 2))
    if method == "rotation-y":
        return [("ry", x[k], (k,)) for k in qubits]
    gates: list[Gate] = [("h", None, (k,)) for k in qubits]
    if method == "iqp-embedding":
        gates += [("rz", x[k], (k,)) for k in qubits]
        return [*gates, *(("rzz", x[j] * x[k], (j, k)) for j, k in pairs)]
    gates += [("p", 2 * x[k], (k,)) for k in qubits]
    gates += [("rzz", 2 * (np.pi - x[j]) * (np.pi - x[k]), (j, k)) for j, k in pairs]
    return 2 * gates


def _lightning(circuits: list[list[Gate]], qubits: int) -> Call:
    def operation(name: str, angle: float | None, wires: tuple[int, ...]) -> Any:
        angles = [] if angle is None else [angle]
        return PENNYLANE_GATES[name](*angles, wires=[qubits - 1 - wire for wire in wires])

    device = qml.device("lightning.qubit", wires=qubits)
    scripts = [
        qml.tape.QuantumScript([operation(*gate) for gate in gates], [qml.state()])
        for gates in circuits
    ]
    return lambda: device.execute(scripts)


def _aer(circuits: list[list[Gate]], qubits: int) -> Call:
    simulator = AerSimulator(
        method="statevector", max_parallel_threads=THREADS, max_parallel_experiments=0
    )
    built = [QuantumCircuit(qubits) for _ in circuits]
    for circuit, gates in zip(built, circuits, strict=True):
        for name, angle, wires in gates:
            getattr(circuit, name)(*([] if angle is None else [angle]), *wires)
        circuit.save_statevector()

    def run() -> list[Any]:
        result = simulator.run(built, shots=1).result()
        return [result.get_statevector(index).data for index in range(len(built))]

    return run


def _case(method: str, qubits: int, rows: int) -> Case:
    x = random.uniform(0, np.pi, (rows, qubits))
    circuits, out = [_gates(method, row) for row in x], np.empty((rows, 1 << qubits), np.complex128)
    lightning = _lightning(circuits, qubits)
    reference = np.stack(lightning())

    def error(result: Any) -> float:
        turns = np.vecdot(np.asarray(result), reference)[:, None]
        return error_from(reference)(np.asarray(result) * turns / np.abs(turns))

    return Case(
        name=f"{method} q{qubits} x{rows}",
        contenders={
            OURS: lambda: raddle.encode(x, method, out=out),
            "Lightning": lightning,
            "Aer": _aer(circuits, qubits),
        },
        error=error,
        tolerance=1e-11,
        target=10,
        bytes_moved=out.nbytes,
    )
