"""PyTorch, whose tensors are read directly: its DLPack export costs more than a whole call."""

import functools
import math
from collections.abc import Callable
from typing import Any

from .. import _abi
from .._context import HOST, Context, Place
from .._errors import Error, Status, first_line
from .._generated import Source
from .._values import dtype_code
from .base import Direct, Scope, Traits, View, require


class PyTorch(Direct):
    def __init__(self) -> None:
        torch = self.torch = require("torch", "a PyTorch tensor")
        self.device_type = _abi.DEVICE_ROCM if torch.version.hip else _abi.DEVICE_CUDA
        self.pinned = (_abi.DEVICE_ROCM_HOST if torch.version.hip else _abi.DEVICE_CUDA_HOST, 0)
        self.dtypes = {code: getattr(torch, name, None) for name, code in _abi.DTYPE.items()}
        self.types = (torch.Tensor, torch.nn.Parameter)
        # The public query builds a Stream object, which takes microseconds.
        self.raw_stream = getattr(
            torch._C,
            "_cuda_getCurrentRawStream",
            lambda ordinal: torch.cuda.current_stream(ordinal).cuda_stream,
        )

    def place(self, array: Any) -> Place:
        if array.is_cuda:
            return self.device_type, array.get_device()
        if array.is_cpu:
            return HOST
        message = f"a tensor is on {array.device}, but must be on cpu or cuda"
        raise Error(message, Status.UNSUPPORTED_DEVICE)

    def view(self, name: str, array: Any, context: Context, stream: int, written: bool) -> View:
        if array.requires_grad and self.torch.is_grad_enabled():
            message = f"{name} requires grad, but this call records none: detach() it"
            raise Error(message, Status.UNSUPPORTED)
        if array.is_nested:
            raise Error(f"{name} is a nested tensor, but must be a strided one")
        if array.is_conj() or array.is_neg():
            if written:
                raise Error(f"{name} is a lazily conjugated or negated view, so cannot be written")
            array = array.resolve_conj().resolve_neg()
        if written:
            self.prepare_to_write(name, array)
        place = self.place(array)
        if place == HOST and context.is_gpu and array.is_pinned():
            place = self.pinned
        dtype = dtype_code(name, array.dtype)
        try:
            return View(array, array.data_ptr(), place, dtype, array.shape, array.stride())
        except RuntimeError as why:
            raise Error(f"{name} is not a strided tensor: {first_line(why)}") from why

    def traits(self, source: Source, array: str) -> Traits:
        kind = [
            f"{array}.device",
            f"(dtype := {array}.dtype)",
            f"dtype.is_complex and {array}.is_conj()",
            f"{array}.is_neg()",
            f"{array}.requires_grad and {source.name(self.torch.is_grad_enabled)}()",
        ]
        # A nested tensor has no shape, and a sparse one no address, so both raise.
        return Traits(", ".join(kind), f"{array}.data_ptr()", f"{array}.stride()")

    def maker(self, like: Any, shape: tuple[int, ...], dtype: int) -> Callable[[], Any]:
        usual = functools.partial(
            self.torch.empty, shape, dtype=self.dtypes[dtype], device=like.device
        )
        # What compiled graphs allocate with, on the current device, in half the time.
        guards = getattr(getattr(self.torch._C, "_dynamo", None), "guards", None)
        bare = getattr(guards, f"_empty_strided_{like.device.type}", None)
        if bare is None:
            return usual
        strides = tuple(
            math.prod(max(n, 1) for n in shape[axis + 1 :]) for axis in range(len(shape))
        )
        quick = functools.partial(bare, tuple(shape), strides, self.dtypes[dtype])
        if like.is_cpu:
            return quick
        ordinal, current = like.get_device(), self.torch._C._cuda_getDevice
        return lambda: quick() if current() == ordinal else usual()

    def empty(self, like: Any, shape: tuple[int, ...], dtype: int) -> Any:
        return self.torch.empty(size=shape, dtype=self.dtypes[dtype], device=like.device)

    def prepare_to_write(self, name: str, array: Any) -> None:
        if not array.is_inference():
            # Autograd must notice if it had saved the old contents.
            self.torch.autograd.graph.increment_version(array)

    def allocate(
        self, like: Any, shape: tuple[int, ...], dtype: int, context: Context, stream: int
    ) -> tuple[Any, View]:
        array = self.empty(like, shape, dtype)
        return array, View(array, array.data_ptr(), context.place, dtype, shape, array.stride())

    def current_stream(self, ordinal: int) -> int:
        stream: int = self.raw_stream(ordinal)
        return stream

    def stream_query(self, ordinal: int) -> Callable[[], int]:
        return functools.partial(self.raw_stream, ordinal)

    def allocates_for_graph(self) -> bool:
        return bool(self.torch.cuda.is_current_stream_capturing())

    def on_stream(self, ordinal: int, stream: int) -> Scope:
        cuda = self.torch.cuda
        # CUDA's two handles for the default stream are not pointers, which ExternalStream needs.
        adopted = (
            cuda.default_stream(ordinal) if stream < 2 else cuda.ExternalStream(stream, ordinal)
        )
        scope: Scope = cuda.stream(adopted)
        return scope
