"""The arenas of a chain's runs."""

import threading

from ._arrays import Framework, View

_PER_THREAD_STREAM = 2


class Arenas:
    """One for each stream, and another for each further thread that is inside a call at once.

    An arena is idle as soon as a run has been enqueued, since its stream orders the next one.
    """

    def __init__(self, size: int, is_gpu: bool) -> None:
        self.size, self._is_gpu = size, is_gpu
        self._idle: dict[tuple[int, int], list[View]] = {}

    def borrow(self, framework: Framework, stream: int) -> tuple[View | None, list[View]]:
        """An idle arena if there is one, and the list for it, or for a new one, after the run."""
        # A graph may be replayed on any stream, beside others that were captured on this one.
        if self._is_gpu and framework.allocates_for_graph():
            return None, []
        thread = threading.get_ident() if stream == _PER_THREAD_STREAM else 0
        idle = self._idle.setdefault((stream, thread), [])
        try:
            return idle.pop(), idle
        except IndexError:
            return None, idle
