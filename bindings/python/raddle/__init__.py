"""Quantum-state encoding, attention and INT8 layers, on the GPU and the CPU, for any array."""

from ._attention import attention
from ._chain import Chain
from ._compare import fidelity, trace_distance
from ._devices import Device, devices
from ._encode import encode, sum_squares
from ._errors import Error, Status
from ._explain import Choice, explain
from ._gram import gram
from ._lanes import Lanes, Stats, Ticket
from ._linear import linear
from ._merge import merge_attention
from ._packed import Packed, pack
from ._quantise import quantise
from ._report import Findings, Report
from ._tuning import candidates, tune
from ._vjp import encode_vjp

__all__ = [
    "Chain",
    "Choice",
    "Device",
    "Error",
    "Findings",
    "Lanes",
    "Packed",
    "Report",
    "Stats",
    "Status",
    "Ticket",
    "attention",
    "candidates",
    "devices",
    "encode",
    "encode_vjp",
    "explain",
    "fidelity",
    "gram",
    "linear",
    "merge_attention",
    "pack",
    "quantise",
    "sum_squares",
    "trace_distance",
    "tune",
]
