"""Attention."""

import numbers
from collections.abc import Mapping
from typing import Any, Literal, NoReturn

from . import _abi
from ._call import Call
from ._context import Operation
from ._errors import Error
from ._explain import Choice
from ._float8 import Scales
from ._replay import replayed_with
from ._report import Report
from ._sequences import pages, per_sequence, tokens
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

_BIAS_AXES = "able to broadcast to (batch, heads, q_len, kv_len)"
_NO_WINDOW = (-1, -1)
_BOUNDS = ("max_batch", "max_q_len", "max_kv_len")
_HAS_WINDOW = _abi.ATTENTION_HAS_WINDOW_LEFT | _abi.ATTENTION_HAS_WINDOW_RIGHT
_MAX_LENGTH = 1 << 30
# Plans with these have a workspace that grows with the batch.
_NEEDS_BATCH = _abi.ATTENTION_Q_LENS | _abi.ATTENTION_Q_STARTS | _abi.ATTENTION_BATCH_INVARIANT
_MAY_FAIL = _abi.ATTENTION_KV_LENS | _abi.ATTENTION_KV_STARTS | _NEEDS_BATCH
# The bits of the optional arrays, in the order of their fields.
_ARRAY_BITS = (
    _abi.ATTENTION_KV_LENS,
    _abi.ATTENTION_Q_OFFSETS,
    _abi.ATTENTION_Q_LENS,
    _abi.ATTENTION_Q_STARTS,
    _abi.ATTENTION_KV_STARTS,
    _abi.ATTENTION_PAGED,
    _abi.ATTENTION_ALIBI,
    _abi.ATTENTION_BIAS,
    _abi.ATTENTION_SINKS,
)
_IN_A_DECODE_LOOP = Varying(
    growing=frozenset({"k", "v"}),
    packed_by="kv_starts",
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
    softcap: float = 0.0,
    sinks: Any = None,
    alibi: Any = None,
    bias: Any = None,
    kv_lens: Any = None,
    q_lens: Any = None,
    page_table: Any = None,
    q_starts: Any = None,
    kv_starts: Any = None,
    q_scale: Any = None,
    k_scale: Any = None,
    v_scale: Any = None,
    out_scale: Any = None,
    out_dtype: Any = None,
    splits: int | None = None,
    batch_invariant: bool = False,
    return_lse: bool = False,
    return_amax: bool = False,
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
    strides. With `q_starts` or `kv_starts` they are packed, as (total, heads, ...). With
    `page_table`, `k` and `v` are (pages, page_size, kv_heads, ...).

    Query i sits at position i + `q_offset`, which by default puts the last query on a sequence's
    last key. `softcap`, `alibi` and `bias` change the scores; `causal`, `window` (left, right) and
    `kv_lens` hide keys; `sinks` join the softmax. `choice` is one of this call's `candidates`, or
    its stored bytes.

    Returns an array of `q`'s kind and shape, with value_dim last, or with `return_lse` the pair
    (out, lse), where `lse` is (batch, heads, q_len) or (heads, total) in float32. `return_amax`
    adds the largest magnitude in the result.

    Arrays of 8-bit floats hold their values divided by `q_scale`, `k_scale`, `v_scale` and
    `out_scale`.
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
    if window is not _NO_WINDOW and (given := _window_sides(window)) != _NO_WINDOW:
        sides = given
        features |= _abi.ATTENTION_WINDOW
        present |= _HAS_WINDOW
    if softcap := real("softcap", softcap):
        features |= _abi.ATTENTION_SOFTCAP
    if batch_invariant:
        features |= _abi.ATTENTION_BATCH_INVARIANT
    if return_amax:
        features |= _abi.ATTENTION_AMAX
    arrays = (kv_lens, q_offsets, q_lens, q_starts, kv_starts, page_table, alibi, bias, sinks)
    features |= sum(
        bit for bit, array in zip(_ARRAY_BITS, arrays, strict=True) if array is not None
    )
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

    packed_q, packed_kv = q_starts is not None, kv_starts is not None
    with Call(stream, q, k, v, out, *arrays) as call:
        queries = tokens(call, "q", q, packed_q, "(batch, q_len, heads, head_dim)")
        keys = tokens(call, "k", k, packed_kv, "(batch, kv_len, kv_heads, head_dim)")
        values = tokens(call, "v", v, packed_kv, "(batch, kv_len, kv_heads, value_dim)")
        optional = (
            per_sequence(call, "kv_lens", kv_lens),
            per_sequence(call, "q_offset", q_offsets),
            per_sequence(call, "q_lens", q_lens),
            starts := per_sequence(call, "q_starts", q_starts),
            per_sequence(call, "kv_starts", kv_starts),
            table := pages(call, page_table),
            None if alibi is None else call.view("alibi", alibi, (1,), "(heads,)"),
            None if bias is None else call.view("bias", bias, (0, 1, 2, 3, 4), _BIAS_AXES),
            None if sinks is None else call.view("sinks", sinks, (1,), "(heads,)"),
        )
        scales = Scales(
            call, dict(q_scale=q_scale, k_scale=k_scale, v_scale=v_scale, out_scale=out_scale)
        )
        present |= scales.present * _abi.ATTENTION_HAS_Q_SCALE
        if scales.has_blocks:
            features |= _abi.ATTENTION_BLOCK_SCALES
        if out is not None:
            result = tokens(call, "out", out, packed_q, OUT_AXES, written=True)
            result_dtype = result_dtype or result.dtype

        *outer, q_len, heads, head_dim = queries.shape
        *_, kv_len, kv_heads, _ = keys.shape
        value_dim = values.shape[-1]
        batch = outer[0] if starts is None else max(starts.shape[0] - 1, 0)
        if table is not None:
            kv_len = min(kv_len * table.shape[1], _MAX_LENGTH)
        most: tuple[int, ...] = (0, 0, 0)
        if bounds is not None:
            most = plan_bounds(bounds, _BOUNDS, (batch, q_len, kv_len))
            if bounds == "exact" and batch and q_len and kv_len:
                features |= _abi.ATTENTION_FIXED_SHAPE
        elif stored:
            most = batch, q_len, kv_len
        elif splits > 1:
            most = power_of_two(batch), power_of_two(q_len), 0
        elif features & _NEEDS_BATCH:
            most = power_of_two(batch), 0, 0
        types = (queries.dtype, keys.dtype, result_dtype)
        sizes = (heads, kv_heads, head_dim, value_dim)
        plan = call.context.plan(ATTENTION, (features, *types, *forced, 0, *sizes, *most, *stored))

        if out is None:
            shape = (*outer, q_len, heads, value_dim)
            out, result = call.allocate("out", shape, plan.info.out_dtype)
        lse = sums = amax = largest = None
        if return_amax:
            amax, largest = call.allocate("amax", (), _abi.DTYPE["float32"])
        if return_lse:
            lse, sums = call.allocate("lse", (*outer, heads, q_len), _abi.DTYPE["float32"])
        views = (queries, keys, values, result, sums, *optional, *scales.views, largest)
        fields = (present, *views, scale, softcap, offset, *sides, *scales.numbers)
        may_fail = bool(features & _MAY_FAIL) or any(view is not None for view in scales.views)
        call.run(plan, fields, workspace, report, check, may_fail)
    extras = [lse] * bool(return_lse) + [amax] * bool(return_amax)
    return (out, *extras) if extras else out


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
