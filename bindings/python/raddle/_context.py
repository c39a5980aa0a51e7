"""Contexts and their plans, which last as long as the process: a captured graph may need any.

The caches take no lock, so a forked child cannot inherit a held one. Two threads that miss at once
both create, and the loser's is destroyed before it has run.
"""

import ctypes
import functools
import os
import re
from collections.abc import Sequence
from typing import Any

from . import _abi
from ._errors import Error, Status
from ._frames import WORD_BYTES
from ._library import call, produce, release_with
from ._values import listed

Place = tuple[int, int]
"""DLPack's device type, and an ordinal."""

Desc = tuple[int | bytes, ...]
"""A description's fields after `struct_size`."""

Fields = tuple[Any, ...]
"""A run's arguments between `struct_size` and the workspace: numbers, and for a nested struct a
`View`, a `Scaling` or None. A pointer to tensors is a `TensorList`."""

HOST: Place = (_abi.DEVICE_CPU, 0)
REPORT_BYTES = ctypes.sizeof(_abi.Report)

_BACKENDS = {
    _abi.DEVICE_CPU: _abi.BACKEND_CPU,
    _abi.DEVICE_CUDA: _abi.BACKEND_CUDA,
    _abi.DEVICE_ROCM: _abi.BACKEND_HIP,
}
_MOST_CPU_THREADS = 1024
_REPORTS_AT_ONCE = 64
_CLEAN_REPORT = bytes(REPORT_BYTES)
_NUMBERS = (int, float)


class TensorList:
    """An array of `raddle_tensor`. It must be held until the run has been enqueued."""

    def __init__(self, views: Sequence[Any]) -> None:
        self._views = views
        packed = b"".join(view.packed() for view in views)
        self.tensors = (_abi.Tensor * len(views)).from_buffer_copy(packed)

    def packed(self) -> int:
        return ctypes.addressof(self.tensors)

    def holes(self, offset: int) -> list[tuple[int, Any]]:
        """Where each view's address lies, if the array is at `offset`."""
        size = ctypes.sizeof(_abi.Tensor)
        return [(offset + size * at, view) for at, view in enumerate(self._views)]


class Operation:
    """One kind of plan: its functions' names and its structs."""

    def __init__(
        self,
        name: str,
        desc: type[_abi.Growing],
        info: type[_abi.Growing],
        args: type[_abi.Growing],
    ) -> None:
        self.name, self.desc, self.info = name, desc, info
        self.get_choice, self.run = f"{name}_get_choice", f"{name}_run"
        names = [field[0] for field in args._fields_]
        cut = names.index("workspace")
        self._head = functools.partial(_abi.packer(args, slice(cut)).pack, ctypes.sizeof(args))
        self._tail = _abi.packer(args, slice(cut, None)).pack
        self._tail_fields = len(names) - cut
        self.offsets = {name: getattr(args, name).offset for name in names[1:cut]}
        self.words = {name: getattr(args, name).offset // WORD_BYTES for name in names[cut:]}
        """Where each field from the workspace on lies in a frame."""

    def head(self, fields: Fields) -> bytes:
        """A run's arguments up to the workspace."""
        return self._head(
            *[
                b"" if field is None else field if type(field) in _NUMBERS else field.packed()
                for field in fields
            ]
        )

    def tail(self, workspace: int = 0, size: int = 0, report: int = 0, tag: int = 0) -> bytes:
        """The rest of them."""
        return self._tail(*(workspace, size, report, tag, 0)[: self._tail_fields])


class Plan:
    def __init__(self, context: "Context", operation: Operation, desc: Desc, *stream: int) -> None:
        name, info = operation.name, operation.info()
        self.operation, self.info = operation, info
        described = ctypes.byref(operation.desc(*desc))
        self.handle = produce(f"{name}_create", context.handle, described, *stream)
        release_with(self, f"{name}_destroy", self.handle)
        call(f"{name}_get_info", self.handle, ctypes.byref(info))
        self.may_need_workspace: bool = info.workspace_bytes > 0

    def choose(self, args: bytes) -> _abi.Choice:
        choice = _abi.Choice()
        call(self.operation.get_choice, self.handle, args, ctypes.byref(choice))
        return choice


def _cpu_threads() -> int:
    """0, which is also what an absent or empty variable means, is one for each processor."""
    text = os.environ.get("RADDLE_CPU_THREADS") or "0"
    if not re.fullmatch("[0-9]{1,9}", text) or int(text) > _MOST_CPU_THREADS:
        rule = f"a whole number from 1 to {_MOST_CPU_THREADS}, or 0 for one for each processor"
        raise Error(f"RADDLE_CPU_THREADS is {text!r}, but must be {rule}")
    return int(text)


def _cpu_tier() -> int:
    name = os.environ.get("RADDLE_CPU_TIER")
    return listed("RADDLE_CPU_TIER", name, _abi.TIER_CPU) if name else 0


class Context:
    def __init__(self, place: Place) -> None:
        device_type, ordinal = self.place = place
        if device_type not in _BACKENDS:
            raise Error(
                f"an array has DLPack's device type {device_type}, which no back end takes",
                Status.UNSUPPORTED_DEVICE,
            )
        desc, info = _abi.ContextDesc(_BACKENDS[device_type], ordinal), _abi.DeviceInfo()
        if place == HOST:
            desc.cpu_threads, desc.tier = _cpu_threads(), _cpu_tier()
        self.handle = produce("context_create", ctypes.byref(desc))
        release_with(self, "context_destroy", self.handle)
        call("context_get_info", self.handle, ctypes.byref(info))
        self.memory_bytes: int = info.memory_bytes
        self.processors: int = info.processors
        self.model: str = info.name.decode()
        self.is_gpu = place != HOST
        self.name = f"GPU {ordinal}" if self.is_gpu else "the CPU"
        self._plans: dict[tuple[Operation, Desc], Plan] = {}
        self._clean_reports: list[int] = []

    def plan(self, operation: Operation, desc: Desc) -> Plan:
        key = operation, desc
        return self._plans.get(key) or self._plans.setdefault(key, Plan(self, operation, desc))

    def wait(self, stream: int) -> None:
        if self.is_gpu:
            call("stream_synchronize", self.handle, stream)

    def allocate_reports(self, count: int) -> int:
        """Clean reports in pinned memory, where reading one after a wait needs no copy."""
        address = produce("memory_alloc", self.handle, _abi.MEMORY_PINNED, count * REPORT_BYTES)
        ctypes.memset(address, 0, count * REPORT_BYTES)
        return address

    def borrow_report(self) -> int:
        """A clean report for one checked call alone."""
        try:
            return self._clean_reports.pop()
        except IndexError:
            first = self.allocate_reports(_REPORTS_AT_ONCE)
            self._clean_reports += [first + i * REPORT_BYTES for i in range(1, _REPORTS_AT_ONCE)]
            return first

    def return_report(self, report: int) -> None:
        """Takes back a report that is clean, and that no enqueued or captured run names."""
        self._clean_reports.append(report)

    def settle_report(self, report: int, stream: int) -> None:
        """Waits for the run that was lent `report`, takes it back, and raises any bad data."""
        self.wait(stream)
        if ctypes.string_at(report, REPORT_BYTES) == _CLEAN_REPORT:
            self.return_report(report)
            return
        try:
            call("report_check", self.handle, report, stream, None)
        finally:
            ctypes.memset(report, 0, REPORT_BYTES)
            self.return_report(report)


_contexts: dict[Place, Context] = {}


def context_at(place: Place) -> Context:
    return _contexts.get(place) or _contexts.setdefault(place, Context(place))
