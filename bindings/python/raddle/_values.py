"""Turning a caller's names and numbers into the values of C fields, which would wrap silently."""

import numbers
import operator
import sys
from collections.abc import Mapping
from typing import Any

from . import _abi
from ._errors import Error, Status

INT32_MAX = 2**31 - 1
UINT32_MAX = 2**32 - 1
INT64_MAX = 2**63 - 1
DTYPE_NAMES = {code: name for name, code in _abi.DTYPE.items()}

_dtype_codes: dict[object, int] = dict(_abi.DTYPE.items())


def whole(name: str, value: Any, least: int, most: int) -> int:
    if type(value) is not int and not isinstance(value, numbers.Integral):
        raise Error(f"{name} is {value!r}, but must be an integer")
    number = operator.index(value)
    if not least <= number <= most:
        side = f"at least {least}" if number < least else f"at most {most}"
        raise Error(f"{name} is {number}, but must be {side}")
    return number


def real(name: str, value: Any) -> float:
    if type(value) is not float and not isinstance(value, numbers.Real):
        raise Error(f"{name} is {value!r}, but must be a real number")
    try:
        return float(value)
    except OverflowError:
        raise Error(f"{name} is too large for float64") from None


def listed(name: str, value: Any, table: Mapping[str, int]) -> int:
    try:
        return table[value]
    except (KeyError, TypeError):
        raise Error(f"{name} is {value!r}, but must be {' or '.join(map(repr, table))}") from None


def pair(name: str, value: Any, parts: str, least: int, most: int) -> tuple[int, int]:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise Error(f"{name} is {value!r}, but must be a pair {parts}")
    return whole(f"{name}[0]", value[0], least, most), whole(f"{name}[1]", value[1], least, most)


def forced_count(name: str, value: Any) -> int:
    """A description's field in which 0 leaves the choice to each run."""
    return 0 if value is None else whole(name, value, 1, INT32_MAX)


def forced_kernel(kernel: Any, operation: str, table: Mapping[str, int]) -> int:
    """Takes a family's short name, or the full one that a `Choice` gives."""
    if kernel is None:
        return 0
    short = kernel.removeprefix(f"{operation}-") if isinstance(kernel, str) else kernel
    return listed("kernel", short, table)


def refuse_options(function: str, unknown: Mapping[str, object]) -> None:
    raise Error(f"{function} has no option {', '.join(map(repr, unknown))}")


def dtype_code(name: str, dtype: Any) -> int:
    """The number of a type that is given by its name, or by any framework's object for it."""
    try:
        return _dtype_codes[dtype]
    except (KeyError, TypeError):
        pass
    if not getattr(dtype, "isnative", True):
        raise Error(f"{name} is {dtype}, but its byte order must be the machine's own")
    text = str(getattr(dtype, "__name__", dtype)).rpartition(".")[2]
    if text not in _abi.DTYPE:
        raise Error(
            f"{name} is {text}, but must be one of {', '.join(_abi.DTYPE)}", Status.UNSUPPORTED
        )
    if type(dtype).__hash__ is not None:
        _dtype_codes[dtype] = _abi.DTYPE[text]
    return _abi.DTYPE[text]


def dtype_bytes(code: int) -> int:
    return (code >> 8 & 0xFF) // 8


def is_a(value: object, module: str, kind: str) -> bool:
    """Whether `value` is of the class `kind` in `module`, which is never imported for it."""
    return isinstance(value, getattr(sys.modules.get(module), kind, ()))


def stream_handle(stream: Any) -> int:
    """The native handle of a PyTorch or CuPy stream, of any with `__cuda_stream__`, or a handle."""
    if hasattr(stream, "cuda_stream"):
        stream = stream.cuda_stream
    elif hasattr(stream, "ptr"):
        stream = stream.ptr
    elif hasattr(stream, "__cuda_stream__"):
        stream = stream.__cuda_stream__()[1]
    elif not isinstance(stream, numbers.Integral):
        raise Error(f"stream is {stream!r}, but must be a stream or its handle")
    return whole("stream", stream, 0, INT64_MAX)


def power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def plan_bounds(bounds: object, names: tuple[str, ...], own: tuple[int, ...]) -> tuple[int, ...]:
    """A description's bounds from a caller's `bounds`, where `own` is the shape of the call."""
    if isinstance(bounds, str) and bounds == "exact":
        return tuple(max(length, 1) for length in own)
    if not isinstance(bounds, Mapping) or not set(bounds) <= set(names):
        raise Error(f"bounds is {bounds!r}, but must be 'exact' or a dict of {', '.join(names)}")
    return tuple(whole(name, bounds[name], 1, INT64_MAX) if name in bounds else 0 for name in names)
