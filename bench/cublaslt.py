"""The bare INT8 product of the cuBLASLt that PyTorch has loaded, with each of its heuristics."""

import ctypes
import functools
from ctypes import byref, c_int, c_int64, c_size_t, c_uint64, c_void_p
from typing import Any

import torch

HEURISTICS = 8
WORKSPACE_BYTES = 64 << 20

# From cublasLt.h and library_types.h.
_R_8I, _R_32I, _COMPUTE_32I = 3, 10, 72
_DESC_TRANSA, _OP_T = 3, 1
_PREF_MAX_WORKSPACE_BYTES = 1


class _Heuristic(ctypes.Structure):
    _fields_ = (
        ("algo", c_uint64 * 8),
        ("workspace_size", c_size_t),
        ("state", c_int),
        ("waves", ctypes.c_float),
        ("reserved", c_int * 4),
    )


class Product:
    """x @ w.T in int32, for one shape. cuBLASLt's matrices are columns, so it sees w.T and x.T."""

    def __init__(self, m: int, n: int, k: int) -> None:
        self.shape = m, n
        self.operation = _create("MatmulDescCreate", _COMPUTE_32I, _R_32I)
        _set("MatmulDescSetAttribute", self.operation, _DESC_TRANSA, c_int(_OP_T))
        self.w, self.x, self.out = _layout(_R_8I, k, n), _layout(_R_8I, k, m), _layout(_R_32I, n, m)
        preference, room = _create("MatmulPreferenceCreate"), c_uint64(WORKSPACE_BYTES)
        _set("MatmulPreferenceSetAttribute", preference, _PREF_MAX_WORKSPACE_BYTES, room)
        self.handle, self.workspace = _shared()
        found, count = (_Heuristic * HEURISTICS)(), c_int()
        problem = (self.handle, self.operation, self.w, self.x, self.out, self.out)
        _call("MatmulAlgoGetHeuristic", *problem, preference, HEURISTICS, found, byref(count))
        self.heuristics = found[: count.value]

    def __call__(self, heuristic: _Heuristic, x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
        out = torch.empty(self.shape, dtype=torch.int32, device=x.device)
        operands = (byref(c_int(1)), _address(w), self.w, _address(x), self.x, byref(c_int(0)))
        results = (_address(out), self.out) * 2
        scratch = (_address(self.workspace), c_size_t(WORKSPACE_BYTES))
        stream = c_void_p(torch.cuda.current_stream().cuda_stream)
        problem = (self.handle, self.operation, *operands, *results)
        _call("Matmul", *problem, byref(heuristic), *scratch, stream)
        return out


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(f"libcublasLt.so.{str(torch.version.cuda).partition('.')[0]}")


@functools.cache
def _shared() -> tuple[c_void_p, torch.Tensor]:
    return _create("Create"), torch.empty(WORKSPACE_BYTES, dtype=torch.uint8, device="cuda")


def _call(name: str, *arguments: object) -> None:
    if status := getattr(_library(), f"cublasLt{name}")(*arguments):
        raise RuntimeError(f"cublasLt{name} failed with status {status}")


def _create(name: str, *arguments: object) -> c_void_p:
    _call(name, byref(handle := c_void_p()), *arguments)
    return handle


def _set(name: str, handle: c_void_p, attribute: int, value: Any) -> None:
    _call(name, handle, attribute, byref(value), c_size_t(ctypes.sizeof(value)))


def _layout(dtype: int, rows: int, columns: int) -> c_void_p:
    return _create("MatrixLayoutCreate", dtype, c_uint64(rows), c_uint64(columns), c_int64(rows))


def _address(tensor: torch.Tensor) -> c_void_p:
    return c_void_p(tensor.data_ptr())
