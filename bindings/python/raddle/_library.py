"""Finding and loading the library, at its first use, and calling it."""

import ctypes
import functools
import os
import weakref
from pathlib import Path
from typing import Any, NamedTuple

from . import _abi
from ._errors import Error, Status


class Library(NamedTuple):
    path: Path
    version: str
    abi: tuple[int, int]
    functions: dict[str, Any]


def locate() -> Path:
    if named := os.environ.get("RADDLE_LIBRARY"):
        if not os.path.isfile(named):
            raise Error(f"RADDLE_LIBRARY names {named}, which is not a file", Status.UNAVAILABLE)
        return Path(named).absolute()
    package = Path(__file__).resolve().parent
    places = [package / "libraddle.so", package / f"libraddle.so.{_abi.ABI_MAJOR}"]
    advice = "install the package again"
    if package.parts[-3:-1] == ("bindings", "python"):
        places.append(package.parents[2] / "target" / "release" / "libraddle.so")
        advice = "run `make library`"
    for place in places:
        if place.is_file():
            return place
    message = f"libraddle.so was not found: {advice}, or name it in RADDLE_LIBRARY"
    raise Error(message, Status.UNAVAILABLE)


@functools.cache
def library() -> Library:
    path = locate()
    try:
        loaded = ctypes.CDLL(str(path))
    except OSError as why:
        raise Error(f"cannot load the Raddle library: {why}", Status.UNAVAILABLE) from None
    if not hasattr(loaded, "raddle_abi_version"):
        raise Error(f"{path} is not the Raddle library", Status.UNAVAILABLE)
    major, minor = divmod(loaded.raddle_abi_version(), 1 << 16)
    if major != _abi.ABI_MAJOR or minor < _abi.ABI_MINOR:
        raise Error(
            f"{path} has ABI {major}.{minor}, but this package needs "
            f"{_abi.ABI_MAJOR}.{_abi.ABI_MINOR} or a later {_abi.ABI_MAJOR}.x",
            Status.UNAVAILABLE,
        )

    def declared(name: str, result: Any, *parameters: Any) -> Any:
        if (function := getattr(loaded, f"raddle_{name}", None)) is None:
            message = f"{path} is older than this package: it lacks raddle_{name}"
            raise Error(message, Status.UNAVAILABLE)
        function.restype, function.argtypes = result, parameters
        return function

    found = {name: declared(name, *prototype) for name, prototype in _abi.FUNCTIONS.items()}
    return Library(path, declared("version", ctypes.c_char_p)().decode(), (major, minor), found)


@functools.cache
def functions() -> dict[str, Any]:
    """The library's functions, by their names without the prefix."""
    return library().functions


def call(name: str, *arguments: object) -> None:
    """Calls a function whose last parameter is a `raddle_error *`, and raises its failure."""
    error = _abi.Error()
    if status := functions()[name](*arguments, ctypes.byref(error)):
        raise Error(error.message.decode(errors="replace"), status)


def produce(name: str, *arguments: object) -> int:
    """Calls a function that stores a handle or an address, and returns that."""
    result = ctypes.c_void_p()
    call(name, *arguments, ctypes.byref(result))
    return result.value or 0


def release_with(owner: object, name: str, *arguments: object) -> None:
    """Calls a function when `owner` is collected, but not at exit, when threads may yet run."""
    weakref.finalize(owner, functions()[name], *arguments).atexit = False
