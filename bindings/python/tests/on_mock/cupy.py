"""What the package uses of CuPy, over the mock driver. An array has an address, but no contents."""

import contextlib
import ctypes
import math
import types

import numpy as np

from raddle import _abi, _context, _library

driver = ctypes.CDLL("libcuda.so.1")
driver.mock_last_stream.restype = ctypes.c_void_p
state = types.SimpleNamespace(device=0, stream=None, used=0)
"""`used` is the bytes given out. Setting it back makes the same addresses come again."""

_POOL_BYTES = 1 << 30
_POOLS = [
    _library.produce("memory_alloc", context.handle, _abi.MEMORY_DEVICE, _POOL_BYTES)
    for context in (_context.context_at((_abi.DEVICE_CUDA, ordinal)) for ordinal in (0, 1))
]


class ndarray:
    def __init__(self, shape, dtype, skew=0):
        self.shape, self.dtype = tuple(shape), np.dtype(dtype)
        self.itemsize, self.allocated_on = self.dtype.itemsize, state.stream.ptr
        self.strides = tuple(
            self.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))
        )
        address = _POOLS[state.device] + state.used + skew * self.itemsize
        self.data = types.SimpleNamespace(ptr=address, device_id=state.device)
        state.used += (math.prod(shape) + skew) * self.itemsize // 512 * 512 + 512

    def __dlpack__(self, **_):
        raise AssertionError("a CuPy array is read through its attributes")


empty, dtype = ndarray, np.dtype


@contextlib.contextmanager
def _setting(name, value):
    before = getattr(state, name)
    setattr(state, name, value)
    try:
        yield
    finally:
        setattr(state, name, before)


class Stream:
    def __init__(self, ptr):
        self.ptr, self._scopes = ptr, contextlib.ExitStack()

    @classmethod
    def from_external(cls, other):
        return cls(other.__cuda_stream__()[1])

    def __enter__(self):
        self._scopes.enter_context(_setting("stream", self))
        return self

    def __exit__(self, *_):
        self._scopes.close()


Stream.null = state.stream = Stream(0)
cuda = types.SimpleNamespace(
    runtime=types.SimpleNamespace(is_hip=False, getDevice=lambda: state.device),
    alloc=lambda size: ndarray((size,), "uint8").data,
    Stream=Stream,
    Device=lambda ordinal: _setting("device", ordinal),
    get_current_stream=lambda _ordinal: state.stream,
)
