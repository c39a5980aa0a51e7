"""The steps that every operation shares, from a caller's arrays to an enqueued run."""

import math
from typing import Any

from . import _abi
from ._arenas import Arenas
from ._arrays import PROTOCOL, Framework, View, framework_of, leader
from ._context import HOST, Context, Fields, Plan, context_at
from ._errors import Error, Status, first_line
from ._explain import Probe
from ._frames import Frame
from ._launch import Launch
from ._report import Report
from ._values import DTYPE_NAMES, UINT32_MAX, dtype_bytes, stream_handle, whole


class Recording:
    """Given as a call's stream, in place of `stream`, it notes what the call does."""

    framework: Framework
    like: Any
    launch: Launch
    fields: Fields
    packed: bytes
    workspace: Arenas | View | None
    scratch: View | None = None
    """The workspace, if the call allocated it for itself."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream
        self.arguments: dict[str, tuple[View, Framework, bool]] = {}
        """By name: each view, what made it, and whether it is written."""
        self.allocations: list[tuple[View, tuple[int, ...], int]] = []
        """Each new array's view, shape and type."""


class Call:
    """One call's device and stream. Inside `with`, new memory belongs to that stream."""

    __slots__ = ("context", "framework", "like", "must_wait", "recording", "scope", "stream")

    def __init__(self, stream: Any, *arrays: Any) -> None:
        self.like, self.framework, place = leader(arrays)
        self.context = context_at(place)
        self.recording = stream if isinstance(stream, Recording) else None
        if self.recording:
            self.recording.framework, self.recording.like = self.framework, self.like
            stream = self.recording.stream
        self.must_wait = not self.framework.follows_streams
        current = 0 if place == HOST else self.framework.current_stream(place[1])
        self.stream = current if stream is None else stream_handle(stream)
        self.scope = None
        if self.stream != current:
            if place == HOST:
                raise Error("stream is given, but no array is on a GPU")
            self.scope = self.framework.on_stream(place[1], self.stream)

    def __enter__(self) -> "Call":
        if self.scope is not None:
            self.scope.__enter__()
        return self

    def __exit__(self, *failure: Any) -> None:
        if self.scope is not None:
            self.scope.__exit__(*failure)

    def view(
        self, name: str, array: Any, ranks: tuple[int, ...], axes: str, written: bool = False
    ) -> View:
        """Describes an argument. The view must be held until the run has been enqueued."""
        framework = framework_of(array)
        if written and not framework.mutable:
            raise Error(f"{name} is immutable: leave it out, and take the result")
        if framework is not self.framework and framework.place(array) != HOST:
            # The protocol orders the launch stream after another framework's own.
            self.must_wait |= not framework.follows_streams
            framework = PROTOCOL
        view = framework.view(name, array, self.context, self.stream, written)
        if len(view.shape) not in ranks:
            raise Error(f"{name} has shape {tuple(view.shape)}, but must be {axes}")
        if self.recording:
            self.recording.arguments[name] = view, framework, written
        return view

    def allocate(self, name: str, shape: tuple[int, ...], dtype: int) -> tuple[Any, View]:
        """A result of the caller's kind, and its view."""
        size, memory = math.prod(shape) * dtype_bytes(dtype), self.context.memory_bytes
        if size > memory:
            raise _too_large(name, shape, dtype, f"the device has {memory / 2**30:.1f} GiB")
        try:
            array, view = self.framework.allocate(
                self.like, shape, dtype, self.context, self.stream
            )
        except (MemoryError, RuntimeError) as why:
            _raise_if_exhausted(why, name, shape, dtype)
            raise
        if self.recording:
            self.recording.allocations.append((view, shape, dtype))
        return array, view

    def expect_context(self, context: Context, what: str) -> None:
        """Refuses one of the library's own objects that lives on another device."""
        if context is not self.context:
            raise Error(f"x is on {self.context.name}, but {what} on {context.name}")

    def report_address(self, report: Report | None) -> int:
        if report is None:
            return 0
        if not isinstance(report, Report) or report._context is not self.context:
            raise Error("report must be a Report for the device of this call")
        return report._address

    def run(
        self,
        plan: Plan,
        fields: Fields,
        workspace: Any,
        report: Report | None = None,
        check: bool = False,
        may_fail: bool = False,
        tag: int = 0,
    ) -> None:
        """Enqueues a run whose arguments start with `fields`, and waits if it is checked.

        `may_fail` says whether any data could be an error for this run.
        """
        operation, stream, given = plan.operation, self.stream, self.report_address(report)
        head, tag = operation.head(fields), whole("tag", tag, 0, UINT32_MAX)
        if isinstance(workspace, Probe):
            workspace.ask(plan, head + operation.tail(report=given), stream)
            return
        launch = Launch(self.context, plan, bool(check), may_fail, self.must_wait)
        scratch, size = None, 0
        idle: list[View] = []
        if isinstance(workspace, Arenas):
            (scratch, idle), size = workspace.borrow(self.framework, stream), workspace.size
            scratch = scratch or self._scratch(size)
        elif workspace is not None:
            if framework_of(workspace).place(workspace) != self.context.place:
                raise Error("workspace must be on the device of this call")
            workspace = scratch = self.view("workspace", workspace, (1,), "a vector", written=True)
            size = _dense_bytes(scratch)
        elif plan.may_need_workspace and (
            size := plan.choose(head + operation.tail()).workspace_bytes
        ):
            workspace = scratch = self._scratch(size)
            if self.recording:
                self.recording.scratch = scratch

        packed = head + operation.tail(scratch.data if scratch else 0, size, tag=tag)
        if recording := self.recording:
            recording.launch, recording.fields, recording.packed = launch, fields, packed
            recording.workspace = workspace
        try:
            launch.run(Frame(packed), report, stream)
        finally:
            if scratch:
                idle.append(scratch)

    def enqueue(
        self, plan: Plan, fields: Fields, workspace: Any, report: Report | None, tag: int
    ) -> None:
        """Runs without waiting. The CPU needs no wait, so raises what no `report` collects."""
        check = report is None and not self.context.is_gpu
        self.run(plan, fields, workspace, report, check, may_fail=True, tag=tag)

    def _scratch(self, size: int) -> View:
        """Bytes that belong to this call's stream."""
        try:
            return self.framework.scratch(self.like, size, self.context, self.stream)
        except (MemoryError, RuntimeError) as why:
            _raise_if_exhausted(why, "workspace", (size,), _abi.DTYPE["uint8"])
            raise


def _dense_bytes(vector: View) -> int:
    (length,), (stride,) = vector.shape, vector.strides
    if length > 1 and stride != 1:
        raise Error(f"workspace has a stride of {stride} elements, but must be dense")
    return length * dtype_bytes(vector.dtype)


def _too_large(name: str, shape: tuple[int, ...], dtype: int, why: str) -> Error:
    size = math.prod(shape) * dtype_bytes(dtype)
    return Error(
        f"{name} is {DTYPE_NAMES[dtype]} of shape {shape}, "
        f"so takes {size} bytes ({size / 2**30:.1f} GiB): {why}",
        Status.OUT_OF_MEMORY,
    )


def _raise_if_exhausted(why: Exception, name: str, shape: tuple[int, ...], dtype: int) -> None:
    """PyTorch on the CPU and JAX tell a lack of memory from other failures only in words."""
    words = str(why).lower()
    if isinstance(why, MemoryError) or "out of memory" in words or "allocate memory" in words:
        raise _too_large(name, shape, dtype, first_line(why)) from why
