"""Attention."""

import numbers
from collections.abc import Mapping
from typing import Any, Literal, NoReturn

from . import _abi
from ._arrays import View
from ._arrays.base import require
from ._call import Call
from ._context import Operation
from ._errors import Error
from ._explain import Choice
from ._replay import replayed_with
from ._report import Report
from ._signatures import Varying
from ._values import (
    INT32_MAX,
    INT64_MAX,
    dtype_code,
    forced_count,
    forced_kernel,
    listed,
    pair,
    plan_bounds,
    power_of_two,
    real,
    refuse_options,
    whole,
)

ATTENTION = Operation("attention", _abi.AttentionDesc, _abi.AttentionInfo, _abi.AttentionArgs)
OUT_AXES = "(batch, q_len, heads, value_dim)"

_NO_WINDOW = (-1, -1)
_BOUNDS = ("max_batch", "max_q_len", "max_kv_len")
_HAS_WINDOW = _abi.ATTENTION_HAS_WINDOW_LEFT | _abi.ATTENTION_HAS_WINDOW_RIGHT
_IN_A_DECODE_LOOP = Varying(
    growing=frozenset({"k", "v"}),
    scalars={"scale": float, "q_offset": int},
    unless=frozenset({"bounds", "choice"}),
)


@replayed_with(_IN_A_DECODE_LOOP)
def attention(
    q: Any,
    k: Any,
    v: Any,
    *,
    scale: float | None = None,
    causal: bool = False,
    q_offset: Any = None,
    window: tuple[int, int] = _NO_WINDOW,
    kv_lens: Any = None,
    out_dtype: Any = None,
    splits: int | None = None,
    return_lse: bool = False,
    check: bool = True,
    out: Any = None,
    kernel: str | None = None,
    tile: tuple[int, int] | None = None,
    order: str | None = None,
    cluster_size: int | None = None,
    choice: Choice | bytes | None = None,
    bounds: Mapping[str, int] | Literal["exact"] | None = None,
    stream: Any = None,
    workspace: Any = None,
    report: Report | None = None,
    **unknown: NoReturn,
) -> Any:
    """Computes softmax(scale * q @ k.T) @ v over the keys that each query may see.

    `q` is (batch, q_len, heads, head_dim); `k` and `v` are (batch, kv_len, kv_heads, ...), with any
    strides. Query i sits at position i + `q_offset`, which by default puts the last query on a
    sequence's last key. `causal`, `window` (left, right) and `kv_lens` hide keys. `choice` is
    one of this call's `candidates`, or its stored bytes.

    Returns (batch, q_len, heads, value_dim), in `q`'s kind of array, or with `return_lse` the pair
    (out, lse), where `lse` is (batch, heads, q_len) in float32.
    """
    if unknown:
        refuse_options("attention", unknown)
    if getattr(causal, "ndim", 0):
        raise Error("causal is an array, but must be True or False")
    features = _abi.ATTENTION_CAUSAL if causal else 0
    present = 0 if scale is None else _abi.ATTENTION_HAS_SCALE
    scale = 0.0 if scale is None else real("scale", scale)
    offset, q_offsets, sides = 0, None, (0, 0)
    if q_offset is not None and isinstance(q_offset, numbers.Number):
        offset = whole("q_offset", q_offset, -INT64_MAX, INT64_MAX)
        present |= _abi.ATTENTION_HAS_Q_OFFSET
    elif q_offset is not None:
        q_offsets = q_offset
        features |= _abi.ATTENTION_Q_OFFSETS
    if window is not _NO_WINDOW and (given := _window_sides(window)) != _NO_WINDOW:
        sides = given
        features |= _abi.ATTENTION_WINDOW
        present |= _HAS_WINDOW
    if kv_lens is not None:
        features |= _abi.ATTENTION_KV_LENS
    splits = forced_count("splits", splits)
    forced = (
        forced_kernel(kernel, "attention", _abi.KERNEL_ATTENTION),
        splits,
        *((0, 0) if tile is None else pair("tile", tile, "(rows, keys)", 0, INT32_MAX)),
        0 if order is None else listed("order", order, _abi.ORDER),
        forced_count("cluster_size", cluster_size),
    )
    stored = () if choice is None else _stored_fields(choice)
    result_dtype = 0 if out_dtype is None else dtype_code("out_dtype", out_dtype)

    with Call(stream, q, k, v, out, kv_lens, q_offsets) as call:
        queries = call.view("q", q, (4,), "(batch, q_len, heads, head_dim)")
        keys = call.view("k", k, (4,), "(batch, kv_len, kv_heads, head_dim)")
        values = call.view("v", v, (4,), "(batch, kv_len, kv_heads, value_dim)")
        lengths = None if kv_lens is None else _per_sequence(call, "kv_lens", kv_lens)
        offsets = None if q_offsets is None else _per_sequence(call, "q_offset", q_offsets)
        if out is not None:
            result = call.view("out", out, (4,), OUT_AXES, written=True)
            result_dtype = result_dtype or result.dtype

        batch, q_len, heads, head_dim = queries.shape
        _, kv_len, kv_heads, _ = keys.shape
        value_dim = values.shape[3]
        most: tuple[int, ...] = (0, 0, 0)
        if bounds is not None:
            most = plan_bounds(bounds, _BOUNDS, (batch, q_len, kv_len))
            if bounds == "exact" and batch and q_len and kv_len:
                features |= _abi.ATTENTION_FIXED_SHAPE
        elif stored:
            most = batch, q_len, kv_len
        elif splits > 1:
            most = power_of_two(batch), power_of_two(q_len), 0
        types = (queries.dtype, keys.dtype, result_dtype)
        sizes = (heads, kv_heads, head_dim, value_dim)
        plan = call.context.plan(ATTENTION, (features, *types, *forced, 0, *sizes, *most, *stored))

        if out is None:
            shape = (batch, q_len, heads, value_dim)
            out, result = call.allocate("out", shape, result_dtype or queries.dtype)
        lse = sums = None
        if return_lse:
            lse, sums = call.allocate("lse", (batch, heads, q_len), _abi.DTYPE["float32"])
        views = (queries, keys, values, result, sums, lengths, offsets)
        fields = (present, *views, scale, offset, *sides)
        call.run(plan, fields, workspace, report, check, may_fail=kv_lens is not None)
    return (out, lse) if return_lse else out


def _window_sides(window: Any) -> tuple[int, int]:
    return pair("window", window, "(left, right)", -1, INT64_MAX)


def _stored_fields(choice: Any) -> tuple[bytes, int]:
    stored = choice.stored if isinstance(choice, Choice) else choice
    if stored is None:
        raise Error("choice has no stored bytes: take one from `candidates` or `tune`")
    if not isinstance(stored, bytes | bytearray | memoryview):
        raise Error(f"choice is a {type(choice).__name__}, but must be a Choice or its bytes")
    frozen = bytes(stored)
    return frozen, len(frozen)


def _per_sequence(call: Call, name: str, values: Any) -> View:
    if isinstance(values, tuple | list):
        checked = [whole(f"an entry of {name}", entry, ~INT32_MAX, INT32_MAX) for entry in values]
        values = require("numpy", "a list").array(checked, "int32")
    return call.view(name, values, (1,), "(batch,)")
