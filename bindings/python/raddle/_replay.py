"""Repeating a call whose arguments differ from an earlier one's only in their addresses.

The first two calls with each signature go through every check in Python. The second is recorded,
which costs more than a call, so a signature that never returns does not pay for it. Later ones
allocate, put the addresses into the recorded struct, and run, which is where the library makes all
its own checks. A replay never changes, so threads share it without a lock.

An operation may name arguments that change from step to step of a loop. Their numbers are filled in
like addresses, so only the library checks them.
"""

import enum
import functools
import inspect
import operator
import struct
from collections.abc import Callable, Hashable, Sequence
from typing import Any, ParamSpec, TypeVar, cast

from . import _abi
from ._arenas import Arenas
from ._arrays import Direct, View
from ._call import Recording
from ._errors import Error, Status
from ._signatures import Form, Varying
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


_FIXED = Varying()
Hole = tuple[int, str, int]
"""An offset in the packed arguments, `struct`'s code for the 8 bytes there, and a part's number."""


class _NotRepeatable(Exception):
    """The call copied an argument, read one's contents, or made a result from another."""


class Replay:
    """A recorded call. `values` are its arguments, and `addresses` the arrays' own.

    A run's parts are numbered: the arguments' addresses, those of the new results and any scratch,
    and then the numbers that vary.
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
        form: Form,
        values: Sequence[Any],
        addresses: Sequence[int | None],
        result: object,
    ) -> None:
        launch, workspace, names = recording.launch, recording.workspace, form.names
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
        operation = launch.plan.operation
        holes = [(at, "Q", numbers[view]) for at, view in operation.holes(recording.fields)]
        varying = [
            hole
            for at in form.varied
            for hole in _varying_holes(operation.offsets[names[at]], values[at])
        ]
        holes += [(at, code, part) for part, (at, code) in enumerate(varying, len(arrays))]
        self._cut(recording.head, sorted(holes), len(arrays) + len(varying))

    def _cut(self, head: bytes, holes: list[Hole], parts: int) -> None:
        """Cuts the packed arguments around each hole. What lies between becomes further parts."""
        self.constants: list[bytes] = []
        order, layout, start = [], "=", 0
        for offset, code, part in [*holes, (len(head), "", None)]:
            if offset > start:
                order.append(parts + len(self.constants))
                self.constants.append(head[start:offset])
                layout += f"{offset - start}s"
            order += [] if part is None else [part]
            layout, start = layout + code, offset + 8
        self.pick, self.pack = operator.itemgetter(*order), _packer(layout)

    def run(
        self, values: list[Any], addresses: list[Any], numbers: list[float], stream: Any
    ) -> Any:
        """The call's result. If it has enqueued nothing and needs the general path, it is None, or
        `SEEN_ONCE` where that call should be recorded in place of this one."""
        framework, ordinal = self.framework, self.ordinal
        current = 0 if ordinal is None else framework.current_stream(ordinal)
        if stream is None or (stream := stream_handle(stream)) == current:
            return self._run_on(current, values, addresses, numbers)
        if ordinal is None:
            return None
        if not self.makers and self.arenas is None:
            return self._run_on(stream, values, addresses, numbers)
        with framework.on_stream(ordinal, stream):
            return self._run_on(stream, values, addresses, numbers)

    def _run_on(
        self, stream: int, values: list[Any], addresses: list[Any], numbers: list[float]
    ) -> Any:
        try:
            made = [make() for make in self.makers]
        except (MemoryError, RuntimeError):
            return None
        for reader, name, at in self.written:
            reader.prepare_to_write(name, values[at])
        parts: list[Any] = [
            *addresses,
            *map(self.framework.address, made),
            *numbers,
            *self.constants,
        ]
        try:
            head = self.pack(*self.pick(parts))
        except struct.error:
            return None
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
            # Other lengths or alignments may choose another kernel or split, which needs more.
            if refusal.status == Status.WORKSPACE_TOO_SMALL:
                return _SEEN_ONCE
            # The general path has its own words for a bad number.
            if numbers and refusal.status == Status.INVALID_ARGUMENT:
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


def _varying_holes(offset: int, value: Any) -> list[tuple[int, str]]:
    """Where the numbers of an argument go, whose field is at `offset`."""
    if type(value) in (int, float):
        return [(offset, "q" if type(value) is int else "d")]
    axes = range(len(value.shape))
    strides = [offset + _abi.Tensor.strides.offset + 8 * axis for axis in axes]
    return [(at, "q") for at in (offset + _abi.Tensor.shape.offset + 8, *strides)]


def _put(table: dict[Hashable, R], key: Hashable, value: R) -> R:
    if len(table) >= MOST_REPLAYS:
        table.clear()
    table[key] = value
    return value


def replayed(function: Callable[P, R], varying: Varying = _FIXED) -> Callable[P, R]:
    """Replays the calls of an operation, which must hand its `stream` to one `Call`.

    A method's replays are in its object's `_replays`, so that they keep nothing alive after it.
    """
    general = cast(Callable[..., R], function)
    positional = list(inspect.signature(function).parameters)
    is_method = positional[0] == "self"
    shared: Table = {}
    forms: dict[Hashable, Form] = {}

    @functools.wraps(function)
    def call(*args: Any, stream: Any = None, **options: Any) -> Any:
        table = args[0]._replays if is_method else shared
        values = [*args[is_method:], *options.values()]
        try:
            if (form := forms.get(kinds := (*options, *map(type, values)))) is None:
                names = [*positional[is_method : len(args)], *options]
                form = _put(forms, kinds, Form(names, values, varying))
            key, addresses, numbers = form.sign(values)
            known = table.get(key)
        except Exception:
            # An argument has no signature. If it is wrong too, the general path says how.
            known = _Mark.NOT_REPEATABLE

        if type(known) is Replay:
            if (result := known.run(values, addresses, numbers, stream)) is _SEEN_ONCE:
                known = _SEEN_ONCE
            elif result is not None:
                return result
        elif known is None:
            _put(table, key, _SEEN_ONCE)
        if known is not _SEEN_ONCE:
            return general(*args, stream=stream, **options)
        result = general(*args, stream=(recording := Recording(stream)), **options)
        try:
            table[key] = Replay(recording, cast(Form, form), values, addresses, result)
        except _NotRepeatable:
            table[key] = _Mark.NOT_REPEATABLE
        return result

    return cast(Callable[P, R], call)


def replayed_with(varying: Varying) -> Callable[[Callable[P, R]], Callable[P, R]]:
    return lambda function: replayed(function, varying)
