"""Paged and ragged attention in bf16: beside FlashInfer and FlashAttention-3, and beside itself."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

import raddle
import timing
from attention import TOLERANCE, Shape, carve, checker
from case import OURS, Case, describe
from runner import Measurement, deferred
from timing import Contender, set_count

PAGE = 16
ONE_LONG = [65536] + [512 + 48 * i for i in range(31)]
# Each sequence's keys, the query and KV heads, and the target ratio.
PAGED = [
    ([1024], 32, 8, 1.0),
    ([8192], 32, 8, 1.05),
    ([32768], 32, 8, 1.0),
    ([131072], 32, 8, 1.0),
    ([65536], 8, 1, 1.1),
    ([8192] * 17, 32, 8, 1.0),
    ([4096] * 64, 32, 8, 1.0),
    ([512] * 256, 32, 8, 1.0),
    (ONE_LONG, 32, 8, 3.0),
]
# Batches without a target.
OTHER_PAGED = [
    ([5003, 77, 20_011], 32, 4, None),
    ([300 + 97 * (i * i % 61) for i in range(100)], 32, 8, None),
    ([40_001, 39_000] + [100] * 200, 16, 2, None),
]
PLAIN = "Raddle, plain"


def cases() -> Iterator[Measurement]:
    return (deferred(_paged, *case) for case in PAGED + OTHER_PAGED)


def ragged_cases() -> Iterator[Measurement]:
    yield deferred(_ragged, ONE_LONG, 1.03)
    yield deferred(_ragged, OTHER_PAGED[1][0], None)


def feature_cases() -> Iterator[Measurement]:
    """What a feature costs beside a plain call with as many keys."""
    decode, prefill = Shape(1, 32, 8, 1, 4096, 128), Shape(4, 16, 16, 4096, 4096, 128, causal=True)
    yield deferred(_window, decode, 131_072, 1 / 1.3)
    yield deferred(_window, decode._replace(batch=4), 131_072, 1 / 1.3)
    for shape in (prefill, Shape(1, 32, 8, 8192, 8192, 128, causal=True)):
        yield deferred(_from_pages, shape, PAGE, 0.8)
    yield deferred(_from_pages, Shape(16, 16, 16, 1024, 1024, 128, causal=True), PAGE, 0.8)
    yield deferred(_from_pages, Shape(3, 28, 4, 1500, 5003, 128, causal=True), PAGE, 0.8)
    for size in (1, 256):
        yield deferred(_from_pages, prefill, size, None)
    for shape in (decode._replace(batch=64), prefill):
        per_head = functools.partial(torch.full, (shape.heads,), device="cuda")
        # Each leaves the result as it is, for the check, and costs what any other value does.
        for name, option in {
            "softcap": 1e4,
            "alibi": per_head(1e-9),
            "sinks": per_head(-1e4),
            "bias": torch.ones(shape.q_len, shape.kv_len, dtype=torch.bool, device="cuda"),
            "batch_invariant": True,
        }.items():
            yield deferred(_beside_plain, shape, name, None, lambda *qkv: qkv, **{name: option})


def _ints(values: Sequence[int]) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.int32, device="cuda")


def _random(*shape: int) -> torch.Tensor:
    return torch.randn(*shape, dtype=torch.bfloat16, device="cuda")


def _decode_case(
    kind: str,
    lengths: list[int],
    inputs: timing.Inputs,
    cache_of: Callable[[int], list[torch.Tensor]],
    peer: dict[str, Contender],
    target: float | None,
    **options: Any,
) -> Case:
    """`cache_of` gives a sequence's K and V in the first inputs, as (keys, kv_heads, size)."""
    q, k, _ = inputs[0]
    shape = Shape(1, q.shape[2], k.shape[2], 1, sum(lengths), 128)
    checks = {
        at: checker(
            shape._replace(kv_len=lengths[at]),
            q[at, None],
            *(x[None, : lengths[at]] for x in cache_of(at)),
        )
        for at in {0, len(lengths) // 2, len(lengths) - 1}
    }

    def error(out: torch.Tensor) -> float:
        return math.hypot(
            *(check(out.view_as(q)[at, None]) for at, check in checks.items())
        ) / math.sqrt(len(checks))

    return Case(
        name=f"{kind} b{len(lengths)} h{shape.heads}/{shape.kv_heads} kv{max(lengths)}",
        inputs=inputs,
        contenders={
            OURS: Contender(functools.partial(raddle.attention, check=False, **options)),
            **peer,
        },
        error=error,
        tolerance=TOLERANCE[q.dtype],
        bytes_moved=shape.bytes_moved,
        kernel=describe(raddle.explain(raddle.attention, *inputs[0], **options)),
        target=target,
    )


def _paged(lengths: list[int], heads: int, kv_heads: int, target: float | None) -> Case:
    import flashinfer

    counts = [-(-length // PAGE) for length in lengths]
    order = torch.randperm(sum(counts), device="cuda").int()
    table = torch.nn.utils.rnn.pad_sequence(order.split(counts), batch_first=True)
    scratch = torch.zeros(256 << 20, dtype=torch.uint8, device="cuda")
    wrapper = flashinfer.BatchDecodeWithPagedKVCacheWrapper(scratch, "NHD", use_tensor_cores=True)
    last = _ints([(length - 1) % PAGE + 1 for length in lengths])
    types = dict(q_data_type=torch.bfloat16, kv_data_type=torch.bfloat16)
    wrapper.plan(
        _ints([0, *counts]).cumsum(0).int(), order, last, heads, kv_heads, 128, PAGE, **types
    )
    q = _random(len(lengths), 1, heads, 128)
    sets = set_count(sum(lengths) * kv_heads * 512)
    inputs = [(q, *_random(len(order), 2, PAGE, kv_heads, 128).unbind(1)) for _ in range(sets)]

    def cache_of(at: int) -> list[torch.Tensor]:
        return [pool[table[at, : counts[at]]].flatten(0, 1) for pool in inputs[0][1:]]

    peer = {"FlashInfer": Contender(lambda q, k, v: wrapper.run(q[:, 0], (k, v)))}
    options: dict[str, Any] = dict(page_table=table, kv_lens=_ints(lengths))
    return _decode_case("paged", lengths, inputs, cache_of, peer, target, **options)


def _ragged(lengths: list[int], target: float | None) -> Case:
    from fa3_fwd_interface import flash_attn_with_kvcache

    q, kv_lens = _random(len(lengths), 1, 32, 128), _ints(lengths)
    inputs = [(q, *_random(2, len(lengths), max(lengths), 8, 128)) for _ in range(2)]
    peer = {"FA3": Contender(functools.partial(flash_attn_with_kvcache, cache_seqlens=kv_lens))}

    def cache_of(at: int) -> list[torch.Tensor]:
        return [cache[at] for cache in inputs[0][1:]]

    return _decode_case("ragged", lengths, inputs, cache_of, peer, target, kv_lens=kv_lens)


def _beside_plain(
    shape: Shape,
    feature: str,
    target: float | None,
    stored: Callable[..., tuple[torch.Tensor, ...]],
    **options: Any,
) -> Case:
    """`stored` moves a plain call's Q, K and V to where the feature has them."""
    inputs = [(*qkv, *stored(*qkv)) for qkv in carve(shape, set_count(shape.bytes_moved))]
    attend = functools.partial(raddle.attention, causal=shape.causal, check=False)
    return Case(
        name=f"{shape.name}, {feature}",
        inputs=inputs,
        contenders={
            OURS: Contender(lambda *both: attend(*both[3:], **options)),
            PLAIN: Contender(lambda *both: attend(*both[:3])),
        },
        error=checker(shape, *inputs[0][:3]),
        tolerance=TOLERANCE[shape.dtype],
        bytes_moved=shape.bytes_moved,
        operations=shape.operations if shape.q_len > 1 else None,
        kernel=describe(raddle.explain(attend, *inputs[0][3:], **options)),
        target=target,
        race=timing.sustained_race if shape.q_len > 1 else timing.race,
    )


def _window(shape: Shape, kv_len: int, target: float) -> Case:
    def lengthened(cache: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.pad(
            cache, (0, 0, 0, 0, kv_len - shape.kv_len, 0), value=math.nan
        )

    def stored(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return q, lengthened(k), lengthened(v)

    options: dict[str, Any] = dict(
        window=(shape.kv_len - 1, 0), kv_lens=_ints([kv_len] * shape.batch)
    )
    return _beside_plain(shape, f"a window in {kv_len}", round(target, 3), stored, **options)


def _from_pages(shape: Shape, size: int, target: float | None) -> Case:
    each = -(-shape.kv_len // size)
    order = torch.randperm(shape.batch * each, device="cuda")

    def pool(cache: torch.Tensor) -> torch.Tensor:
        whole = torch.nn.functional.pad(cache, (0, 0, 0, 0, 0, each * size - shape.kv_len))
        return whole.reshape(-1, size, *cache.shape[2:])[order.argsort()]

    def stored(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return q, pool(k), pool(v)

    options: dict[str, Any] = dict(
        page_table=order.view(-1, each).int(), kv_lens=_ints([shape.kv_len] * shape.batch)
    )
    return _beside_plain(shape, f"pages of {size}", target, stored, **options)
