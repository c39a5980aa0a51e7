"""The peers that do only the product of an INT8 layer, each in its best variant for a shape."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import torch

import cublaslt
from build_cutlass import VARIANTS
from timing import Inputs, capture, take_turns

Product = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]

SCALES = {"CUTLASS": 1e-4, "cuBLASLt": 1.0}
"""What each peer multiplies the sums by."""


def fastest(inputs: Inputs) -> dict[str, tuple[str, Product]]:
    """For each peer, the variant that wins a brief race on `inputs`, after its name."""
    x, w = inputs[0]
    lt = cublaslt.Product(len(x), *w.shape)
    heuristics: dict[str, Product] = {
        f"heuristic {number}": functools.partial(lt, heuristic)
        for number, heuristic in enumerate(lt.heuristics)
    }
    if not heuristics:
        raise RuntimeError("cuBLASLt has no kernel for this shape")
    return {"CUTLASS": _winner(cutlass_builds(), inputs), "cuBLASLt": _winner(heuristics, inputs)}


@functools.cache
def cutlass_builds() -> dict[str, Product]:
    libraries = [variant.library for variant in VARIANTS]
    if missing := [library.name for library in libraries if not library.exists()]:
        raise RuntimeError(f"run `make bench-peers`: CUTLASS is not built for {', '.join(missing)}")
    return {
        library.stem: functools.partial(_cutlass, ctypes.CDLL(str(library.resolve())).gemm)
        for library in libraries
    }


def _cutlass(gemm: Any, x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    out = torch.empty(len(x), len(w), dtype=torch.bfloat16, device=x.device)
    addresses = [ctypes.c_void_p(tensor.data_ptr()) for tensor in (x, w, out)]
    stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
    if status := gemm(*addresses, len(x), *w.shape, stream):
        raise RuntimeError(f"CUTLASS failed with status {status}")
    return out


def _winner(variants: dict[str, Product], inputs: Inputs) -> tuple[str, Product]:
    replays = [capture(variant, inputs) for variant in variants.values()]
    times = take_turns(replays, rounds=2, samples=2)
    return list(variants.items())[times.index(min(times))]
