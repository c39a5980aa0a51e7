"""Hands encoded states to PennyLane and to Qiskit, which each measure Z on the first qubit."""

from typing import Any

import numpy as np
import pennylane as qml
from qiskit.quantum_info import Pauli, Statevector

import raddle

QUBITS = 3


def in_pennylane(x: Any) -> Any:
    # PennyLane's first wire is the highest bit of an index. It takes the whole batch at once.
    states = raddle.encode(x, "rotation-y", bit_order="big", dtype="complex128")

    def circuit() -> Any:
        qml.StatePrep(states, wires=range(QUBITS))
        return qml.expval(qml.Z(0))

    return qml.QNode(circuit, qml.device("default.qubit"))()


def in_qiskit(x: Any) -> Any:
    states = raddle.encode(x, "rotation-y", dtype="complex128")
    return [Statevector(state).expectation_value(Pauli("Z"), [0]).real for state in states]


def main() -> None:
    x = np.array([[0.5, 1.0, 2.0], [2.5, 0.1, 0.7]])
    for name, values in dict(PennyLane=in_pennylane(x), Qiskit=in_qiskit(x)).items():
        print(f"{name}:", *(f"{value:.6f}" for value in values))


if __name__ == "__main__":
    main()
