"""Attention beside PyTorch's fused kernel, with heads first in memory, which suits that best."""

from collections.abc import Iterator
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention as fused

import raddle
from runner import Measurement, deferred

from .race import OURS, Case, error_from

TYPES = {"f32": (torch.float32, 1e-5), "bf16": (torch.bfloat16, 4e-3)}


def decode_cases() -> Iterator[Measurement]:
    for precision in TYPES:
        for batch, heads, kv_heads, keys, dim in [
            (1, 8, 1, 8192, 64),
            (1, 32, 8, 8192, 128),
            (1, 28, 4, 65536, 128),
            (8, 32, 8, 8192, 128),
        ]:
            yield deferred(_case, batch, heads, kv_heads, 1, keys, dim, precision, False)


def prefill_cases() -> Iterator[Measurement]:
    for batch, heads, kv_heads, queries, keys, dim, causal in [
        (1, 4, 4, 256, 256, 64, False),
        (4, 12, 12, 577, 577, 64, False),
        (1, 32, 8, 1024, 1024, 128, True),
        (1, 8, 8, 4096, 4096, 128, True),
        (1, 8, 8, 512, 16384, 128, False),
    ]:
        yield deferred(_case, batch, heads, kv_heads, queries, keys, dim, "f32", causal)


def _case(
    batch: int,
    heads: int,
    kv_heads: int,
    queries: int,
    keys: int,
    dim: int,
    precision: str,
    causal: bool,
) -> Case:
    dtype, tolerance = TYPES[precision]
    q = torch.randn(batch, heads, queries, dim, dtype=dtype)
    k, v = torch.randn(2, batch, kv_heads, keys, dim, dtype=dtype)
    views = [tensor.transpose(1, 2) for tensor in (q, k, v)]
    contenders = {
        OURS: lambda: raddle.attention(*views, causal=causal).transpose(1, 2),
        "PyTorch": lambda: fused(q, k, v, is_causal=causal, enable_gqa=True),
    }
    if queries == 1:
        # As the queries of one head, a group's heads share each read of K and V.
        grouped = q.view(batch, kv_heads, heads // kv_heads, dim)
        contenders["PyTorch: grouped"] = lambda: fused(grouped, k, v).reshape(q.shape)

    def first(tensor: Any) -> Any:
        return tensor[:1, :1].double()

    error = error_from(fused(first(q), first(k), first(v), is_causal=causal).numpy())
    pairs = queries * (queries + 1) // 2 if causal else queries * keys
    return Case(
        name=f"b{batch} h{heads}/{kv_heads} q{queries} kv{keys} d{dim} {precision}"
        + " causal" * causal,
        contenders=contenders,
        error=lambda result: error(first(result)),
        tolerance=tolerance,
        target=1.5 if queries == 1 else 0.8,
        bytes_moved=2 * k.nbytes if queries == 1 else None,
        operations=4 * batch * heads * pairs * dim if queries > 1 else None,
    )
