"""Arrays in the library's own memory, with which the command uses a GPU without a framework."""

import functools
import math
import weakref
from collections.abc import Callable
from typing import Any

from .. import _abi
from .._context import Context, Place
from .._generated import Source
from .._library import call, functions, produce
from .._values import DTYPE_NAMES, dtype_bytes, dtype_code
from .base import Direct, Traits, View, require


class Resident:
    """A dense array on a context's device. All its work is on the default stream."""

    def __init__(
        self, context: Context, shape: tuple[int, ...], dtype: int, base: "Resident | None" = None
    ) -> None:
        self.context, self.shape, self.dtype, self._base = context, shape, dtype, base
        self.nbytes = math.prod(shape) * dtype_bytes(dtype)
        if base is None:
            self.address = produce("memory_alloc", context.handle, _abi.MEMORY_DEVICE, self.nbytes)
            weakref.finalize(self, _free, context, self.address).atexit = False
        else:
            self.address = base.address

    @classmethod
    def upload(cls, context: Context, host: Any) -> "Resident":
        host = require("numpy", "a copy from the host").ascontiguousarray(host)
        array = cls(context, host.shape, dtype_code("an array", host.dtype))
        array._copy(array.address, host.ctypes.data)
        return array

    def download(self) -> Any:
        host = require("numpy", "a copy to the host").empty(self.shape, DTYPE_NAMES[self.dtype])
        self._copy(host.ctypes.data, self.address)
        return host

    def __getitem__(self, rows: slice) -> "Resident":
        """The first rows, in the same memory."""
        start, stop, step = rows.indices(self.shape[0])
        if (start, step) != (0, 1):
            raise IndexError("only the first rows can be taken")
        return Resident(self.context, (stop, *self.shape[1:]), self.dtype, self)

    def _copy(self, to: int, source: int) -> None:
        call("memory_copy", self.context.handle, to, source, self.nbytes, 0)
        self.context.wait(0)


def _free(context: Context, address: int) -> None:
    functions()["stream_synchronize"](context.handle, 0, None)
    functions()["memory_free"](context.handle, address, None)


class Residents(Direct):
    types = (Resident,)

    def place(self, array: Resident) -> Place:
        return array.context.place

    def view(self, name: str, array: Any, context: Context, stream: int, written: bool) -> View:
        strides = [math.prod(array.shape[axis + 1 :]) for axis in range(len(array.shape))]
        return View(array, array.address, self.place(array), array.dtype, array.shape, strides)

    def traits(self, source: Source, array: str) -> Traits:
        # It is dense, so its shape says what its strides are.
        return Traits(f"{array}.context, {array}.dtype", f"{array}.address", "None")

    def maker(self, like: Resident, shape: tuple[int, ...], dtype: int) -> Callable[[], Any]:
        return functools.partial(Resident, like.context, shape, dtype)
