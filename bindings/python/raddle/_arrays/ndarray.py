"""NumPy and CuPy, whose arrays are read through their attributes.

DLPack would lose something for both: NumPy does not export bfloat16, and CuPy divides its strides
as unsigned numbers, which spoils a negative one.
"""

import contextlib
import ctypes
import functools
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

from .. import _abi
from .._context import HOST, Context, Place
from .._errors import Error, first_line
from .._generated import Source
from .._values import DTYPE_NAMES, dtype_code
from .base import Direct, Traits, View, require


def _view(name: str, array: Any, data: int, place: Place) -> View:
    dtype, shape, size = dtype_code(name, array.dtype), array.shape, array.itemsize
    strides = array.strides
    if math.gcd(*strides) % size and any(
        stride % size and length > 1 for length, stride in zip(shape, strides, strict=True)
    ):
        raise Error(f"{name} has strides of {strides} bytes, not whole elements of {size} bytes")
    return View(array, data, place, dtype, shape, [stride // size for stride in strides])


def _dtype(code: int) -> Any:
    name = DTYPE_NAMES[code]
    is_extra = name.startswith(("bfloat16", "float8"))
    return getattr(require("ml_dtypes", f"a {name} result"), name) if is_extra else name


class NumPy(Direct):
    """NumPy's arrays, and lists and whatever else it can make one from."""

    def __init__(self) -> None:
        self.numpy = require("numpy", "a value without __dlpack__")
        self.types = (self.numpy.ndarray, self.numpy.memmap)

    def place(self, array: Any) -> Place:
        return HOST

    def view(self, name: str, array: Any, context: Context, stream: int, written: bool) -> View:
        if not isinstance(array, self.numpy.ndarray):
            if written:
                raise Error(f"{name} is a {type(array).__name__}, but must be an array")
            try:
                array = self.numpy.asarray(array)
            except (ValueError, TypeError, RuntimeError) as why:
                raise Error(f"{name} is not an array of numbers: {first_line(why)}") from why
        if written:
            self.prepare_to_write(name, array)
        return _view(name, array, array.ctypes.data, HOST)

    def traits(self, source: Source, array: str) -> Traits:
        address = f"{array}.ctypes.data"
        if sys.implementation.name == "cpython":
            # In NumPy's C ABI the address follows the object's header, and is far quicker to reach.
            word_at = source.name(ctypes.c_size_t.from_address)
            address = f"{word_at}(id({array}) + {object.__basicsize__}).value"
        return Traits(f"{array}.dtype", address, f"{array}.strides", f"{array}.itemsize")

    def maker(self, like: Any, shape: tuple[int, ...], dtype: int) -> Callable[[], Any]:
        return functools.partial(self.numpy.empty, shape, self.numpy.dtype(_dtype(dtype)))

    def prepare_to_write(self, name: str, array: Any) -> None:
        if not array.flags.writeable:
            raise Error(f"{name} is read-only")


class _Handle:
    """A stream's handle, in the form that CuPy adopts."""

    def __init__(self, stream: int) -> None:
        self.stream = stream

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.stream


class CuPy(Direct):
    def __init__(self) -> None:
        self.cupy = require("cupy", "a CuPy array")
        self.device_type = _abi.DEVICE_ROCM if self.cupy.cuda.runtime.is_hip else _abi.DEVICE_CUDA
        self.types = (self.cupy.ndarray,)

    def place(self, array: Any) -> Place:
        return self.device_type, array.data.device_id

    def view(self, name: str, array: Any, context: Context, stream: int, written: bool) -> View:
        return _view(name, array, array.data.ptr, self.place(array))

    def traits(self, source: Source, array: str) -> Traits:
        kind = f"{array}.data.device_id, {array}.dtype"
        return Traits(kind, f"{array}.data.ptr", f"{array}.strides", f"{array}.itemsize")

    def maker(self, like: Any, shape: tuple[int, ...], dtype: int) -> Callable[[], Any]:
        own_dtype = self.cupy.dtype(_dtype(dtype))
        return self._beside(like, functools.partial(self.cupy.ndarray, shape, own_dtype))

    def add_scratch(self, source: Source, name: str, like: Any, size: int) -> str:
        # Bare memory comes from the same pool as an array's, in a third of the time.
        make = self._beside(like, functools.partial(self.cupy.cuda.alloc, size))
        source.add(f"{name} = {source.name(make)}()")
        return f"{name}.ptr"

    def _beside(self, like: Any, allocate: Callable[[], Any]) -> Callable[[], Any]:
        """Calls `allocate` with the device of `like` current."""
        cuda, ordinal = self.cupy.cuda, like.data.device_id
        current = cuda.runtime.getDevice

        def make() -> Any:
            if current() == ordinal:
                return allocate()
            # A Device remembers what it replaced, so threads cannot share one.
            with cuda.Device(ordinal):
                return allocate()

        return make

    def current_stream(self, ordinal: int) -> int:
        return int(self.cupy.cuda.get_current_stream(ordinal).ptr)

    @contextlib.contextmanager
    def on_stream(self, ordinal: int, stream: int) -> Iterator[None]:
        cuda = self.cupy.cuda
        with cuda.Device(ordinal):
            if stream == 0:
                adopted = cuda.Stream.null
            elif hasattr(cuda.Stream, "from_external"):
                adopted = cuda.Stream.from_external(_Handle(stream))
            else:
                adopted = cuda.ExternalStream(stream)
            with adopted:
                yield
