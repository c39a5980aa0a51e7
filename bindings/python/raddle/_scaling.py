"""Scales, zero points and biases, from the forms in which a caller may give them."""

import numbers
from collections.abc import Sequence
from typing import Any

from . import _abi
from ._arrays import View, framework_of
from ._arrays.base import require
from ._call import Call
from ._context import HOST
from ._errors import Error, first_line
from ._rows import Batch
from ._tokens import ANY_RANK, folded
from ._values import DTYPE_NAMES, INT64_MAX, real, whole


class Scaling:
    """A `raddle_scaling`. It must be held until the run has been enqueued.

    `prefix` starts both names in a message. With a `batch`, an array may have that shape.
    """

    __slots__ = ("scale", "zero")

    def __init__(
        self, call: Call, prefix: str, scale: Any, zero: Any, batch: Batch | None = None
    ) -> None:
        self.scale: float | View = (
            scale if type(scale) is float else _read_scale(call, f"{prefix}scale", scale, batch)
        )
        self.zero = _read_zero(call, f"{prefix}zero", zero, batch)

    @property
    def has_zero(self) -> bool:
        return self.zero != 0

    def packed(self) -> bytes:
        if isinstance(self.scale, View):
            present, scale, scales = 0, 0.0, self.scale.packed()
        else:
            present, scale, scales = _abi.SCALING_HAS_SCALE, self.scale, b""
        zero, zeros = (0, self.zero.packed()) if isinstance(self.zero, View) else (self.zero, b"")
        return _abi.PACK_SCALING(present, scale, zero, scales, zeros)

    def holes(self, offset: int) -> list[tuple[int, View]]:
        """Where the addresses lie, if the struct is packed at `offset`."""
        parts = ((_abi.Scaling.scales, self.scale), (_abi.Scaling.zeros, self.zero))
        return [(offset + field.offset, part) for field, part in parts if isinstance(part, View)]


def read_floats(call: Call, name: str, values: Any, batch: Batch | None = None) -> View:
    """The view of an array of scales or biases, or of a list of them."""
    if isinstance(values, list | tuple | numbers.Real):
        try:
            values = require("numpy", "a list").array(values, "float64")
        except (ValueError, TypeError, OverflowError) as why:
            raise Error(f"{name} is not a list of real numbers: {first_line(why)}") from why
    return _read_vector(call, name, values, batch)


def zeros_like_x(zeros: Sequence[Any], x_dtype: int) -> Any:
    """A list of zero points in the type of an 8-bit `x`, as a chain's run needs them."""
    if (name := DTYPE_NAMES.get(x_dtype)) not in ("int8", "uint8"):
        return zeros
    least = -128 if name == "int8" else 0
    checked = [whole("an entry of x_zero", zero, least, least + 255) for zero in zeros]
    return require("numpy", "a list").array(checked, name)


def _read_scale(call: Call, name: str, scale: Any, batch: Batch | None) -> float | View:
    if _is_array(scale := _unwrapped(scale)):
        return read_floats(call, name, scale, batch)
    return real(name, scale)


def _read_zero(call: Call, name: str, zero: Any, batch: Batch | None) -> int | View:
    if type(zero) is not int:
        if _is_array(zero := _unwrapped(zero)):
            return _read_vector(call, name, zero, batch)
        if isinstance(zero, float) and zero.is_integer():
            zero = int(zero)
    return whole(name, zero, -INT64_MAX, INT64_MAX)


def _unwrapped(value: Any) -> Any:
    """A scalar, or an array of no dimensions on the host, as a number: that serves any device."""
    if getattr(value, "ndim", None) != 0 or not hasattr(value, "item"):
        return value
    if hasattr(value, "__dlpack__") and framework_of(value).place(value) != HOST:
        return value
    return value.item()


def _is_array(value: Any) -> bool:
    return hasattr(value, "__dlpack__") or isinstance(value, list | tuple)


def _read_vector(call: Call, name: str, array: Any, batch: Batch | None) -> View:
    view = call.view(name, array, ANY_RANK, "one number, or one for each row or channel")
    if batch is not None and tuple(view.shape) in (batch, (*batch, 1)):
        return folded(name, view, len(batch))
    if len(view.shape) > 2 and all(length == 1 for length in view.shape):
        view.shape = view.strides = ()
    return view
