"""Repeating a call whose arguments differ from an earlier one's only in their addresses.

The first two calls with each signature go through every check in Python. The second is recorded,
which costs more than a call, so a signature that never returns does not pay for it. Later ones
allocate, put the addresses into the recorded struct, and run, which is where the library makes all
its own checks. A replay never changes, so threads share it without a lock.
"""

import enum
import functools
import inspect
import operator
import struct
from collections.abc import Callable, Hashable, Sequence
from typing import Any, ParamSpec, TypeVar, cast

from ._arenas import Arenas
from ._arrays import Direct, View
from ._call import Recording
from ._errors import Error, Status
from ._signatures import SIGNERS, learn
from ._values import stream_handle

P = ParamSpec("P")
R = TypeVar("R")

MOST_REPLAYS = 4096
"""In one table, which then starts again. Each takes about 4 kB."""


class _Mark(enum.Enum):
    """What a table holds for a signature that has no replay."""

    SEEN_ONCE = enum.auto()
    NOT_REPEATABLE = enum.auto()


Table = dict[Hashable, "Replay | _Mark"]
_SEEN_ONCE = _Mark.SEEN_ONCE


class _NotRepeatable(Exception):
    """The call copied an argument, read one's contents, or made a result from another."""


class Replay:
    """A recorded call. `names` and `values` are its arguments, and `addresses` the arrays' own.

    A run's arrays are numbered: the arguments, then the new results, and then any scratch.
    """

    __slots__ = (
        "arenas",
        "constants",
        "framework",
        "launch",
        "makers",
        "ordinal",
        "pack",
        "pick",
        "report",
        "returned",
        "workspace",
        "workspace_bytes",
        "written",
    )

    def __init__(
        self,
        recording: Recording,
        names: Sequence[str],
        values: Sequence[Any],
        addresses: Sequence[int | None],
        result: object,
    ) -> None:
        launch, workspace = recording.launch, recording.workspace
        context = launch.context
        if not isinstance(framework := recording.framework, Direct) or launch.must_wait:
            raise _NotRepeatable
        self.framework, self.launch = framework, launch
        self.ordinal = context.place[1] if context.is_gpu else None

        given = {names[at]: at for at, address in enumerate(addresses) if address is not None}
        if given.keys() != recording.arguments.keys():
            raise _NotRepeatable
        numbers: dict[View, int] = {}
        self.written: list[tuple[Direct, str, int]] = []
        for name, (view, reader, written) in recording.arguments.items():
            at = numbers[view] = given[name]
            # Whether a host array is pinned is no part of its signature.
            if view.owner is not values[at] or view.place != context.place:
                raise _NotRepeatable
            if written:
                self.written.append((cast(Direct, reader), name, at))

        self.makers, arrays = [], list(values)
        for view, shape, dtype in recording.allocations:
            numbers[view] = len(arrays)
            arrays.append(view.owner)
            self.makers.append(framework.maker(recording.like, shape, dtype))
        self.returned = _finder(result, arrays, given.get("out"))

        self.arenas = workspace if isinstance(workspace, Arenas) else None
        self.workspace = numbers[workspace] if isinstance(workspace, View) else None
        self.workspace_bytes = recording.workspace_bytes
        self.report = names.index("report") if "report" in names else None
        holes = launch.plan.operation.holes(recording.fields)
        self._cut(recording.head, [(at, numbers[view]) for at, view in holes], len(arrays))

    def _cut(self, head: bytes, holes: list[tuple[int, int]], arrays: int) -> None:
        """Cuts the packed arguments around each hole, which is an offset and an array's number."""
        self.constants, order, layout, start = [], [], "=", 0
        for offset, number in holes:
            order += arrays + len(self.constants), number
            self.constants.append(head[start:offset])
            layout, start = f"{layout}{offset - start}sQ", offset + 8
        self.pick = operator.itemgetter(*order, arrays + len(self.constants))
        self.constants.append(head[start:])
        self.pack = _packer(f"{layout}{len(head) - start}s")

    def run(self, values: list[Any], addresses: list[Any], stream: Any) -> Any:
        """The call's result, or None if it has enqueued nothing and needs the general path."""
        framework, ordinal = self.framework, self.ordinal
        current = 0 if ordinal is None else framework.current_stream(ordinal)
        if stream is None or (stream := stream_handle(stream)) == current:
            return self._run_on(current, values, addresses)
        if ordinal is None:
            return None
        if not self.makers and self.arenas is None:
            return self._run_on(stream, values, addresses)
        with framework.on_stream(ordinal, stream):
            return self._run_on(stream, values, addresses)

    def _run_on(self, stream: int, values: list[Any], addresses: list[Any]) -> Any:
        try:
            made = [make() for make in self.makers]
        except (MemoryError, RuntimeError):
            return None
        for reader, name, at in self.written:
            reader.prepare_to_write(name, values[at])
        parts = [*addresses, *map(self.framework.address, made), *self.constants]
        head = self.pack(*self.pick(parts))
        report = None if self.report is None else values[self.report]

        arena, workspace = None, 0 if self.workspace is None else parts[self.workspace]
        if self.arenas is not None:
            arena, idle = self.arenas.borrow(self.framework, stream)
            if arena is None:
                return None
            workspace = arena.data
        try:
            self.launch.run(head, workspace, self.workspace_bytes, report, stream)
        except Error as refusal:
            # Addresses that are aligned otherwise may choose another kernel, which needs more.
            if refusal.status == Status.WORKSPACE_TOO_SMALL:
                return None
            raise
        finally:
            if arena is not None:
                idle.append(arena)
        return self.returned(values + made)


@functools.cache
def _packer(layout: str) -> Callable[..., bytes]:
    return struct.Struct(layout).pack


def _finder(result: object, arrays: list[Any], out: int | None) -> Callable[[list[Any]], Any]:
    """Picks a call's result, which is one array or several, from a run's arrays."""
    numbers = {id(array): at for at, array in enumerate(arrays)}
    if out is not None:
        numbers[id(arrays[out])] = out
    try:
        parts = result if isinstance(result, tuple) else [result]
        return operator.itemgetter(*[numbers[id(part)] for part in parts])
    except KeyError:
        raise _NotRepeatable from None


def replayed(function: Callable[P, R]) -> Callable[P, R]:
    """Replays the calls of an operation, which must hand its `stream` to one `Call`.

    A method's replays are in its object's `_replays`, so that they keep nothing alive after it.
    """
    general = cast(Callable[..., R], function)
    positional = list(inspect.signature(function).parameters)
    is_method = positional[0] == "self"
    shared: Table = {}

    @functools.wraps(function)
    def call(*args: Any, stream: Any = None, **options: Any) -> Any:
        table = args[0]._replays if is_method else shared
        values = [*args[is_method:], *options.values()]
        signatures: list[Hashable] = [*options]
        addresses = []
        try:
            for value in values:
                signature, address = (SIGNERS.get(type(value)) or learn(value))(value)
                signatures.append(signature)
                addresses.append(address)
            known = table.get(key := tuple(signatures))
        except Exception:
            # An argument has no signature. If it is wrong too, the general path says how.
            known = _Mark.NOT_REPEATABLE

        if type(known) is Replay:
            if (result := known.run(values, addresses, stream)) is not None:
                return result
        elif known is None:
            if len(table) >= MOST_REPLAYS:
                table.clear()
            table[key] = _SEEN_ONCE
        elif known is _SEEN_ONCE:
            result = general(*args, stream=(recording := Recording(stream)), **options)
            names = [*positional[is_method : len(args)], *options]
            try:
                table[key] = Replay(recording, names, values, addresses, result)
            except _NotRepeatable:
                table[key] = _Mark.NOT_REPEATABLE
            return result
        return general(*args, stream=stream, **options)

    return cast(Callable[P, R], call)
