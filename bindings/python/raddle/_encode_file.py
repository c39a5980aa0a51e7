"""Encoding a file, an Arrow stream or a host array, a batch at a time."""

import ctypes
import os
import re
import sys
from collections.abc import Iterable
from typing import Any, NoReturn

from . import _abi
from ._arrays import framework_of
from ._capsules import ARROW_STREAM, capsule_pointer
from ._context import HOST, Context, context_at
from ._errors import Error, Status, first_line
from ._library import call
from ._loader import Loader, Native
from ._methods import MAX_QUBITS, Pairs, pairing_fields, reps_field, scalar_fields
from ._states import end_abandoned_exports, lasting_stream
from ._values import (
    INT64_MAX,
    UINT32_MAX,
    dtype_code,
    forced_count,
    listed,
    real,
    refuse_options,
    whole,
)

_DEVICES = {"cpu": _abi.DEVICE_CPU, "cuda": _abi.DEVICE_CUDA, "hip": _abi.DEVICE_ROCM}
_TEXT = _abi.FORMAT["text"]
FORMATS = _abi.FORMAT | {"feather": _abi.FORMAT["arrow"], "csv": _TEXT, "tsv": _TEXT}
_HEADERS: dict[Any, int] = {None: 0, True: _abi.HEADER_PRESENT, False: _abi.HEADER_ABSENT}


def encode_file(
    source: Any,
    method: str = "amplitude",
    qubits: int | None = None,
    *,
    device: Any = "cpu",
    columns: str | Iterable[str] | None = None,
    nulls: str = "reject",
    batch_rows: int | None = None,
    rank: int = 0,
    world: int = 1,
    format: str | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    readers: int | None = None,
    depth: int | None = None,
    dtype: Any = None,
    bit_order: str = "little",
    check: bool = True,
    scale: float | None = None,
    offset: float | None = None,
    pad_with: float = 0.0,
    reps: int | None = None,
    alpha: float | None = None,
    pairs: Pairs = "full",
    bad_rows: str = "nan",
    stream: Any = None,
    **unknown: NoReturn,
) -> Loader:
    """Encodes the rows of `source` on `device`, and yields `(first_row, states)` in order.

    `source` is a path, anything with `__arrow_c_stream__`, or a host array, which must stay
    unchanged. The options from `dtype` on are those of `encode`. A bad row raises in place of its
    batch; with `check=False` it is only NaN and counted, and no batch is waited for.
    """
    if unknown:
        refuse_options("encode_file", unknown)
    context = context_of(device)
    if stream is not None and not context.is_gpu:
        raise Error("stream is given, but device is the CPU")
    consumer = 0 if stream is None else lasting_stream(stream)
    encoding = _abi.EncoderDesc(
        listed("method", method, _abi.METHOD),
        0 if qubits is None else whole("qubits", qubits, 1, MAX_QUBITS),
        0,
        0 if dtype is None else dtype_code("dtype", dtype),
        listed("bit_order", bit_order, _abi.BIT_ORDER),
        listed("bad_rows", bad_rows, _abi.BAD_ROWS),
        *(0, 0, 0, reps_field(reps), *pairing_fields(pairs)),
    )
    desc, names = _abi.LoaderDesc(), _names(columns)
    desc.columns, desc.column_count = ctypes.addressof(names), len(names)
    desc.format = 0 if format is None else listed("format", format, FORMATS)
    desc.nulls, desc.header = listed("nulls", nulls, _abi.NULLS), listed("header", header, _HEADERS)
    desc.delimiter, desc.decimal = (
        _character("delimiter", delimiter),
        _character("decimal", decimal),
    )
    desc.world, desc.rank = whole("world", world, 1, UINT32_MAX), whole("rank", rank, 0, UINT32_MAX)
    desc.batch_rows = 0 if batch_rows is None else whole("batch_rows", batch_rows, 1, INT64_MAX)
    desc.readers, desc.depth = forced_count("readers", readers), forced_count("depth", depth)
    desc.present, desc.scale, desc.offset, desc.alpha = scalar_fields(scale, offset, alpha)
    desc.pad_with = real("pad_with", pad_with)
    native = Native(context, desc, encoding, _name_source(desc, source, context))
    return Loader(context, native, consumer, check and bad_rows == "nan")


def trim(device: Any = "cuda") -> int:
    """Frees the buffers that a GPU keeps for its next `encode_file`, and returns their bytes."""
    end_abandoned_exports()
    freed = ctypes.c_uint64()
    call("context_trim", context_of(device).handle, ctypes.byref(freed))
    return freed.value


def context_of(device: Any) -> Context:
    if not (parts := re.fullmatch(r"(cpu|cuda|hip)(?::(\d{1,9}))?", str(device))):
        raise Error(f"device is {device!r}, but must be like 'cpu', 'cuda' or 'cuda:1'")
    backend, ordinal = parts.groups()
    torch = sys.modules.get("torch")
    if ordinal is None and backend != "cpu" and torch and torch.cuda.is_initialized():
        ordinal = torch.cuda.current_device()
    return context_at((_DEVICES[backend], int(ordinal or 0)))


def _name_source(desc: _abi.LoaderDesc, source: Any, context: Context) -> object:
    """Sets the description's source, and returns what keeps that alive."""
    if isinstance(source, str | bytes | os.PathLike):
        desc.path = _c_string("the path", os.fsencode(source))
        return None
    if hasattr(source, "__arrow_c_stream__"):
        try:
            capsule = source.__arrow_c_stream__()
            desc.arrow_stream = capsule_pointer(capsule, ARROW_STREAM)
        except Exception as why:
            message = f"source gives no Arrow stream: {first_line(why)}"
            raise Error(message, Status.BAD_SOURCE) from why
        return source, capsule
    framework = framework_of(source)
    if framework.place(source) != HOST:
        raise Error("source is on a GPU already: give it to encode")
    view = framework.view("source", source, context, 0, False)
    if not 1 <= len(view.shape) <= _abi.MAX_RANK:
        raise Error(f"source has {len(view.shape)} axes, but must have 1 to {_abi.MAX_RANK}")
    desc.host = _abi.Tensor.from_buffer_copy(view.packed())
    return view


def _names(columns: Any) -> "ctypes.Array[ctypes.c_char_p]":
    is_list = isinstance(columns, Iterable) and not isinstance(columns, str)
    names = [] if columns is None else list(columns) if is_list else [columns]
    if columns is not None and not (names and all(isinstance(name, str) for name in names)):
        raise Error(f"columns is {columns!r}, but must be a name or a list of names")
    encoded = [_c_string("a column's name", name.encode(errors="replace")) for name in names]
    return (ctypes.c_char_p * len(names))(*encoded)


def _c_string(what: str, text: bytes) -> bytes:
    if 0 in text:
        raise Error(f"{what} holds a NUL: {text!r}")
    return text


def _character(name: str, value: Any) -> int:
    if value is None:
        return 0
    if not (isinstance(value, str) and len(value) == 1 and 0 < ord(value) < 128):
        raise Error(f"{name} is {value!r}, but must be one ASCII character")
    return ord(value)
