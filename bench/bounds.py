"""One plan with loose bounds, beside a plan made for each small case alone."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

import amplitude
import attention
import raddle
from runner import Measurement, deferred
from timing import Contender

SAME_SPEED = 0.97
LOOSE_ATTENTION = {"max_batch": 1024, "max_q_len": 8192, "max_kv_len": 1 << 20}


def cases() -> Iterator[Measurement]:
    for rows in (1, 64):
        exact = _exact_plan(raddle.encode)
        yield deferred(
            amplitude.case, 16, rows, torch.float32, exact, SAME_SPEED, bounds={"max_rows": 1 << 20}
        )
    for kv_len in (128, 1024, 8192):
        shape, exact = attention.Shape(1, 32, 8, 1, kv_len, 128), _exact_plan(raddle.attention)
        yield deferred(attention.case, shape, exact, SAME_SPEED, bounds=LOOSE_ATTENTION)


def _exact_plan(operation: Callable[..., Any]) -> dict[str, Contender]:
    return {"Exact plan": Contender(functools.partial(operation, check=False, bounds="exact"))}
