"""Quantum-state encoding and attention, on the GPU and the CPU, for any kind of array."""

from ._attention import attention
from ._compare import fidelity, trace_distance
from ._devices import Device, devices
from ._encode import encode, sum_squares
from ._errors import Error, Status
from ._explain import Choice, explain
from ._gram import gram
from ._merge import merge_attention
from ._report import Findings, Report
from ._tuning import candidates, tune
from ._vjp import encode_vjp

__all__ = [
    "Choice",
    "Device",
    "Error",
    "Findings",
    "Report",
    "Status",
    "attention",
    "candidates",
    "devices",
    "encode",
    "encode_vjp",
    "explain",
    "fidelity",
    "gram",
    "merge_attention",
    "sum_squares",
    "trace_distance",
    "tune",
]
