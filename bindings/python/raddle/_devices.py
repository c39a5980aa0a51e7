"""What the library can run on."""

import ctypes
import dataclasses

from . import _abi
from ._library import call

BACKENDS = {"cpu": _abi.BACKEND_CPU, "cuda": _abi.BACKEND_CUDA, "hip": _abi.BACKEND_HIP}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Device:
    """A device, or with no `index` a back end that has none. `reason` says why it is unusable."""

    backend: str
    index: int | None = None
    usable: bool = False
    reason: str = ""
    name: str = ""
    processors: int = 0
    memory_bytes: int = 0
    compute_capability: tuple[int, int] = (0, 0)


def devices() -> list[Device]:
    """Every device, the CPU first, and one entry for each back end that has none."""
    found = []
    for backend, code in BACKENDS.items():
        info = _abi.BackendInfo()
        call("backend_get_info", code, ctypes.byref(info))
        present = [_describe(backend, index) for index in range(info.device_count)]
        found += present or [Device(backend=backend, reason=info.reason.decode())]
    return found


def _describe(backend: str, index: int) -> Device:
    info = _abi.DeviceInfo()
    call("device_get_info", BACKENDS[backend], index, ctypes.byref(info))
    return Device(
        backend=backend,
        index=index,
        usable=bool(info.usable),
        reason=info.reason.decode(),
        name=info.name.decode(),
        processors=info.processors,
        memory_bytes=info.memory_bytes,
        compute_capability=(info.compute_major, info.compute_minor),
    )
