"""The steps that every operation shares, from a caller's arrays to an enqueued run."""

import math
from typing import Any

from . import _abi
from ._arrays import PROTOCOL, View, framework_of, leader
from ._context import HOST, Context, Plan, context_at
from ._errors import Error, Status, first_line
from ._explain import Probe
from ._library import call
from ._report import Report
from ._values import DTYPE_NAMES, dtype_bytes, stream_handle


class Call:
    """One call's device and stream. Inside `with`, new memory belongs to that stream."""

    __slots__ = ("context", "framework", "like", "must_wait", "scope", "stream")

    def __init__(self, stream: Any, *arrays: Any) -> None:
        self.like, self.framework, place = leader(arrays)
        self.context = context_at(place)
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
        return view

    def allocate(self, name: str, shape: tuple[int, ...], dtype: int) -> tuple[Any, View]:
        """A result of the caller's kind, and its view."""
        size, memory = math.prod(shape) * dtype_bytes(dtype), self.context.memory_bytes
        if size > memory:
            raise _too_large(name, shape, dtype, f"the device has {memory / 2**30:.1f} GiB")
        try:
            return self.framework.allocate(self.like, shape, dtype, self.context, self.stream)
        except (MemoryError, RuntimeError) as why:
            _raise_if_exhausted(why, name, shape, dtype)
            raise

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
        fields: tuple[object, ...],
        workspace: Any,
        report: Report | None = None,
        check: bool = False,
        may_fail: bool = False,
    ) -> None:
        """Enqueues a run whose arguments start with `fields`, and waits if it is checked.

        `may_fail` says whether any data could be an error for this run.
        """
        context, stream, operation = self.context, self.stream, plan.operation
        data, size, given = 0, 0, self.report_address(report)
        if isinstance(workspace, Probe):
            workspace.ask(plan, operation.pack(fields, report=given), stream)
            return
        if isinstance(workspace, View):
            data, size = workspace.data, workspace.shape[0]
        elif workspace is not None:
            if framework_of(workspace).place(workspace) != context.place:
                raise Error("workspace must be on the device of this call")
            scratch = self.view("workspace", workspace, (1,), "a vector", written=True)
            data, size = scratch.data, _dense_bytes(scratch)
        elif plan.may_need_workspace and (
            size := plan.choose(operation.pack(fields)).workspace_bytes
        ):
            scratch = self.scratch(size)
            data = scratch.data

        lent = context.borrow_report() if check and may_fail and not given else 0
        args = operation.pack(fields, data, size, given or lent)
        try:
            call(operation.run, plan.handle, args, stream)
        except Error as refusal:
            # After a driver's failure, part of the run may still be enqueued.
            if lent and refusal.status != Status.DRIVER:
                context.return_report(lent)
            raise

        if lent:
            context.settle_report(lent, stream)
        elif check and report is not None:
            report.check(stream=stream)
        elif check or self.must_wait:
            context.wait(stream)

    def enqueue(
        self, plan: Plan, fields: tuple[object, ...], workspace: Any, report: Report | None
    ) -> None:
        """Runs without waiting. The CPU needs no wait, so raises what no `report` collects."""
        check = report is None and not self.context.is_gpu
        self.run(plan, fields, workspace, report, check, may_fail=True)

    def scratch(self, size: int) -> View:
        """Bytes that belong to this call's stream, which `run` takes as a workspace."""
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
