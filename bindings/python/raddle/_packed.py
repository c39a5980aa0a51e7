"""Weights that are packed once."""

from typing import Any

from ._call import Call
from ._library import produce, release_with
from ._numbers import enrol
from ._values import DTYPE_NAMES

W_AXES = "(out_features, in_features)"


class Packed:
    """A layer's weights in the library's own memory, which `linear` takes as `w`.

    Dropping them waits for the device. A captured graph needs them alive.
    """

    def __init__(self, w: Any, *, stream: Any = None) -> None:
        with Call(stream, w) as call:
            view = call.view("w", w, (2,), W_AXES)
            self._handle = produce("packed_create", call.context.handle, view.packed(), call.stream)
        release_with(self, "packed_destroy", self._handle)
        self._context, self._dtype, self._number = call.context, view.dtype, enrol(self)
        self.shape = view.shape[0], view.shape[1]
        self.dtype = DTYPE_NAMES[view.dtype]

    def __repr__(self) -> str:
        return f"<raddle.Packed {self.dtype} {self.shape} on {self._context.name}>"

    def __reduce__(self) -> str:
        raise TypeError("packed weights own native memory, so cannot be copied or pickled")


def pack(w: Any, *, stream: Any = None) -> Packed:
    """Copies `w` to rows that the fast kernels can read, with the sums that an `x_zero` needs.

    It waits for the stream, so `w` may then be changed or dropped.
    """
    return Packed(w, stream=stream)
