"""How close two batches of states are, row by row."""

from typing import Any, NoReturn

from . import _abi
from ._call import Call
from ._context import Operation
from ._errors import Error
from ._replay import replayed
from ._report import Report
from ._rows import Bounds, bound_fields, read_rows
from ._values import refuse_options

COMPARER = Operation("comparer", _abi.ComparerDesc, _abi.ComparerInfo, _abi.ComparerArgs)


@replayed
def fidelity(
    a: Any,
    b: Any,
    *,
    out: Any = None,
    bounds: Bounds = None,
    stream: Any = None,
    workspace: Any = None,
    report: Report | None = None,
    **unknown: NoReturn,
) -> Any:
    """|<a|b>|^2 / (|a|^2 |b|^2) of each row of `a` and the same row of `b`, in float64.

    A single state is compared with every row of the other. The call does not wait: a row with zero
    norm, a NaN or an infinity gives NaN, and is recorded in `report` if there is one.
    """
    if unknown:
        refuse_options("fidelity", unknown)
    return _compare(_abi.METRIC_FIDELITY, a, b, out, bounds, stream, workspace, report)


@replayed
def trace_distance(
    a: Any,
    b: Any,
    *,
    out: Any = None,
    bounds: Bounds = None,
    stream: Any = None,
    workspace: Any = None,
    report: Report | None = None,
    **unknown: NoReturn,
) -> Any:
    """sqrt(1 - F), where F is what `fidelity` gives for the same arguments."""
    if unknown:
        refuse_options("trace_distance", unknown)
    return _compare(_abi.METRIC_TRACE_DISTANCE, a, b, out, bounds, stream, workspace, report)


def _compare(
    metric: int,
    a: Any,
    b: Any,
    out: Any,
    bounds: Bounds,
    stream: Any,
    workspace: Any,
    report: Report | None,
) -> Any:
    with Call(stream, a, b, out) as call:
        (left, a_batch), (right, b_batch) = read_rows(call, "a", a), read_rows(call, "b", b)
        rows = right.shape[0] if left.shape[0] == 1 else left.shape[0]
        if right.shape[0] not in (1, rows):
            raise Error(
                f"a has {rows} rows and b has {right.shape[0]}, but they must be equal, or one be 1"
            )
        for states in (left, right):
            if states.shape[0] != rows:
                states.shape, states.strides = (rows, states.shape[1]), (0, states.strides[1])
        most = bound_fields(bounds, *left.shape)
        plan = call.context.plan(COMPARER, (metric, left.dtype, right.dtype, *most))

        shape = (rows,) if a_batch or b_batch else ()
        if out is None:
            out, result = call.allocate("out", shape, _abi.DTYPE["float64"])
        else:
            result = call.view("out", out, (len(shape),), "(rows,)" if shape else "()", True)
        if not shape:
            result.shape, result.strides = (1,), (1,)
        call.run(plan, (0, left, right, result), workspace, report)
    return out
