"""Repeating a call whose arguments differ from an earlier one's only in their addresses.

The first two calls with each signature go through every check in Python. The second is recorded,
which costs more than a call, so a signature that never returns does not pay for it. Later ones
allocate, put the addresses into the recorded struct, and run, which is where the library makes all
its own checks. Each run takes a copy of that struct for itself, so threads need no lock.

An operation may name arguments that change from step to step of a loop. Their numbers are filled in
like addresses, so only the library checks them.
"""

import enum
import functools
import inspect
from collections.abc import Callable, Hashable, Sequence
from typing import Any, ParamSpec, TypeVar, cast

from ._arenas import Arenas
from ._arrays import Direct
from ._call import Recording
from ._errors import Error, Status
from ._filling import NotRepeatable, frame_and_filler
from ._signatures import Form, Varying
from ._values import stream_handle

P = ParamSpec("P")
R = TypeVar("R")

MOST_REPLAYS = 4096
"""In one table, which then starts again. Each takes 6 kB or so, and that of a long merge 25."""


class _Mark(enum.Enum):
    """What a table holds for a signature that has no replay."""

    SEEN_ONCE = enum.auto()
    NOT_REPEATABLE = enum.auto()


Table = dict[Hashable, "Replay | _Mark"]
_SEEN_ONCE = _Mark.SEEN_ONCE
_FIXED = Varying()


class Replay:
    """A recorded call, whose arguments were `values`."""

    __slots__ = (
        "allocates",
        "arenas",
        "current_stream",
        "fill",
        "first",
        "framework",
        "idle",
        "launch",
        "report",
        "varies",
    )

    def __init__(
        self, recording: Recording, form: Form, values: Sequence[Any], result: object
    ) -> None:
        launch, workspace, names = recording.launch, recording.workspace, form.names
        if not isinstance(framework := recording.framework, Direct) or launch.must_wait:
            raise NotRepeatable
        self.framework, self.launch, context = framework, launch, launch.context
        self.current_stream = (
            framework.stream_query(context.place[1]) if context.is_gpu else lambda: 0
        )
        self.first, self.fill = frame_and_filler(recording, framework, form, values, result)
        self.idle = [self.first]
        self.arenas = workspace if isinstance(workspace, Arenas) else None
        self.allocates = bool(recording.allocations or recording.scratch or self.arenas)
        self.report = names.index("report") if "report" in names else None
        self.varies = any(part.offset is not None for part in form.parts)

    def run_on(self, values: Sequence[Any], parts: list[float], stream: Any) -> Any:
        """As `run`, on a stream that the caller names."""
        context, stream = self.launch.context, stream_handle(stream)
        if stream == self.current_stream() or (context.is_gpu and not self.allocates):
            return self.run(values, parts, stream)
        if not context.is_gpu:
            return None
        with self.framework.on_stream(context.place[1], stream):
            return self.run(values, parts, stream)

    def run(self, values: Sequence[Any], parts: list[float], stream: int) -> Any:
        """The call's result. If it has enqueued nothing and needs the general path, it is None, or
        `SEEN_ONCE` where that call should be recorded in place of this one."""
        try:
            frame = self.idle.pop()
        except IndexError:
            frame = self.first.copy()
        arena = None
        try:
            try:
                result, _scratch = self.fill(frame, values, parts)
            except (MemoryError, RuntimeError, ValueError):
                # Memory is short, or a number is too large for its field.
                return None
            if self.arenas is not None:
                arena, idle_arenas = self.arenas.borrow(self.framework, stream)
                if arena is None:
                    return None
                frame.words[self.launch.plan.operation.words["workspace"]] = arena.data
            self.launch.run(frame, None if self.report is None else values[self.report], stream)
            return result
        except Error as refusal:
            # Other lengths or alignments may choose another kernel or split, which needs more.
            if refusal.status == Status.WORKSPACE_TOO_SMALL:
                return _SEEN_ONCE
            # The general path has its own words for a bad number.
            if self.varies and refusal.status == Status.INVALID_ARGUMENT:
                return None
            raise
        finally:
            self.idle.append(frame)
            if arena is not None:
                idle_arenas.append(arena)


def _put(table: dict[Hashable, R], key: Hashable, value: R) -> R:
    if len(table) >= MOST_REPLAYS:
        table.clear()
    table[key] = value
    return value


def replayed(
    function: Callable[P, R], varying: Varying = _FIXED, lists: Sequence[str] = ()
) -> Callable[P, R]:
    """Replays the calls of an operation, which must hand its `stream` to one `Call`.

    A method's replays are in its object's `_replays`, so that they keep nothing alive after it.
    With `lists`, the positional arguments are the entries of those, which are equally long.
    """
    general = cast(Callable[..., R], function)
    positional = list(inspect.signature(function).parameters)
    is_method = positional[0] == "self"
    shared: Table = {}
    forms: dict[Hashable, Form] = {}

    def names(count: int) -> list[str]:
        entries = [f"{name}[{at}]" for name in lists for at in range(count // len(lists))]
        return entries if lists else positional[is_method:count]

    @functools.wraps(function)
    def call(*args: Any, stream: Any = None, **options: Any) -> Any:
        if is_method:
            table, values = args[0]._replays, (*args[1:], *options.values())
        else:
            table, values = shared, (*args, *options.values()) if options else args
        try:
            if (form := forms.get(kinds := (*options, *map(type, values)))) is None:
                form = _put(forms, kinds, Form([*names(len(args)), *options], values, varying))
            key, parts = form.sign(values)
            known = table.get(key)
        except Exception:
            # An argument has no signature. If it is wrong too, the general path says how.
            known = _Mark.NOT_REPEATABLE

        if type(known) is Replay:
            if stream is None:
                result = known.run(values, parts, known.current_stream())
            else:
                result = known.run_on(values, parts, stream)
            if result is _SEEN_ONCE:
                known = _SEEN_ONCE
            elif result is not None:
                return result
        elif known is None:
            _put(table, key, _SEEN_ONCE)
        if known is not _SEEN_ONCE:
            return general(*args, stream=stream, **options)
        result = general(*args, stream=(recording := Recording(stream)), **options)
        try:
            table[key] = Replay(recording, cast(Form, form), values, result)
        except NotRepeatable:
            table[key] = _Mark.NOT_REPEATABLE
        return result

    return cast(Callable[P, R], call)


def replayed_with(varying: Varying) -> Callable[[Callable[P, R]], Callable[P, R]]:
    return lambda function: replayed(function, varying)
