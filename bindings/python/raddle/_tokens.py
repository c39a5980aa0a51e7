"""Arrays with any number of leading axes, such as (batch, tokens, width), viewed as rows."""

import itertools
import math
from typing import Any

from . import _abi
from ._arrays import View
from ._call import Call
from ._errors import Error
from ._rows import Batch

ANY_RANK = tuple(range(_abi.MAX_RANK + 1))


def read_tokens(call: Call, name: str, array: Any) -> tuple[View, Batch]:
    """The view of `array` as (rows, width), and the lengths of its leading axes."""
    view = call.view(name, array, ANY_RANK[1:], "(..., width)")
    batch = tuple(view.shape[:-1])
    return folded(name, view, len(batch)), batch


def view_out(call: Call, out: Any, shape: tuple[int, ...]) -> View:
    """The view as (rows, width) of a caller's array for a result of `shape`."""
    view = call.view("out", out, ANY_RANK, str(shape), written=True)
    if tuple(view.shape) != shape:
        raise Error(f"out has shape {tuple(view.shape)}, but must be {shape}")
    return folded("out", view, len(shape) - 1)


def allocate_rows(
    call: Call, name: str, batch: Batch, row: tuple[int, ...], dtype: int
) -> tuple[Any, View]:
    """A result that has the shape `row` for each of `batch`, and its view with one leading axis."""
    array, view = call.allocate(name, batch + row, dtype)
    return array, folded(name, view, len(batch))


def folded(name: str, view: View, axes: int) -> View:
    """Makes one axis of the view's first `axes`, which may be none."""
    if axes == 1:
        return view
    rows = math.prod(view.shape[:axes])
    long = [axis for axis in range(axes) if view.shape[axis] > 1] if all(view.shape) else []
    for outer, inner in itertools.pairwise(long):
        if view.strides[outer] != view.strides[inner] * view.shape[inner]:
            raise Error(
                f"{name} has shape {tuple(view.shape)} and strides {tuple(view.strides)}, "
                "so its rows are not evenly spaced: make it contiguous"
            )
    stride = view.strides[long[-1]] if long else 0
    view.shape, view.strides = (rows, *view.shape[axes:]), (stride, *view.strides[axes:])
    return view
