"""All that a call can learn of an argument, but for an array's address and contents.

Two calls whose arguments have equal signatures pass the same checks and pack the same structs.
"""

import dataclasses
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, cast

from . import _abi
from ._arrays import Direct, framework_of
from ._explain import Choice
from ._frames import WORD_BYTES
from ._generated import Source
from ._packed import Packed
from ._report import Report
from ._values import is_a

Signer = Callable[[Any], Hashable]
"""Gives the signature of a value that is no array. It raises if there is none."""

# A longer list is data rather than an option.
_MOST_ENTRIES = 64
_GROWING_RANK = 4


def _plain(value: Any) -> Hashable:
    # 1, 1.0 and True are equal, but are not accepted in the same places.
    return cast(Hashable, type(value)), value


def _float(value: float) -> Hashable:
    # So are the two zeros, but they give different results.
    return float, value or value.hex()


def _sequence(values: tuple[Any, ...] | list[Any]) -> Hashable:
    if len(values) > _MOST_ENTRIES:
        _unsigned(values)
    return cast(Hashable, type(values)), *[_signer(value)(value) for value in values]


def _numpy_scalar(value: Any) -> Hashable:
    return value.dtype, value.tobytes()


def _unsigned(value: object) -> Hashable:
    raise TypeError(type(value))


_SIGNERS: dict[type, Signer] = {
    **dict.fromkeys((type(None), bool, int, str, bytes, type), _plain),
    **dict.fromkeys((tuple, list), _sequence),
    float: _float,
    dict: lambda options: (dict, _sequence(list(options.items()))),
    Choice: lambda choice: (Choice, choice.stored),
    Report: lambda report: (Report, report._context),
    # Weights that are packed later may get the same handle.
    Packed: lambda w: (Packed, w._handle, w._context, w._dtype, w.shape),
}


def _signer(value: object) -> Signer:
    return _SIGNERS.get(type(value)) or _SIGNERS.setdefault(type(value), _identify(value))


def _identify(value: object) -> Signer:
    if is_a(value, "numpy", "dtype") or is_a(value, "torch", "dtype"):
        return _plain
    if is_a(value, "numpy", "number") or is_a(value, "numpy", "bool_"):
        return _numpy_scalar
    return _unsigned


def _direct(value: object) -> Direct | None:
    """The framework of an array that has a signature."""
    framework = framework_of(value)
    return framework if isinstance(framework, Direct) and type(value) in framework.types else None


@dataclasses.dataclass(frozen=True)
class Varying:
    """Arguments that are named as their fields are, and on which no result's shape depends."""

    growing: frozenset[str] = frozenset()
    """Arrays of rank 4 whose strides and second length vary."""
    packed_by: str | None = None
    """An option with which those have another rank, and do not vary."""
    scalars: Mapping[str, type] = dataclasses.field(default_factory=dict)
    """Each varies while it is of this type, int or float."""
    unless: frozenset[str] = frozenset()
    """Options with which the plan may depend on the others, so that nothing varies."""


class Part(NamedTuple):
    """A number of argument `at` that is no part of its signature."""

    at: int
    offset: int | None = None
    """Its place within the argument's field, or None for an array's address."""
    is_real: bool = False


class Form:
    """How to sign every call that has these `names`, and values of these types.

    `sign(values)` gives the call's signature and its numbers, which `parts` describes.
    """

    __slots__ = ("names", "parts", "sign")

    def __init__(self, names: Sequence[str], values: Sequence[Any], varying: Varying) -> None:
        given = {name for name, value in zip(names, values, strict=True) if value is not None}
        if not varying.unless.isdisjoint(given):
            varying = Varying()
        growing = frozenset() if varying.packed_by in given else varying.growing

        source = Source("values")
        # A token stands for the names and types. The form itself would make a cycle.
        terms, parts = [source.name(object())], dict[Part, str]()
        for at, own in enumerate(source.unpack("value", len(values), "values")):
            signer = _signer(value := values[at])
            if varying.scalars.get(names[at]) is type(value):
                parts[Part(at, 0, type(value) is float)] = own
            elif signer is _plain:
                terms.append(own)
            elif signer is _unsigned and (framework := _direct(value)):
                traits = framework.traits(source, own)
                parts[Part(at)] = traits.address
                if names[at] in growing:
                    layout = _growing(source, own, at, traits.strides, traits.unit, parts)
                else:
                    layout = [f"{own}.shape", traits.strides]
                terms += [traits.kind, *layout]
            else:
                terms.append(f"{source.name(signer)}({own})")
        source.add(f"return ({', '.join(terms)},), [{', '.join(parts.values())}]")
        self.names, self.parts, self.sign = names, list(parts), source.function()


def _growing(
    source: Source, array: str, at: int, strides: str, unit: str | None, parts: dict[Part, str]
) -> list[str]:
    """Adds what varies in a growing array to `parts`, and returns the lengths that do not."""
    outer, length, *inner = source.unpack(f"{array}_length", _GROWING_RANK, f"{array}.shape")
    steps = source.unpack(f"{array}_stride", _GROWING_RANK, strides)
    if unit is not None:
        source.add(f"{array}_unit = {unit}")
        source.add(f"if ({' | '.join(steps)}) % {array}_unit: raise ValueError")
        steps = [f"{step} // {array}_unit" for step in steps]
    parts[Part(at, _abi.Tensor.shape.offset + WORD_BYTES)] = length
    for axis, step in enumerate(steps):
        parts[Part(at, _abi.Tensor.strides.offset + WORD_BYTES * axis)] = step
    return [outer, *inner]
