"""Functions whose source is written for one form of call, as `dataclasses` writes its methods.

Straight lines cost less than loops over the arguments. The source holds only the package's
own words and numbers: whatever came from a caller is reached through a name.
"""

import functools
from collections.abc import Callable
from typing import Any

_MOST_SOURCES = 1024


class Source:
    """A function's body, and the objects that it names."""

    def __init__(self, parameters: str) -> None:
        self._parameters = parameters
        self._lines: list[str] = []
        self._objects: list[object] = []

    def name(self, value: object) -> str:
        """What the body calls `value`."""
        self._objects.append(value)
        return f"object{len(self._objects) - 1}"

    def add(self, line: str) -> None:
        self._lines.append(line)

    def unpack(self, prefix: str, count: int, sequence: str) -> list[str]:
        """Gives a name to each entry of `sequence`."""
        names = [f"{prefix}{number}" for number in range(count)]
        self.add(f"[{', '.join(names)}] = {sequence}")
        return names

    def function(self) -> Callable[..., Any]:
        names = ", ".join(f"object{number}" for number in range(len(self._objects)))
        body = "".join(f"  {line}\n" for line in self._lines)
        text = f"def bind({names}):\n def function({self._parameters}):\n{body} return function"
        return _binder(text)(*self._objects)


@functools.lru_cache(_MOST_SOURCES)
def _binder(text: str) -> Callable[..., Callable[..., Any]]:
    """Calls that differ only in their shapes share a text, so few are ever compiled."""
    scope: dict[str, Callable[..., Callable[..., Any]]] = {}
    exec(compile(text, "<raddle>", "exec"), {}, scope)
    return scope["bind"]
