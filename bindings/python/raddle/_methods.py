"""A method of encoding and its options, as the fields that the encoder and its relatives share."""

import array
import math
import operator
from collections.abc import Iterable
from typing import Any

from . import _abi
from ._context import Desc
from ._errors import Error
from ._values import INT32_MAX, listed, real, whole

MAX_QUBITS = 40
WITHOUT_GRADIENT = ("basis", "basis-bits", "iqp", "iqp-embedding", "zz-feature-map")

Pairs = str | Iterable[Iterable[int]]


def register_size(method: str, qubits: int | None, width: int) -> int:
    """The caller's `qubits`, or else the fewest whose rows hold `width` values."""
    if qubits is not None:
        return whole("qubits", qubits, 1, MAX_QUBITS)
    if width == 0:
        raise Error("x's width is 0, but a row holds at least 1 value")
    if method == "amplitude":
        fewest = max(width - 1, 1).bit_length()
    elif method == "basis":
        raise Error("qubits is not given, but an index does not decide it")
    elif method == "iqp":
        fewest = (math.isqrt(8 * width - 7) + 1) // 2  # n qubits take n (n + 1) / 2 values
    else:
        fewest = width
    if fewest > MAX_QUBITS:
        raise Error(
            f"x's width is {width}, which for {method} encoding takes {fewest} qubits, "
            f"but the most is {MAX_QUBITS}"
        )
    return fewest


def scalar_fields(
    scale: float | None, offset: float | None, alpha: float | None
) -> tuple[int, float, float, float]:
    """The arguments' `present`, and then the three scalars that it marks."""
    if scale is None and offset is None and alpha is None:
        return 0, 0.0, 0.0, 0.0
    return (
        (scale is not None) * _abi.ENCODER_HAS_SCALE
        | (offset is not None) * _abi.ENCODER_HAS_OFFSET
        | (alpha is not None) * _abi.ENCODER_HAS_ALPHA,
        0.0 if scale is None else real("scale", scale),
        0.0 if offset is None else real("offset", offset),
        0.0 if alpha is None else real("alpha", alpha),
    )


def reps_field(reps: int | None) -> int:
    return 0 if reps is None else whole("reps", reps, 1, INT32_MAX)


def pairing_fields(pairs: Any) -> Desc:
    """A description's fields from `pairing` on. A list is bytes, so its value finds its plan."""
    if isinstance(pairs, str):
        return (listed("pairs", pairs, _abi.PAIRING),)
    qubits = array.array("i", pair_list(pairs))
    return _abi.PAIRING_LIST, qubits.tobytes(), len(qubits) // 2


def pair_list(pairs: Any) -> list[int]:
    """Each pair's two qubits in turn."""
    try:
        return [_qubit(qubit) for j, k in pairs for qubit in (j, k)]
    except (TypeError, ValueError, Error):
        names = ", ".join(map(repr, _abi.PAIRING))
        raise Error(f"pairs must be {names} or a list of pairs of qubits, like [(0, 2)]") from None


def _qubit(value: Any) -> int:
    return whole("a qubit", operator.index(value), ~INT32_MAX, INT32_MAX)
