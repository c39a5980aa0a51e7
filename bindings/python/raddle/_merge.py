"""Merging attention results that were computed over different keys."""

from collections.abc import Iterable
from typing import Any, NoReturn

from . import _abi
from ._attention import OUT_AXES
from ._call import Call
from ._context import Operation, TensorList
from ._errors import Error
from ._replay import replayed
from ._values import dtype_code, power_of_two, refuse_options

MERGER = Operation("merger", _abi.MergerDesc, _abi.MergerInfo, _abi.MergerArgs)

# The most parts that a plan takes without bounds.
_FEW_PARTS = 32


def merge_attention(
    outs: Iterable[Any],
    lses: Iterable[Any],
    *,
    out_dtype: Any = None,
    stream: Any = None,
    workspace: Any = None,
    **unknown: NoReturn,
) -> tuple[Any, Any]:
    """Merges the (out, lse) of `attention` over disjoint keys into those over all of them.

    No data is an error here, so the call does not wait.
    """
    if unknown:
        refuse_options("merge_attention", unknown)
    try:
        outs, lses = list(outs), list(lses)
    except TypeError:
        raise Error("outs and lses must each be a sequence of arrays") from None
    if not outs or len(outs) != len(lses):
        raise Error(
            f"outs has {len(outs)} parts and lses {len(lses)}, but they must be equal and 1 or more"
        )
    merge = _merge if len(outs) > _FEW_PARTS else _merge_few
    return merge(*outs, *lses, out_dtype=out_dtype, stream=stream, workspace=workspace)


def _merge(*arrays: Any, out_dtype: Any, stream: Any, workspace: Any) -> tuple[Any, Any]:
    outs, lses = arrays[: len(arrays) // 2], arrays[len(arrays) // 2 :]
    with Call(stream, *arrays) as call:
        parts = [call.view(f"outs[{i}]", out, (4,), OUT_AXES) for i, out in enumerate(outs)]
        sums = [
            call.view(f"lses[{i}]", lse, (3,), "(batch, heads, q_len)")
            for i, lse in enumerate(lses)
        ]
        batch, q_len, heads, value_dim = parts[0].shape
        dtype = parts[0].dtype if out_dtype is None else dtype_code("out_dtype", out_dtype)
        most: tuple[int, ...] = ()
        if len(parts) > _FEW_PARTS:
            most = power_of_two(len(parts)), power_of_two(batch * q_len * heads)
        plan = call.context.plan(MERGER, (parts[0].dtype, dtype, 0, value_dim, *most))

        out, out_view = call.allocate("out", (batch, q_len, heads, value_dim), dtype)
        lse, lse_view = call.allocate("lse", (batch, heads, q_len), _abi.DTYPE["float32"])
        lists = TensorList(parts), TensorList(sums)
        call.run(plan, (0, len(parts), *lists, out_view, lse_view), workspace)
    return out, lse


# A replay takes code and memory for each part, so only calls with few have one.
_merge_few = replayed(_merge, lists=("outs", "lses"))
