"""Contexts and their plans, which last as long as the process: a captured graph may need any.

The caches take no lock, so a forked child cannot inherit a held one. Two threads that miss at once
both create, and the loser's is destroyed before it has run.
"""

import ctypes
import functools

from . import _abi
from ._errors import Error, Status
from ._library import call, produce, release_with

Place = tuple[int, int]
"""DLPack's device type, and an ordinal."""

Desc = tuple[int | bytes, ...]
"""A description's fields after `struct_size`."""

HOST: Place = (_abi.DEVICE_CPU, 0)
REPORT_BYTES = ctypes.sizeof(_abi.Report)

_BACKENDS = {
    _abi.DEVICE_CPU: _abi.BACKEND_CPU,
    _abi.DEVICE_CUDA: _abi.BACKEND_CUDA,
    _abi.DEVICE_ROCM: _abi.BACKEND_HIP,
}
_REPORTS_AT_ONCE = 64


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
        self._pack = functools.partial(_abi.packer(args).pack, ctypes.sizeof(args))
        names = [field[0] for field in args._fields_]
        self._lent_fields = len(names) - names.index("workspace")

    def pack(
        self, fields: tuple[object, ...], workspace: int = 0, size: int = 0, report: int = 0
    ) -> bytes:
        """A run's arguments. `fields` are those between `struct_size` and the workspace."""
        return self._pack(*fields, *(workspace, size, report, 0, 0)[: self._lent_fields])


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


class Context:
    def __init__(self, place: Place) -> None:
        device_type, ordinal = self.place = place
        if device_type not in _BACKENDS:
            raise Error(
                f"an array has DLPack's device type {device_type}, which no back end takes",
                Status.UNSUPPORTED_DEVICE,
            )
        desc, info = _abi.ContextDesc(_BACKENDS[device_type], ordinal), _abi.DeviceInfo()
        self.handle = produce("context_create", ctypes.byref(desc))
        release_with(self, "context_destroy", self.handle)
        call("context_get_info", self.handle, ctypes.byref(info))
        self.memory_bytes: int = info.memory_bytes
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
        if ctypes.string_at(report, REPORT_BYTES).count(0) == REPORT_BYTES:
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
