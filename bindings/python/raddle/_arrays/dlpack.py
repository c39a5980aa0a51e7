"""Any producer of DLPack, and JAX."""

import ctypes
from typing import Any

from .. import _abi
from .._capsules import LEGACY, VERSIONED, capsule_is, capsule_pointer
from .._context import HOST, Context, Place
from .._errors import Error, Status, first_line
from .._library import call, produce, release_with
from .._values import DTYPE_NAMES
from .base import Framework, View, require
from .ndarray import NumPy

_READ_ONLY, _COPIED = 1, 2
_LEGACY_DEFAULT_STREAM = 1


class _VersionedHeader(ctypes.Structure):
    """What comes before the `DLTensor` in a `DLManagedTensorVersioned`."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager_and_deleter", ctypes.c_void_p * 2),
        ("flags", ctypes.c_uint64),
    )


def _export(array: Any, stream: int | None) -> object:
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        return array.__dlpack__(stream=stream)


def _open(capsule: object) -> tuple[int, int | None]:
    """The address of the `DLTensor`, and its flags if its version has any."""
    if not capsule_is(capsule, VERSIONED):
        return capsule_pointer(capsule, LEGACY), None
    address = capsule_pointer(capsule, VERSIONED)
    header = _VersionedHeader.from_address(address)
    if header.major != 1:
        raise BufferError(f"it has version {header.major}.{header.minor}, not 1")
    return address + ctypes.sizeof(header), header.flags


class _Memory:
    """Device memory from the library, freed with this object."""

    def __init__(self, context: Context, size: int) -> None:
        self.address = produce("memory_alloc", context.handle, _abi.MEMORY_DEVICE, size)
        release_with(self, "memory_free", context.handle, self.address, None)


class DLPack(Framework):
    """Results come from the array's `__array_namespace__`, or without one from NumPy."""

    follows_streams = False

    def place(self, array: Any) -> Place:
        try:
            device_type, ordinal = map(int, array.__dlpack_device__())
        except Exception as why:
            kind = type(array).__name__
            raise Error(f"a {kind} has no single DLPack device: {first_line(why)}") from why
        if device_type in (_abi.DEVICE_CPU, _abi.DEVICE_CUDA_HOST, _abi.DEVICE_ROCM_HOST):
            return HOST
        return _abi.DEVICE_CUDA if device_type == _abi.DEVICE_CUDA_MANAGED else device_type, ordinal

    def view(self, name: str, array: Any, context: Context, stream: int, written: bool) -> View:
        view, flags = self._borrow(name, array, stream, filled=written)
        if written and flags is None:
            raise Error(f"{name} may be read-only: its DLPack is older than 1.0, and cannot say")
        if written and (flags or 0) & _READ_ONLY:
            raise Error(f"{name} is read-only")
        return view

    def _borrow(self, name: str, array: Any, stream: int, filled: bool) -> tuple[View, int | None]:
        """The view, and the export's flags if its version has any."""
        device_type, _ = self.place(array)
        if device_type == _abi.DEVICE_CUDA:
            stream = stream or _LEGACY_DEFAULT_STREAM
        tensor = _abi.Tensor()
        try:
            # The capsule is borrowed, not consumed: its own destructor ends the export.
            capsule = _export(array, None if device_type == _abi.DEVICE_CPU else stream)
            address, flags = _open(capsule)
            call("tensor_from_dlpack", address, ctypes.byref(tensor))
        except Exception as why:
            raise Error(f"{name} cannot be read through DLPack: {first_line(why)}") from why
        if filled and (flags or 0) & _COPIED:
            raise Error(f"{name} exports a copy, so a run cannot fill it")
        place, rank = (tensor.device_type, tensor.device_id), tensor.rank
        shape, strides = tensor.shape[:rank], tensor.strides[:rank]
        return View(capsule, tensor.data or 0, place, tensor.dtype, shape, strides), flags

    def empty(self, like: Any, shape: tuple[int, ...], dtype: int) -> Any:
        kind, name = type(like).__name__, DTYPE_NAMES[dtype]
        if not hasattr(like, "__array_namespace__"):
            if self.place(like) == HOST:
                return NumPy().empty(like, shape, dtype)
            message = f"a {kind} has no __array_namespace__ to make results with: pass out="
            raise Error(message, Status.UNSUPPORTED)
        namespace = like.__array_namespace__()
        if not hasattr(namespace, name):
            raise Error(f"a {kind} cannot hold {name}", Status.UNSUPPORTED)
        return namespace.empty(shape, dtype=getattr(namespace, name), device=like.device)

    def allocate(
        self, like: Any, shape: tuple[int, ...], dtype: int, context: Context, stream: int
    ) -> tuple[Any, View]:
        array = self.empty(like, shape, dtype)
        if not hasattr(like, "__array_namespace__"):
            return array, NumPy().view("a result", array, context, stream, False)
        return array, self._borrow("a result", array, stream, filled=True)[0]

    def scratch(self, like: Any, size: int, context: Context, stream: int) -> View:
        memory = _Memory(context, size)
        return View(memory, memory.address, context.place, _abi.DTYPE["uint8"], (size,), (1,))


class Jax(DLPack):
    """Its arrays are immutable, so a run writes only to new ones that the caller has not seen."""

    mutable = False

    def __init__(self) -> None:
        self.jax = require("jax", "a JAX array")
        self.numpy = require("jax.numpy", "a JAX array")
        self._zeros: dict[Any, Any] = {}

    def empty(self, like: Any, shape: tuple[int, ...], dtype: int) -> Any:
        name = DTYPE_NAMES[dtype]
        if self.jax.dtypes.canonicalize_dtype(own_dtype := getattr(self.numpy, name)) != own_dtype:
            raise Error(f"JAX holds {name} only with jax_enable_x64", Status.UNSUPPORTED)
        (device,) = like.devices()
        if self.jax.config.jax_disable_jit:
            return self.numpy.zeros(shape, own_dtype, device=device).block_until_ready()
        return self._zeros_on(device)(shape, own_dtype).block_until_ready()

    def _zeros_on(self, device: Any) -> Any:
        """A compiled `zeros`, which is several times as fast as the usual one."""
        if (zeros := self._zeros.get(device)) is None:
            where = self.jax.sharding.SingleDeviceSharding(device)
            zeros = self.jax.jit(self.numpy.zeros, static_argnums=(0, 1), out_shardings=where)
            self._zeros[device] = zeros
        return zeros

    def scratch(self, like: Any, size: int, context: Context, stream: int) -> View:
        # JAX has reserved most of the card, so the memory comes from its pool.
        return Framework.scratch(self, like, size, context, stream)
