"""From a recorded call to the function that allocates for the next one and fills in its frame."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from ._arrays import Direct, View
from ._call import Recording
from ._context import TensorList
from ._frames import WORD_BYTES, Frame
from ._generated import Source
from ._signatures import Form

Filler = Callable[[Frame, Sequence[Any], list[float]], tuple[Any, object]]
"""Takes a call's values and parts. It gives the result, and scratch to hold until the run."""


class NotRepeatable(Exception):
    """The call copied an argument, read one's contents, or made a result from another."""


def frame_and_filler(
    recording: Recording, framework: Direct, form: Form, values: Sequence[Any], result: object
) -> tuple[Frame, Filler]:
    source, operation = Source("frame, values, parts"), recording.launch.plan.operation
    parts = dict(zip(form.parts, source.unpack("part", len(form.parts), "parts"), strict=True))
    given = {form.names[part.at]: part for part in parts if part.offset is None}
    if given.keys() != recording.arguments.keys():
        raise NotRepeatable

    # The source's words for each view's address, and for each array by its identity.
    addresses: dict[View, str] = {}
    arrays: dict[int, str] = {}
    for number, (view, shape, dtype) in enumerate(recording.allocations):
        array = arrays[id(view.owner)] = f"made{number}"
        source.add(f"{array} = {source.name(framework.maker(recording.like, shape, dtype))}()")
        addresses[view] = framework.traits(source, array).address
    scratch = "None"
    if recording.scratch is not None:
        scratch, size = "scratch", recording.scratch.shape[0]
        addresses[recording.scratch] = framework.add_scratch(source, scratch, recording.like, size)
    for name, (view, reader, written) in recording.arguments.items():
        part = given[name]
        # Whether a host array is pinned is no part of its signature.
        if view.owner is not values[part.at] or view.place != recording.launch.context.place:
            raise NotRepeatable
        addresses[view], array = parts[part], f"values[{part.at}]"
        # One array may have been given twice, and then the one that is written is the result.
        if written or id(view.owner) not in arrays:
            arrays[id(view.owner)] = array
        if written:
            prepare = source.name(cast(Direct, reader).prepare_to_write)
            source.add(f"{prepare}({source.name(name)}, {array})")

    frame, holes = _frame(recording)
    source.add("words = frame.words")
    for offset, view in holes:
        source.add(f"words[{offset // WORD_BYTES}] = {addresses[view]}")
    for (at, within, is_real), own in parts.items():
        if within is not None:
            word = (operation.offsets[form.names[at]] + within) // WORD_BYTES
            source.add(f"{'frame.reals' if is_real else 'words'}[{word}] = {own}")
    source.add(f"return {_returned(result, arrays)}, {scratch}")
    return frame, source.function()


def _frame(recording: Recording) -> tuple[Frame, list[tuple[int, View]]]:
    """The recorded arguments with their lists after them, and where each view's address lies."""
    operation, packed = recording.launch.plan.operation, recording.packed
    holes, links = [], []
    for offset, field in zip(operation.offsets.values(), recording.fields, strict=True):
        if isinstance(field, TensorList):
            links.append((offset, len(packed)))
            holes += field.holes(len(packed))
            packed += bytes(field.tensors)
        elif field is not None and not isinstance(field, int | float):
            holes += field.holes(offset)
    if isinstance(recording.workspace, View):
        holes.append((operation.words["workspace"] * WORD_BYTES, recording.workspace))
    return Frame(packed, links), holes


def _returned(result: object, arrays: dict[int, str]) -> str:
    """A call's result is one array or several."""
    try:
        if isinstance(result, tuple):
            return f"({', '.join(arrays[id(array)] for array in result)},)"
        return arrays[id(result)]
    except KeyError:
        raise NotRepeatable from None
