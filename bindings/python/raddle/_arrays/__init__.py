"""The kinds of array, and telling them apart without importing any."""

import functools
from collections.abc import Callable
from typing import Any

from .._context import HOST, Place
from .._errors import Error
from .._values import is_a
from .base import Direct, Framework, View
from .dlpack import DLPack, Jax
from .ndarray import CuPy, NumPy
from .pytorch import PyTorch
from .resident import Resident, Residents

__all__ = ["PROTOCOL", "Direct", "Framework", "View", "framework_of", "leader"]

PROTOCOL = DLPack()

_KNOWN: list[tuple[str, str, Callable[[], Framework]]] = [
    ("torch", "Tensor", functools.cache(PyTorch)),
    ("cupy", "ndarray", functools.cache(CuPy)),
    ("jax", "Array", functools.cache(Jax)),
]
_numpy = functools.cache(NumPy)
_by_type: dict[type, Framework] = {Resident: Residents()}


def framework_of(array: object) -> Framework:
    return _by_type.get(type(array)) or _by_type.setdefault(type(array), _identify(array))


def _identify(array: object) -> Framework:
    if is_a(array, "numpy.ma", "MaskedArray"):
        raise Error("a masked array would lose its mask: pass its filled() instead")
    for module, kind, framework in _KNOWN:
        if is_a(array, module, kind):
            return framework()
    is_foreign = hasattr(array, "__dlpack__") and not is_a(array, "numpy", "ndarray")
    return PROTOCOL if is_foreign else _numpy()


def leader(arrays: tuple[Any, ...]) -> tuple[Any, Framework, Place]:
    """The array that decides a call's device and kind: the first on a GPU, or else the first."""
    for array in arrays:
        if array is not None:
            framework = framework_of(array)
            if (place := framework.place(array)) != HOST:
                return array, framework, place
    return arrays[0], framework_of(arrays[0]), HOST
