"""Whole INT8 layers, beside compiled PyTorch and the bare products of CUTLASS and cuBLASLt."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

import products
import quantiser
import raddle
from case import OURS, Case, describe, relative_error, share_one_step_off
from runner import Measurement, deferred
from timing import Contender, input_sets, sustained_race

# m, n, k, and the target ratio.
SHAPES = [
    (32, 4096, 4096, 1),
    (32, 14336, 4096, 1),
    (128, 4096, 14336, 0.9),
    (512, 4096, 4096, 0.9),
    (4096, 4096, 4096, 0.92),
    (4096, 14336, 4096, 0.92),
    (8192, 8192, 8192, 0.92),
]
X_ZERO = 3
LEAST_INT_MM_ROWS = 17


@dataclasses.dataclass(frozen=True)
class Layer:
    """One layer, three ways, as functions of x and w."""

    ours: Callable[..., Any]
    """It first takes `raddle.linear`, or what stands in for it."""
    in_pytorch: Callable[..., torch.Tensor]
    in_float64: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
    suffix: str = ""


def cases() -> Iterator[Measurement]:
    products.cutlass_builds()
    for m, n, k, target in SHAPES:
        yield deferred(_case, m, n, k, _relu, target)


def other_cases() -> Iterator[Measurement]:
    products.cutlass_builds()
    for shape in [
        (1, 11008, 4096, _relu),
        (8, 4096, 11008, _gelu),
        (64, 11008, 4096, _relu),
        (64, 5120, 5120, _zero_points),
        (200, 1000, 2048, _relu),
        (1000, 11008, 4096, _gelu),
        (1000, 3072, 768, _relu),
        (3000, 5120, 5120, _zero_points),
    ]:
        yield deferred(_case, *shape, None)
    yield from quantiser.cases()


def integers(*shape: int) -> torch.Tensor:
    return torch.randint(-127, 128, shape, dtype=torch.int8, device="cuda")


def relu_layer(
    x: torch.Tensor, w: torch.Tensor, scale: torch.Tensor, bias: torch.Tensor
) -> torch.Tensor:
    return _to_int8((_sums(x, w) * scale + bias).relu())


def relu_layer_in_float64(
    x: torch.Tensor, w: torch.Tensor, scale: torch.Tensor, bias: torch.Tensor
) -> torch.Tensor:
    return _to_int8((x.double() @ w.double().T * scale + bias).relu())


def _case(
    m: int, n: int, k: int, make: Callable[[int, int, Any], Layer], target: float | None
) -> Case:
    torch.compiler.reset()
    torch.cuda.empty_cache()
    inputs = input_sets(lambda: (integers(m, k), integers(n, k)), (m + n) * k + m * n)
    layer, (x, w) = make(m, n, [w for _, w in inputs]), inputs[0]
    exact, sums = layer.in_float64(x, w), x.double() @ w.double().T
    is_rounded = exact.dtype == torch.int8
    bare = products.fastest(inputs)
    return Case(
        name=f"m{m} n{n} k{k}{layer.suffix}",
        inputs=inputs,
        contenders={
            OURS: Contender(functools.partial(layer.ours, raddle.linear)),
            **{peer: Contender(product) for peer, (_, product) in bare.items()},
            "torch.compile": Contender(layer.in_pytorch),
        },
        error=functools.partial(
            share_one_step_off if is_rounded else relative_error, reference=exact
        ),
        peer_errors={
            peer: functools.partial(relative_error, reference=sums * scale)
            for peer, scale in products.SCALES.items()
        },
        tolerance=1e-3 if is_rounded else 2**-8,
        bytes_moved=(m + n) * k + m * n * (1 if is_rounded else 2),
        kernel=describe(layer.ours(functools.partial(raddle.explain, raddle.linear), x, w)),
        variants={peer: name for peer, (name, _) in bare.items()},
        target=target,
        integer_operations=2 * m * n * k,
        race=sustained_race,
    )


def _channel_vectors(n: int) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.rand(n, device="cuda") * 1e-4, torch.randn(n, device="cuda")


def _relu(_m: int, n: int, _weights: list[torch.Tensor]) -> Layer:
    """Per-channel scales, a bias and ReLU, to int8."""
    scale, bias = _channel_vectors(n)
    options = dict(w_scale=scale, bias=bias, activation="relu", out_dtype="int8")
    compiled = torch.compile(relu_layer, dynamic=False)
    return Layer(
        ours=lambda linear, x, w: linear(x, w, **options),
        in_pytorch=lambda x, w: compiled(x, w, scale, bias),
        in_float64=lambda x, w: relu_layer_in_float64(x, w, scale, bias),
    )


def _gelu(m: int, n: int, _weights: list[torch.Tensor]) -> Layer:
    """Per-token and per-channel scales, a bias and GELU, to bfloat16."""
    (scale, bias), x_scale = _channel_vectors(n), torch.rand(m, 1, device="cuda") * 0.1
    options = dict(x_scale=x_scale, w_scale=scale, bias=bias, activation="gelu")

    def finished(sums: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.gelu(sums * x_scale * scale + bias)

    return Layer(
        ours=lambda linear, x, w: linear(x, w, out_dtype="bfloat16", **options),
        in_pytorch=torch.compile(lambda x, w: finished(_sums(x, w)).bfloat16(), dynamic=False),
        in_float64=lambda x, w: finished(x.double() @ w.double().T),
        suffix=" gelu bf16",
    )


def _zero_points(_m: int, n: int, weights: list[torch.Tensor]) -> Layer:
    """`_relu` with a zero point for x and for each channel. Both sides sum w ahead of time."""
    (scale, bias), w_zero = _channel_vectors(n), integers(n) // 8
    options = dict(w_scale=scale, bias=bias, activation="relu", out_dtype="int8")
    packed = {id(w): raddle.pack(w) for w in weights}
    w_sums = {id(w): (w.int() - w_zero[:, None]).sum(1, dtype=torch.int32) for w in weights}

    def corrected(x: torch.Tensor, w: torch.Tensor, sums_of_w: torch.Tensor) -> torch.Tensor:
        sums_of_x = x.sum(1, keepdim=True, dtype=torch.int32)
        sums = _sums(x, w) - sums_of_x * w_zero - X_ZERO * sums_of_w
        return _to_int8((sums * scale + bias).relu())

    compiled = torch.compile(corrected, dynamic=False)
    return Layer(
        ours=lambda linear, x, w: linear(x, packed[id(w)], x_zero=X_ZERO, w_zero=w_zero, **options),
        in_pytorch=lambda x, w: compiled(x, w, w_sums[id(w)]),
        in_float64=lambda x, w: relu_layer_in_float64(
            x.double() - X_ZERO, w.double() - w_zero[:, None], scale, bias
        ),
        suffix=" zero points",
    )


def _sums(x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    rows = x.shape[0]
    if rows >= LEAST_INT_MM_ROWS:
        return torch._int_mm(x, w.t())
    return torch._int_mm(torch.nn.functional.pad(x, (0, 0, 0, 32 - rows)), w.t())[:rows]


def _to_int8(y: torch.Tensor) -> torch.Tensor:
    return y.round().clamp(-128, 127).to(torch.int8)
