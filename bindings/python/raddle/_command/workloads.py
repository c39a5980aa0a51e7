"""What `raddle bench` runs. On a GPU the cases that memory bounds are larger than its cache."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any

from .._arrays.base import require
from .._arrays.resident import Resident
from .._attention import attention
from .._context import Context
from .._encode import encode
from .._gram import gram
from .._linear import linear

UNITS = {"GB/s": 1e9, "TFLOP/s": 1e12, "TOP/s": 1e12}

_HEAD_DIM = 128
# A prime, so that no two rows are alike.
_DISTINCT_VALUES = 262_139


@dataclasses.dataclass(frozen=True)
class Case:
    label: str
    work: int
    """Bytes or operations, as the unit says."""
    function: Callable[..., Any]
    inputs: tuple[Resident, ...]
    options: dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Workload:
    title: str
    unit: str
    cases: Callable[[Context], Iterator[Case]]


def _random(context: Context, dtype: str, *shape: int) -> Resident:
    numpy = require("numpy", "the benchmark")
    real, imaginary = numpy.random.default_rng(0).uniform(-1, 1, (2, _DISTINCT_VALUES))
    values = {"int8": 127 * real, "complex64": (real + 1j * imaginary) / 32}.get(dtype, real)
    return Resident.upload(context, numpy.resize(values.astype(dtype), shape))


def _encodings(method: str) -> Callable[[Context], Iterator[Case]]:
    def cases(context: Context) -> Iterator[Case]:
        amplitudes = 1 << (25 if context.is_gpu else 20)
        for qubits in (8, 12, 16):
            rows, width = amplitudes >> qubits, 1 << qubits if method == "amplitude" else qubits
            x, options = _random(context, "float32", rows, width), dict(method=method, check=False)
            label = f"{rows:,} states of {qubits} qubits"
            yield Case(label, x.nbytes + 8 * amplitudes, encode, (x,), options)

    return cases


def _gram(context: Context) -> Iterator[Case]:
    for rows in (1024, 2048, 4096) if context.is_gpu else (64, 128, 256):
        a, b = (_random(context, "complex64", rows, 1024) for _ in range(2))
        yield Case(f"{rows:,} by {rows:,} states", 8 * rows * rows * 1024, gram, (a, b), {})


def _decode(context: Context) -> Iterator[Case]:
    total = 65536 if context.is_gpu else 2048
    for batch in (32, 4, 1):
        q = _random(context, "float16", batch, 1, 32, _HEAD_DIM)
        k, v = (_random(context, "float16", batch, total // batch, 8, _HEAD_DIM) for _ in range(2))
        label, size = f"{batch} x {total // batch:,} keys", 2 * q.nbytes + k.nbytes + v.nbytes
        yield Case(label, size, attention, (q, k, v), dict(check=False))


def _prefill(context: Context) -> Iterator[Case]:
    total = 16384 if context.is_gpu else 256
    for batch in (16, 4, 1):
        tokens = total // batch
        qkv = tuple(_random(context, "float16", batch, tokens, 16, _HEAD_DIM) for _ in range(3))
        # Two products, over the keys that the mask leaves.
        operations = 2 * math.prod(qkv[0].shape) * (tokens + 1)
        options = dict(causal=True, check=False)
        yield Case(f"{batch} x {tokens:,} tokens", operations, attention, qkv, options)


def _linear(context: Context) -> Iterator[Case]:
    width, most = (8192, 4096) if context.is_gpu else (1024, 256)
    w = _random(context, "int8", width, width)
    for rows in (most // 256, most // 16, most):
        x, options = _random(context, "int8", rows, width), dict(x_scale=1e-2, w_scale=1e-2)
        label = f"{rows:,} x {width:,} x {width:,}"
        yield Case(label, 2 * rows * width * width, linear, (x, w), options)


WORKLOADS = {
    "amplitude": Workload("Amplitude encoding", "GB/s", _encodings("amplitude")),
    "zz-feature-map": Workload("ZZ feature map", "GB/s", _encodings("zz-feature-map")),
    "gram": Workload("Gram matrix, 10 qubits", "TFLOP/s", _gram),
    "decode": Workload("Decode, 32 heads on 8, float16", "GB/s", _decode),
    "prefill": Workload("Causal prefill, 16 heads, float16", "TFLOP/s", _prefill),
    "linear": Workload("INT8 layer", "TOP/s", _linear),
}
