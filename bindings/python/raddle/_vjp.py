"""The gradient of a loss with respect to what was encoded."""

from typing import Any, NoReturn

from . import _abi
from ._call import Call
from ._context import Operation
from ._methods import register_size, reps_field, scalar_fields
from ._replay import replayed
from ._report import Report
from ._rows import Bounds, as_rows, bound_fields, read_rows, view_rows
from ._values import DTYPE_NAMES, dtype_code, listed, real, refuse_options

VJP = Operation("vjp", _abi.EncoderDesc, _abi.VjpInfo, _abi.VjpArgs)


@replayed
def encode_vjp(
    x: Any,
    grad_states: Any,
    method: str = "amplitude",
    qubits: int | None = None,
    *,
    dtype: Any = None,
    bit_order: str = "little",
    check: bool = True,
    out: Any = None,
    scale: float | None = None,
    offset: float | None = None,
    pad_with: float = 0.0,
    reps: int | None = None,
    alpha: float | None = None,
    bad_rows: str = "nan",
    bounds: Bounds = None,
    stream: Any = None,
    workspace: Any = None,
    report: Report | None = None,
    **unknown: NoReturn,
) -> Any:
    """dL/dx from `grad_states`, the g for which dL = Re <g, d states>, as PyTorch defines it.

    The method is "amplitude" or a product method, and the options are those that `encode` had.
    `grad_states` decides `qubits` and `dtype` where they are left out. The result has the shape of
    `x` and the type of `out`, or else of `x`. Integers give float64.
    """
    if unknown:
        refuse_options("encode_vjp", unknown)
    method_code = listed("method", method, _abi.METHOD)
    order = listed("bit_order", bit_order, _abi.BIT_ORDER)
    policy = listed("bad_rows", bad_rows, _abi.BAD_ROWS)
    present, *scalars = *scalar_fields(scale, offset, alpha), real("pad_with", pad_with)
    with Call(stream, x, grad_states, out) as call:
        source, batch = read_rows(call, "x", x)
        rows, width = source.shape
        states, _ = read_rows(call, "grad_states", grad_states)
        qubits = register_size("amplitude", qubits, states.shape[1] or 1)
        states_dtype = states.dtype if dtype is None else dtype_code("dtype", dtype)
        desc = (method_code, qubits, source.dtype, states_dtype, order, policy, 0)
        plan = call.context.plan(VJP, (*desc, *bound_fields(bounds, rows, width), reps_field(reps)))

        if out is None:
            is_integer = "int" in DTYPE_NAMES[source.dtype]
            grad_dtype = _abi.DTYPE["float64"] if is_integer else source.dtype
            out, grad = call.allocate("out", (*batch, width), grad_dtype)
        else:
            grad = view_rows(call, "out", out, batch, "width", written=True)
        fields = (present, source, states, as_rows(grad), *scalars)
        call.run(plan, fields, workspace, report, check, may_fail=bad_rows == "nan")
    return out
