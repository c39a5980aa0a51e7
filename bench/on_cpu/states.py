"""Amplitude encoding and Gram matrices, beside NumPy and PyTorch."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

import raddle
from runner import Measurement, deferred

from .race import OURS, Case, error_from, random

COMPLEX = {"f32": np.complex64, "f64": np.complex128}
REAL = {"f32": np.float32, "f64": np.float64}
SAMPLE = np.s_[:8]


def amplitude_cases() -> Iterator[Measurement]:
    for qubits, rows, precision in [
        (10, 128, "f32"),
        (16, 8, "f32"),
        (14, 16, "f64"),
        (4, 1 << 21, "f32"),
        (16, 1024, "f32"),
        (16, 512, "f64"),
        (26, 1, "f32"),
    ]:
        yield deferred(_amplitude, qubits, rows, precision)


def gram_cases() -> Iterator[Measurement]:
    for qubits, rows, columns, precision in [
        (8, 256, None, "f32"),
        (10, 2048, None, "f32"),
        (10, 1437, None, "f64"),
        (16, 256, None, "f32"),
        (4, 4096, None, "f32"),
        (10, 360, 1437, "f32"),
        (14, 500, 700, "f64"),
    ]:
        yield deferred(_gram, qubits, rows, columns, precision)


def _amplitude(qubits: int, rows: int, precision: str) -> Case:
    """Everyone writes to an array that exists, so that no one pays for fresh pages."""
    x: Any = random.standard_normal((rows, 1 << qubits)).astype(REAL[precision])
    out: Any = np.empty(x.shape, COMPLEX[precision])
    tensor, states, zero = (
        torch.from_numpy(x),
        torch.from_numpy(out),
        torch.from_numpy(0 * x[:1, :1]),
    )
    scaled = torch.empty_like(tensor)

    def factors() -> Any:
        return torch.linalg.vector_norm(tensor, dim=1, keepdim=True).reciprocal_()

    def with_numpy() -> Any:
        return np.multiply(x, np.vecdot(x, x)[:, None] ** -0.5, out=out)

    sample = x[SAMPLE].astype(np.float64)
    return Case(
        name=f"q{qubits} x{rows} {precision}",
        contenders={
            OURS: lambda: raddle.encode(x, out=out),
            "NumPy": with_numpy,
            "PyTorch: copy": lambda: states.copy_(torch.mul(tensor, factors(), out=scaled)),
            "PyTorch: complex": lambda: torch.complex(
                torch.mul(tensor, factors(), out=scaled), zero, out=states
            ),
        },
        error=error_from(sample / np.linalg.norm(sample, axis=1, keepdims=True), SAMPLE),
        tolerance=2e-6 if precision == "f32" else 1e-12,
        target=2,
        bytes_moved=x.nbytes + out.nbytes,
    )


def unit_states(rows: int, qubits: int, precision: str) -> Any:
    states = random.standard_normal((rows, 2 << qubits)).view(np.complex128)
    return (states / np.linalg.norm(states, axis=1, keepdims=True)).astype(COMPLEX[precision])


def _gram(qubits: int, rows: int, columns: int | None, precision: str) -> Case:
    a = unit_states(rows, qubits, precision)
    b = a if columns is None else unit_states(columns, qubits, precision)
    out: Any = np.empty((len(a), len(b)), REAL[precision])
    conjugate, inner = np.empty_like(a), np.empty(out.shape, a.dtype)

    def with_numpy() -> Any:
        np.matmul(np.conjugate(a, out=conjugate), b.T, out=inner)
        return np.square(np.abs(inner, out=out), out=out)

    exact = a[SAMPLE].astype(np.complex128).conj() @ b.astype(np.complex128).T
    pairs = rows * (rows + 1) // 2 if columns is None else rows * columns
    shape = f"x{rows}" if columns is None else f"x{rows} by {columns}"
    return Case(
        name=f"q{qubits} {shape} c{8 * a.itemsize}",
        contenders={
            OURS: functools.partial(raddle.gram, a, None if columns is None else b, out=out),
            "NumPy": with_numpy,
        },
        error=error_from(np.abs(exact) ** 2, SAMPLE),
        tolerance=1e-5 if precision == "f32" else 1e-12,
        target=1,
        operations=8 * pairs << qubits,
    )
