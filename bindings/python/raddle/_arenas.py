"""The arenas of a chain's runs."""

import threading

from ._arrays import View
from ._call import Call

_PER_THREAD_STREAM = 2


class Arenas:
    """One for each stream, and another for each further thread that is inside a call at once.

    An arena is idle as soon as a run has been enqueued, since its stream orders the next one.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._idle: dict[tuple[int, int], list[View]] = {}

    def borrow(self, call: Call) -> tuple[View, list[View]]:
        """An arena for one run, and the list to put it in afterwards."""
        # A graph may be replayed on any stream, beside others that were captured on this one.
        if call.context.is_gpu and call.framework.allocates_for_graph():
            return call.scratch(self._size), []
        thread = threading.get_ident() if call.stream == _PER_THREAD_STREAM else 0
        idle = self._idle.setdefault((call.stream, thread), [])
        try:
            return idle.pop(), idle
        except IndexError:
            return call.scratch(self._size), idle
