"""The package's side of a GPU call, on the mock driver: streams, captures, waits and workspaces."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from raddle._command.info import describe_backend
from support import python_environment

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
SCRIPT = HERE / "on_mock/scenarios.py"
SCENARIOS = [
    node.name
    for node in ast.parse(SCRIPT.read_text()).body
    if isinstance(node, ast.FunctionDef) and node.name.startswith(("a_", "an_", "each_", "the_"))
]


@pytest.fixture(scope="module")
def mock(tmp_path_factory):
    """The folder that holds it."""
    if not describe_backend("cuda")["built_in"]:
        pytest.skip("needs a library with CUDA kernels")
    compilers = filter(None, [os.environ.get("NVCC"), shutil.which("nvcc")])
    homes = [Path(nvcc).parent.parent for nvcc in compilers]
    homes = [
        ROOT / ".tools/cuda/nvidia/cu13",
        *homes,
        os.environ.get("CUDA_HOME", "/usr/local/cuda"),
    ]
    folder = tmp_path_factory.mktemp("mock")
    command = [os.environ.get("CC", "cc"), "-D_GNU_SOURCE", "-shared", "-fPIC"]
    command += ["-Wl,-soname,libcuda.so.1"]
    command += [f"-I{home}/include" for home in homes]
    command += [*(ROOT / "tests/embedding/mock").glob("*.c"), "-ldl", "-o", folder / "libcuda.so.1"]
    subprocess.run(command, check=True)
    (folder / "libcuda.so").symlink_to("libcuda.so.1")
    return folder


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_on_the_mock(mock, tmp_path, scenario):
    env = python_environment(LD_LIBRARY_PATH=str(mock))
    env["PYTHONPATH"] += f"{os.pathsep}{HERE}"
    command = [sys.executable, SCRIPT, scenario]
    subprocess.run(command, cwd=tmp_path, env=env, timeout=120, check=True)
