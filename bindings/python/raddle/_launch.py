"""Enqueuing a run whose arguments are known, and waiting for it where the caller asks."""

from ._context import Context, Plan
from ._errors import Error, Status
from ._frames import Frame
from ._library import functions
from ._report import Report


class Launch:
    """A plan, and how its runs end. `may_fail` says whether any data could be an error."""

    __slots__ = ("check", "context", "function", "handle", "lends_report", "must_wait", "plan")

    def __init__(
        self, context: Context, plan: Plan, check: bool, may_fail: bool, must_wait: bool
    ) -> None:
        self.context, self.plan, self.handle = context, plan, plan.handle
        self.function = functions()[plan.operation.run]
        self.check, self.lends_report, self.must_wait = check, check and may_fail, must_wait

    def run(self, frame: Frame, report: Report | None, stream: int) -> None:
        """`frame` has all the arguments but the report."""
        lent = 0
        if report is not None:
            frame.words[self.plan.operation.words["report"]] = report._address
        elif self.lends_report:
            lent = frame.words[self.plan.operation.words["report"]] = self.context.borrow_report()
        if status := self.function(self.handle, frame.args, stream, frame.error):
            # After a driver's failure, part of the run may still be enqueued.
            if lent and status != Status.DRIVER:
                self.context.return_report(lent)
            raise Error(frame.message(), status)

        if lent:
            self.context.settle_report(lent, stream)
        elif self.check and report is not None:
            report.check(stream=stream)
        elif self.check or self.must_wait:
            self.context.wait(stream)
