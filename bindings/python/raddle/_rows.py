"""Batches of rows, which the library takes as matrices, and a caller may give as one vector."""

from collections.abc import Mapping
from typing import Any, Literal

from ._arrays import View
from ._call import Call
from ._values import plan_bounds

Batch = tuple[int, ...]
"""What a result's shape starts with: (rows,), or () for a single row."""

Bounds = Mapping[str, int] | Literal["exact"] | None


def read_rows(call: Call, name: str, array: Any) -> tuple[View, Batch]:
    """The view of `array` as (rows, width)."""
    view = call.view(name, array, (1, 2), "(rows, width) or (width,)")
    return (view, (view.shape[0],)) if len(view.shape) == 2 else (as_rows(view), ())


def read_indices(call: Call, name: str, array: Any) -> tuple[View, Batch]:
    """The view of `array` as (rows, 1). A vector is a batch, and a number is a single row."""
    view = call.view(name, array, (0, 1, 2), "(rows,), (rows, 1) or one index")
    batch = tuple(view.shape[:1])
    if len(view.shape) < 2:
        view.shape, view.strides = (*view.shape, 1), (*view.strides, 1)
    return as_rows(view), batch


def view_rows(
    call: Call, name: str, array: Any, batch: Batch, width: str, written: bool = False
) -> View:
    """The view as a matrix of an array that has a row, `width` wide, for each of `batch`."""
    axes = f"(rows, {width})" if batch else f"({width},)"
    return as_rows(call.view(name, array, (len(batch) + 1,), axes, written))


def as_rows(view: View) -> View:
    """Turns the view of a vector into that of one row."""
    if len(view.shape) == 1:
        view.shape, view.strides = (1, *view.shape), (0, *view.strides)
    return view


def bound_fields(bounds: Bounds, rows: int, width: int) -> tuple[int, ...]:
    """A description's `max_rows` and `max_width`."""
    if bounds is None:
        return 0, 0
    return plan_bounds(bounds, ("max_rows", "max_width"), (rows, width))
