"""What a call needs from a kind of array."""

import abc
import contextlib
import functools
import importlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .. import _abi
from .._context import Context, Place
from .._errors import Error, Status
from .._generated import Source

Scope = contextlib.AbstractContextManager[object]


class View:
    """A `raddle_tensor`, with whatever keeps its memory alive."""

    __slots__ = ("data", "dtype", "owner", "place", "shape", "strides")

    def __init__(
        self,
        owner: object,
        data: int,
        place: Place,
        dtype: int,
        shape: Sequence[int],
        strides: Sequence[int],
    ) -> None:
        self.owner = owner
        self.data = data
        self.place = place
        self.dtype = dtype
        self.shape = shape
        self.strides = strides

    def packed(self) -> bytes:
        """The struct's bytes. The rank has been checked."""
        rank = len(self.shape)
        device_type, ordinal = self.place
        return _abi.PACK_TENSOR[rank](
            self.data, device_type, ordinal, self.dtype, rank, *self.shape, *self.strides
        )

    def holes(self, offset: int) -> list[tuple[int, "View"]]:
        """Where the address lies, if the struct is packed at `offset`."""
        return [(offset, self)]


class Framework(abc.ABC):
    """One library's arrays. It is made when the first of them is seen, so after its import."""

    follows_streams = True
    """Whether it has a current stream, on which it orders the use and the reuse of its memory."""
    mutable = True

    @abc.abstractmethod
    def place(self, array: Any) -> Place:
        """The GPU that holds `array`, or `HOST`, pinned or not."""

    @abc.abstractmethod
    def view(self, name: str, array: Any, context: Context, stream: int, written: bool) -> View:
        """Describes `array` for a run on `stream`."""

    @abc.abstractmethod
    def empty(self, like: Any, shape: tuple[int, ...], dtype: int) -> Any:
        """A new array on the device of `like`."""

    def allocate(
        self, like: Any, shape: tuple[int, ...], dtype: int, context: Context, stream: int
    ) -> tuple[Any, View]:
        """A new array that no one else holds, and the view through which a run fills it."""
        array = self.empty(like, shape, dtype)
        return array, self.view("a result", array, context, stream, False)

    def scratch(self, like: Any, size: int, context: Context, stream: int) -> View:
        return self.allocate(like, (size,), _abi.DTYPE["uint8"], context, stream)[1]

    def current_stream(self, ordinal: int) -> int:
        return 0

    def allocates_for_graph(self) -> bool:
        """Whether a graph is being captured, which keeps new memory for its own replays."""
        return False

    def on_stream(self, ordinal: int, stream: int) -> Scope:
        """Makes `stream` current, so that new memory belongs to it."""
        return contextlib.nullcontext()


class Traits(NamedTuple):
    """Python expressions for all that `place` and `view` read of an array, but for its `shape`."""

    kind: str
    """Its device, its type and whatever else matters, with commas between."""
    address: str
    strides: str
    unit: str | None = None
    """An element's size, if the strides are in bytes."""


class Direct(Framework):
    """One whose arrays are read through their attributes, so that a call can be replayed."""

    types: tuple[type, ...]
    """Those that have `traits`. A subclass could mean anything by its attributes."""

    @abc.abstractmethod
    def traits(self, source: Source, array: str) -> Traits:
        """Of the array that `source` calls `array`."""

    def add_scratch(self, source: Source, name: str, like: Any, size: int) -> str:
        """Makes `source` allocate `size` bytes as `name`, and returns their address there."""
        source.add(f"{name} = {source.name(self.maker(like, (size,), _abi.DTYPE['uint8']))}()")
        return self.traits(source, name).address

    def stream_query(self, ordinal: int) -> Callable[[], int]:
        """The quickest way to the `current_stream`."""
        return functools.partial(self.current_stream, ordinal)

    @abc.abstractmethod
    def maker(self, like: Any, shape: tuple[int, ...], dtype: int) -> Callable[[], Any]:
        """Makes new arrays on the device of `like`, without holding it."""

    def empty(self, like: Any, shape: tuple[int, ...], dtype: int) -> Any:
        return self.maker(like, shape, dtype)()

    def prepare_to_write(self, name: str, array: Any) -> None:
        """The checks and the bookkeeping that each run needs for a caller's output."""


def require(module: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        message = f"{purpose} needs {module.partition('.')[0]}, which is not installed"
        raise Error(message, Status.UNAVAILABLE) from None
