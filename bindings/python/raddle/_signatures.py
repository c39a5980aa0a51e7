"""All that a call can learn of an argument, but for an array's address and contents.

Two calls whose arguments have equal signatures pass the same checks and pack the same structs.
"""

import dataclasses
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, cast

from ._arrays import Direct, framework_of
from ._explain import Choice
from ._packed import Packed
from ._report import Report

Signer = Callable[[Any], tuple[Hashable, int | None]]
"""Gives a value's signature, and its address if it is an array. It raises if there is none."""

# A longer list is data rather than an option.
_MOST_ENTRIES = 64


def _plain(value: Any) -> tuple[Hashable, None]:
    # 1, 1.0 and True are equal, but are not accepted in the same places.
    return (cast(Hashable, type(value)), value), None


def _float(value: float) -> tuple[Hashable, None]:
    # So are the two zeros, but they give different results.
    return (float, value or value.hex()), None


def _sequence(values: tuple[Any, ...] | list[Any]) -> tuple[Hashable, None]:
    if len(values) > _MOST_ENTRIES:
        _unsigned(values)
    signatures: list[Hashable] = [type(values)]
    for value in values:
        signature, address = (SIGNERS.get(type(value)) or learn(value))(value)
        if address is not None:
            _unsigned(values)
        signatures.append(signature)
    return tuple(signatures), None


def _numpy_scalar(value: Any) -> tuple[Hashable, None]:
    return (value.dtype, value.tobytes()), None


def _unsigned(value: object) -> tuple[Hashable, None]:
    raise TypeError(type(value))


SIGNERS: dict[type, Signer] = {
    **dict.fromkeys((type(None), bool, int, str, bytes, type), _plain),
    **dict.fromkeys((tuple, list), _sequence),
    float: _float,
    dict: lambda options: ((dict, _sequence(list(options.items()))), None),
    Choice: lambda choice: ((Choice, choice.stored), None),
    Report: lambda report: ((Report, report._context), None),
    # Weights that are packed later may get the same handle.
    Packed: lambda w: ((Packed, w._handle, w._context, w._dtype, w.shape), None),
}


def learn(value: object) -> Signer:
    """The signer of a type that is seen for the first time."""

    def is_a(module: str, kind: str) -> bool:
        return isinstance(value, getattr(sys.modules.get(module), kind, ()))

    signer: Signer = _unsigned
    if is_a("numpy", "dtype") or is_a("torch", "dtype"):
        signer = _plain
    elif is_a("numpy", "number") or is_a("numpy", "bool_"):
        signer = _numpy_scalar
    elif isinstance(framework := framework_of(value), Direct) and type(value) in framework.types:
        signer = framework.sign
    return SIGNERS.setdefault(type(value), signer)


@dataclasses.dataclass(frozen=True)
class Varying:
    """Arguments that are named as their fields are, and on which no result's shape depends."""

    growing: frozenset[str] = frozenset()
    """Arrays whose strides and second length vary."""
    scalars: Mapping[str, type] = dataclasses.field(default_factory=dict)
    """Each varies while it is of this type, int or float."""
    unless: frozenset[str] = frozenset()
    """Options with which the plan may depend on the others, so that nothing varies."""


class Form:
    """How to sign every call that has these `names`, and values of these types."""

    __slots__ = ("growing", "names", "scalars", "signers", "varied")

    def __init__(self, names: Sequence[str], values: Sequence[Any], varying: Varying) -> None:
        if not varying.unless.isdisjoint(names):
            varying = Varying()
        self.names = names
        self.signers: list[tuple[int, Signer]] = []
        self.growing: list[tuple[int, Callable[[Any], Any]]] = []
        self.scalars: list[int] = []
        for at, (name, value) in enumerate(zip(names, values, strict=True)):
            signer = SIGNERS.get(type(value)) or learn(value)
            if name in varying.growing and isinstance(getattr(signer, "__self__", None), Direct):
                self.growing.append((at, cast(Direct, framework_of(value)).sign_growing))
            elif varying.scalars.get(name) is type(value):
                self.scalars.append(at)
            elif signer is not _plain:
                self.signers.append((at, signer))
        self.varied = [at for at, _ in self.growing] + self.scalars
        """The values whose numbers `sign` gives, in their order."""

    def sign(self, values: list[Any]) -> tuple[Hashable, list[int | None], list[float]]:
        """The call's signature, each value's address if it has one, and the numbers that vary."""
        # The form holds the types, so a plain value stands for itself.
        signatures, numbers = [*values, self], []
        addresses: list[int | None] = [None] * len(values)
        for at, signer in self.signers:
            signatures[at], addresses[at] = signer(values[at])
        for at, sign_growing in self.growing:
            signatures[at], addresses[at], more = sign_growing(values[at])
            numbers += more
        for at in self.scalars:
            signatures[at] = None
            numbers.append(values[at])
        return tuple(signatures), addresses, numbers
