"""Puts the library into the wheel. docs/python.md lists the variables that steer it."""

import importlib.util
import json
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

CUDA_WHEELS = "cuda-toolkit[nvcc,cccl,cudart,crt,nvvm]==13.0.2"
GPU_FILES = ("/dev/nvidiactl", "/dev/dxg")
FEATURES = {"cpu": "arrow", "cuda": "arrow,cuda"}


class LibraryHook(BuildHookInterface[Any]):
    def dependencies(self) -> list[str]:
        return [CUDA_WHEELS] if _needs_fetched_nvcc() else []

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        library = _prebuilt() or _build(self.root)
        build_data["tag"] = f"py3-none-{_platform_tag(library)}"
        build_data["pure_python"] = False
        # An editable package finds the library in the checkout's target folder.
        if version != "editable":
            build_data["force_include"][str(library)] = "raddle/libraddle.so.1"


def _prebuilt() -> Path | None:
    if not (named := os.environ.get("RADDLE_WHEEL_LIBRARY")):
        return None
    if not os.path.isfile(named) or b"raddle_abi_version" not in Path(named).read_bytes():
        raise SystemExit(f"RADDLE_WHEEL_LIBRARY names {named}, which is not the Raddle library")
    return Path(named).resolve()


def _backend() -> str:
    wants_cuda = os.environ.get("RADDLE_CUDA_ARCHS") or any(map(os.path.exists, GPU_FILES))
    backend = os.environ.get("RADDLE_WHEEL_BACKEND") or ("cuda" if wants_cuda else "cpu")
    if backend not in FEATURES:
        raise SystemExit(f"RADDLE_WHEEL_BACKEND is {backend}, but must be {' or '.join(FEATURES)}")
    return backend


def _needs_fetched_nvcc() -> bool:
    if _prebuilt() or _backend() != "cuda" or os.environ.get("NVCC"):
        return False
    if (nvcc := shutil.which("nvcc")) is None:
        return True
    said = subprocess.run([nvcc, "--version"], capture_output=True, text=True).stdout
    return not any(int(major) >= 13 for major in re.findall(r"release (\d+)", said))


def _fetched_nvcc() -> dict[str, str]:
    """Without build isolation nothing was fetched, and the crate looks for a compiler itself."""
    spec = importlib.util.find_spec("nvidia")
    folders = (spec and spec.submodule_search_locations) or []
    found = (Path(folder, "cu13/bin/nvcc") for folder in folders)
    return next(({"NVCC": str(nvcc)} for nvcc in found if nvcc.is_file()), {})


def _build(root: str) -> Path:
    if shutil.which("cargo") is None:
        raise SystemExit("building Raddle needs Rust, but cargo is not on the path: see rustup.rs")
    command = ["cargo", "build", "--release", "--locked", "--no-default-features"]
    command += ["--features", FEATURES[_backend()], "--message-format=json-render-diagnostics"]
    environment = os.environ | (_fetched_nvcc() if _needs_fetched_nvcc() else {})
    done = subprocess.run(command, cwd=root, env=environment, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise SystemExit("cargo could not build the Raddle library, for the reason above")
    messages = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    files = (Path(name) for message in messages for name in message.get("filenames", []))
    if (library := next((file for file in files if file.name == "libraddle.so"), None)) is None:
        raise SystemExit("cargo made no libraddle.so: Raddle builds for Linux")
    return library


def _platform_tag(library: Path) -> str:
    """It names the newest glibc that the library needs, so that pip refuses an older system."""
    minors = [int(minor) for minor in re.findall(rb"\0GLIBC_2\.(\d+)", library.read_bytes())]
    return f"{f'manylinux_2_{max(minors)}' if minors else 'linux'}_{platform.machine()}"
