"""Encoding that PyTorch can differentiate. No other module of the package imports PyTorch."""

from typing import Any, NoReturn

import torch

from . import _encode
from ._errors import Error, Status
from ._methods import WITHOUT_GRADIENT, Pairs
from ._report import Report
from ._values import refuse_options
from ._vjp import encode_vjp

__all__ = ["encode"]


def encode(
    x: torch.Tensor,
    method: str = "amplitude",
    qubits: int | None = None,
    *,
    dtype: Any = None,
    bit_order: str = "little",
    check: bool = True,
    scale: float | None = None,
    offset: float | None = None,
    pad_with: float = 0.0,
    reps: int | None = None,
    alpha: float | None = None,
    pairs: Pairs = "full",
    bad_rows: str = "nan",
    report: Report | None = None,
    **unknown: NoReturn,
) -> torch.Tensor:
    """`raddle.encode` on the current stream, recording a gradient with respect to `x`.

    Amplitude encoding and the product methods can be differentiated, once. The others are refused
    if `x` requires grad. The backward pass never waits, and leaves bad rows to the forward one.
    """
    if unknown:
        refuse_options("raddle.torch.encode", unknown)
    if not isinstance(x, torch.Tensor):
        raise Error(f"x is a {type(x).__name__}, but must be a tensor")
    if x.requires_grad and torch.is_grad_enabled() and method in WITHOUT_GRADIENT:
        message = f"x requires grad, but {method} encoding has no gradient: detach() it"
        raise Error(message, Status.UNSUPPORTED)
    both_passes = dict(
        method=method,
        qubits=qubits,
        bit_order=bit_order,
        scale=scale,
        offset=offset,
        pad_with=pad_with,
        reps=reps,
        alpha=alpha,
        bad_rows=bad_rows,
    )
    forward_only = dict(dtype=dtype, pairs=pairs, check=check, report=report)
    states: torch.Tensor = _Encode.apply(x, both_passes, forward_only)
    return states


class _Encode(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: torch.Tensor, both_passes: dict[str, Any], forward_only: dict[str, Any]
    ) -> Any:
        ctx.save_for_backward(x)
        ctx.options = both_passes
        return _encode.encode(x, **both_passes, **forward_only)

    @staticmethod
    def backward(ctx: Any, grad_states: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        (x,) = ctx.saved_tensors
        return _Gradient.apply(x, grad_states, ctx.options), None, None


class _Gradient(torch.autograd.Function):
    """It depends on `x` too, which `once_differentiable` would overlook and take as constant."""

    @staticmethod
    def forward(_: Any, x: torch.Tensor, grad_states: torch.Tensor, options: dict[str, Any]) -> Any:
        return encode_vjp(x, grad_states, check=False, **options)

    @staticmethod
    def backward(*_: Any) -> NoReturn:
        raise Error("an encoding has no second derivative", Status.UNSUPPORTED)
