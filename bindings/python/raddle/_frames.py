"""A run's arguments in memory that the library can read."""

import ctypes
from collections.abc import Sequence

from . import _abi

WORD_BYTES = 8
_NO_ERROR = bytes(ctypes.sizeof(_abi.Error))


class Frame:
    """The packed struct, any lists that it points to, and room for an error. It serves one run at
    a time. Each of `links` is the offset of a pointer, and that of what it points to."""

    __slots__ = ("_links", "_memory", "args", "error", "reals", "words")

    def __init__(self, packed: bytes, links: Sequence[tuple[int, int]] = ()) -> None:
        self._memory, self._links = bytearray(packed + _NO_ERROR), links
        whole = memoryview(self._memory)
        self.words, self.reals = whole.cast("q"), whole.cast("d")
        self.args = ctypes.addressof(ctypes.c_char.from_buffer(whole))
        self.error = self.args + len(packed)
        for pointer, target in links:
            self.words[pointer // WORD_BYTES] = self.args + target

    def packed(self) -> bytes:
        return bytes(self._memory[: self.error - self.args])

    def copy(self) -> "Frame":
        return Frame(self.packed(), self._links)

    def message(self) -> str:
        message: bytes = _abi.Error.from_address(self.error).message
        return message.decode(errors="replace")
