"""A chain's layers, from dicts of `linear`'s arguments."""

import ctypes
import inspect
from collections.abc import Mapping
from typing import Any

from . import _abi
from ._arrays import View, framework_of
from ._arrays.base import require
from ._call import Call
from ._context import HOST
from ._errors import Error
from ._linear import activation_code, linear
from ._packed import W_AXES, Packed
from ._scaling import Scaling, read_floats
from ._values import dtype_code

_KEYS = "x_scale w_scale x_zero w_zero bias activation out_dtype out_scale out_zero"
_DEFAULTS = {key: inspect.signature(linear).parameters[key].default for key in _KEYS.split()}
_pack_layer = _abi.packer(_abi.Layer).pack


def weights_of(number: int, layer: Any) -> Any:
    """The array `w` of a layer whose keys are all known."""
    if not isinstance(layer, Mapping):
        raise Error(f"layer {number} is a {type(layer).__name__}, but must be a dict")
    if unknown := [key for key in layer if key != "w" and key not in _DEFAULTS]:
        raise Error(f"layer {number} has no option {', '.join(map(repr, unknown))}")
    if layer.get("w") is None:
        raise Error(f"layer {number} has no w")
    if isinstance(layer["w"], Packed):
        raise Error(f"layer {number}: w is packed, but a chain takes an array, and packs it itself")
    return layer["w"]


class Layer:
    """A `raddle_layer`, with the views that it names."""

    def __init__(self, call: Call, number: int, layer: Mapping[str, Any]) -> None:
        given = {**_DEFAULTS, **layer}
        try:
            self.w = call.view("w", given["w"], (2,), W_AXES)
            self.bias = None if given["bias"] is None else read_floats(call, "bias", given["bias"])
            self.scalings = [
                Scaling(call, side, given[f"{side}scale"], given[f"{side}zero"])
                for side in ("x_", "w_", "out_")
            ]
            out_dtype = dtype_code("out_dtype", given["out_dtype"])
            activation = activation_code(given["activation"])
        except Error as refusal:
            raise Error(f"layer {number}: {refusal}", refusal.status) from refusal
        parts = (self.w, self.bias, *self.scalings)
        nested = [b"" if part is None else part.packed() for part in parts]
        packed = _pack_layer(ctypes.sizeof(_abi.Layer), out_dtype, activation, 0, *nested)
        self.struct = _abi.Layer.from_buffer_copy(packed)
        self.x_zero = given["x_zero"]

    def needs_unsigned_x(self) -> bool:
        """Whether `x_zero` is uint8, or on the host and above 127."""
        given, read = self.x_zero, self.scalings[0].zero
        if hasattr(given, "dtype") and dtype_code("x_zero", given.dtype) == _abi.DTYPE["uint8"]:
            return True
        if not isinstance(read, View):
            return read > 127
        if isinstance(given, list | tuple):
            given = require("numpy", "a list").array(given)
        can_look = hasattr(given, "max") and framework_of(given).place(given) == HOST
        return can_look and all(read.shape) and bool(given.max() > 127)
