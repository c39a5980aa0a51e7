"""Lists the versions, back ends and devices, and says why a back end is missing."""

import argparse
import ctypes
import dataclasses
import importlib.metadata
import json
import platform
from typing import Any

from .. import _abi
from .._devices import BACKENDS, devices
from .._library import call, library


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the same as JSON")


def run(options: argparse.Namespace) -> None:
    found = _gather()
    print(json.dumps(found, indent=2) if options.json else "\n".join(_lines(found)))


def package_version() -> str:
    try:
        return importlib.metadata.version("raddle")
    except importlib.metadata.PackageNotFoundError:
        return "(not installed)"


def _gather() -> dict[str, Any]:
    loaded = library()
    return {
        "package": package_version(),
        "python": platform.python_version(),
        "library": {"version": loaded.version, "abi": loaded.abi, "path": str(loaded.path)},
        "backends": {name: describe_backend(name) for name in BACKENDS},
    }


def describe_backend(name: str) -> dict[str, Any]:
    info = _abi.BackendInfo()
    call("backend_get_info", BACKENDS[name], ctypes.byref(info))
    present = [each for each in devices() if each.backend == name and each.index is not None]
    return {
        "built_in": bool(info.built_in),
        "driver_version": info.driver_version,
        "reason": info.reason.decode(),
        "devices": [dataclasses.asdict(device) for device in present],
    }


def _lines(found: dict[str, Any]) -> list[str]:
    loaded = found["library"]
    major, minor = loaded["abi"]
    rows = [
        ("package", f"{found['package']}, on Python {found['python']}"),
        ("library", f"{loaded['version']}, ABI {major}.{minor}, at {loaded['path']}"),
    ]
    for name, backend in found["backends"].items():
        if version := backend["driver_version"]:
            is_cuda = name == "cuda"
            shown = f"for CUDA {version // 1000}.{version % 1000 // 10}" if is_cuda else version
            rows.append((name, f"driver {shown}"))
        if not backend["devices"]:
            rows.append((name, f"missing: {backend['reason']}"))
        for device in backend["devices"]:
            rows.append((name if name == "cpu" else f"{name}:{device['index']}", _device(device)))
    return [f"{label:<9}{text}" for label, text in rows]


def _device(device: dict[str, Any]) -> str:
    is_cpu = device["backend"] == "cpu"
    parts = [
        device["name"],
        "" if is_cpu else "compute capability {}.{}".format(*device["compute_capability"]),
        f"{device['processors']} {'processors' if is_cpu else 'multiprocessors'}",
        f"{device['memory_bytes'] / 2**30:.1f} GiB",
        "" if device["usable"] else f"unusable: {device['reason']}",
    ]
    return ", ".join(filter(None, parts))
