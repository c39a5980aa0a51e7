"""A chain of INT8 layers beside compiled PyTorch. The weights stay in L2, as in a server."""

import functools
from collections.abc import Callable, Iterator

import torch

import raddle
from case import OURS, Case, describe, relative_error
from layers import integers, relu_layer, relu_layer_in_float64
from runner import Measurement, deferred
from timing import Contender, sustained_race

DEPTH, WIDTH = 8, 1024
# Rows, and the target ratio.
SHAPES = [(32, 2), (1024, 1.5)]
CALLS = 32
"""In one graph, so that the first, which finds the weights cold, counts for little."""


def cases() -> Iterator[Measurement]:
    return (deferred(_case, *shape) for shape in SHAPES)


def _case(rows: int, target: float) -> Case:
    torch.compiler.reset()
    inputs = [(integers(rows, WIDTH),) for _ in range(CALLS)]
    weights = [integers(WIDTH, WIDTH) for _ in range(DEPTH)]
    scale, bias = torch.rand(WIDTH, device="cuda") * 1e-3, torch.randn(WIDTH, device="cuda")
    options = dict(w_scale=scale, bias=bias, activation="relu", out_dtype="int8")
    chain = raddle.Chain([dict(w=w, **options) for w in weights], rows)
    compiled = torch.compile(_in_turn, dynamic=False)
    exact = _in_turn(relu_layer_in_float64, *inputs[0], weights, scale, bias).double()
    return Case(
        name=f"{DEPTH}x{WIDTH} m{rows}",
        inputs=inputs,
        contenders={
            OURS: Contender(chain),
            "torch.compile": Contender(lambda x: compiled(relu_layer, x, weights, scale, bias)),
        },
        # One value that rounds the other way moves the rest of its row by about a step.
        error=functools.partial(relative_error, reference=exact),
        tolerance=1e-2,
        bytes_moved=(DEPTH * WIDTH + 2 * rows) * WIDTH,
        kernel=describe(raddle.explain(chain, *inputs[0])),
        target=target,
        integer_operations=2 * DEPTH * rows * WIDTH**2,
        race=sustained_race,
    )


def _in_turn(
    layer: Callable[..., torch.Tensor],
    x: torch.Tensor,
    weights: list[torch.Tensor],
    scale: torch.Tensor,
    bias: torch.Tensor,
) -> torch.Tensor:
    for w in weights:
        x = layer(x, w, scale, bias)
    return x
