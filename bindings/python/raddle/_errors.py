"""The one exception, and its statuses."""

import enum


class Status(enum.IntEnum):
    """The header's `RADDLE_ERROR_*`."""

    INVALID_ARGUMENT = 1
    UNSUPPORTED = 2
    UNSUPPORTED_DEVICE = 3
    UNAVAILABLE = 4
    OUT_OF_MEMORY = 5
    WORKSPACE_TOO_SMALL = 6
    BAD_DATA = 7
    DRIVER = 8
    INTERNAL = 9
    BUSY = 10
    BAD_SOURCE = 11
    CANCELLED = 12


class Error(Exception):
    """A refused call, or bad data. `status` is a `Status`, or the number of a newer one."""

    __module__ = "raddle"

    def __init__(self, message: str, status: int = Status.INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.status: int = next((known for known in Status if known == status), status)


def first_line(error: BaseException) -> str:
    """Another library's reason, cut to fit in a one-line message."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
