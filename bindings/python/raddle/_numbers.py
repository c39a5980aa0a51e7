"""Numbers for the library's objects, since a PyTorch operator takes no object of ours."""

import itertools
import weakref
from typing import Any

from ._errors import Error

_counter = itertools.count(1)
_living: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def enrol(owner: object) -> int:
    """A number that is never 0, and never given again."""
    _living[number := next(_counter)] = owner
    return number


def find(number: int, kind: type) -> Any:
    """The object of a number, or None for 0."""
    if number and not isinstance(_living.get(number), kind):
        raise Error(f"the {kind.__name__} that this operator was given no longer exists")
    return _living.get(number)
