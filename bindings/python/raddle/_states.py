"""A loader's batch of states, which any framework can take through DLPack."""

import collections
import ctypes
import sys
import weakref
from typing import Any

from . import _abi
from ._capsules import LEGACY, VERSIONED, capsule_is, new_capsule
from ._errors import Error
from ._library import call, functions, produce
from ._values import DTYPE_NAMES, stream_handle

_NO_WAIT, _LEGACY_DEFAULT_STREAM, _PER_THREAD_STREAM = -1, 1, 2

# A destructor written in Python would swallow any exception that was pending when it ran. So each
# capsule is kept here, with its name and its batch, until it has been consumed or abandoned.
_exported: collections.deque[tuple[object, bytes, int]] = collections.deque()


def _references(entry: tuple[object, ...]) -> int:
    return sys.getrefcount(entry[0])


_ABANDONED = _references((object(),))


def end_abandoned_exports() -> None:
    for _ in range(len(_exported)):
        try:
            entry = _exported.popleft()
        except IndexError:
            return
        is_abandoned = _references(entry) == _ABANDONED
        if capsule_is(*entry[:2]):
            if is_abandoned:
                functions()["batch_destroy"](entry[2])
            else:
                _exported.append(entry)


class _Claim:
    """A `raddle_batch`. Every call holds this object, so it never ends under one."""

    def __init__(self, handle: int) -> None:
        self.handle, self.info = handle, _describe(handle)
        weakref.finalize(self, _end, handle).atexit = False


def _describe(handle: int) -> _abi.BatchInfo:
    info = _abi.BatchInfo()
    call("batch_get_info", handle, ctypes.byref(info))
    return info


def _end(handle: int) -> None:
    functions()["batch_destroy"](handle)
    end_abandoned_exports()


class States:
    """One batch in the loader's memory, which is reused once this and every array made from it are
    gone, and their streams have done what was enqueued until then."""

    def __init__(self, handle: int, stream: int) -> None:
        claim = _Claim(handle)
        tensor = claim.info.states
        self._claim: _Claim | None = claim
        self._stream, self._place = stream, (tensor.device_type, tensor.device_id)
        self.first_row: int = claim.info.first_row
        self.shape: tuple[int, int] = (tensor.shape[0], tensor.shape[1])
        self.dtype: str = DTYPE_NAMES[tensor.dtype]

    def __len__(self) -> int:
        return self.shape[0]

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._place

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """`stream` waits for the encoding, and must outlive the array that is made."""
        if copy or (dl_device is not None and tuple(dl_device) != self._place):
            raise BufferError("a batch is exported where it lies, and never as a copy")
        claim = self._held()
        handle = produce("batch_share", claim.handle, self._consumer(stream))
        info, is_versioned = _describe(handle), max_version is not None and max_version[0] >= 1
        address, name = (info.dlpack, VERSIONED) if is_versioned else (info.legacy_dlpack, LEGACY)
        end_abandoned_exports()
        capsule: object = new_capsule(address, name, None)
        _exported.append((capsule, name, handle))
        return capsule

    def release(self, stream: Any = None) -> None:
        """Lets go now. The memory is also not reused before what is now enqueued on `stream`, so
        name any stream that uses an array without having made it."""
        claim = self._held()
        if stream is not None:
            other = self._consumer(stream)
            call("batch_release", produce("batch_share", claim.handle, other), other)
        self._claim = None

    def __reduce__(self) -> str:
        raise TypeError("States own native memory, so cannot be copied or pickled")

    def _held(self) -> _Claim:
        if (claim := self._claim) is None:
            raise Error("the states were released")
        return claim

    def _consumer(self, stream: Any) -> int:
        if stream is None or stream == _NO_WAIT:
            return 0 if stream is None else self._stream
        return lasting_stream(stream)


def lasting_stream(stream: Any) -> int:
    """The handle of a stream that a batch will remember."""
    handle = stream_handle(stream)
    if handle == _PER_THREAD_STREAM:
        raise Error("stream is the per-thread default, but a batch may end on another thread")
    return 0 if handle == _LEGACY_DEFAULT_STREAM else handle


class _HostStates:
    """Shows host states to NumPy, whose older releases make what they take by DLPack read-only."""

    def __init__(self, states: States, typestr: str) -> None:
        self.states, data = states, (states._held().info.states.data, False)
        self.__array_interface__ = dict(version=3, shape=states.shape, typestr=typestr, data=data)


def on_host(states: States) -> Any:
    """The same memory as a NumPy array, where NumPy is installed."""
    try:
        import numpy
    except ImportError:
        return states
    return numpy.asarray(_HostStates(states, numpy.dtype(states.dtype).str))
