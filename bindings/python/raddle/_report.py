"""Reports of bad data, for calls that do not wait."""

import ctypes
import dataclasses
from typing import Any

from . import _abi
from ._arrays import leader
from ._context import context_at
from ._library import call, release_with
from ._numbers import enrol
from ._values import stream_handle

_REASONS = {code: name for name, code in _abi.REASON.items()}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Findings:
    """What a report holds. `row` and `reason` are the lowest bad row's, or None."""

    bad_rows: int
    replaced_rows: int
    row: int | None
    reason: str | None
    tag: int = 0
    """That of the call which found `row`."""


class Report:
    """Collects the bad rows and sequences of every call that is given it as `report=`.

    It serves the device of the array `like`, and a `stream` left out is that array's framework's
    current one. It must outlive the runs and the captured graphs that use it.
    """

    def __init__(self, like: Any) -> None:
        _, self._framework, place = leader((like,))
        self._context = context_at(place)
        self._address = self._context.allocate_reports(1)
        self._number = enrol(self)
        release_with(self, "memory_free", self._context.handle, self._address, None)

    def check(self, *, stream: Any = None) -> Findings:
        """Waits for the stream, and raises `Error` if any row was bad. The report is unchanged."""
        return self._read("report_check", self._stream(stream))

    def poll(self) -> Findings:
        """What the runs have found so far. It never waits, and bad rows raise nothing."""
        return self._read("report_poll")

    def reset(self, *, stream: Any = None) -> None:
        """Enqueues cleaning the report. It can be captured in a graph."""
        call("report_reset", self._context.handle, self._address, self._stream(stream))

    def __reduce__(self) -> str:
        raise TypeError("a Report owns native memory, so cannot be copied or pickled")

    def _stream(self, stream: Any) -> int:
        if stream is not None:
            return stream_handle(stream)
        return self._framework.current_stream(self._context.place[1]) if self._context.is_gpu else 0

    def _read(self, function: str, *stream: int) -> Findings:
        info = _abi.ReportInfo()
        call(function, self._context.handle, self._address, *stream, ctypes.byref(info))
        return Findings(
            bad_rows=info.bad_rows,
            replaced_rows=info.replaced_rows,
            row=info.row if info.reason else None,
            reason=_REASONS.get(info.reason, "unknown") if info.reason else None,
            tag=info.tag,
        )
