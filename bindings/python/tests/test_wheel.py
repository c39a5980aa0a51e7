"""The package as pip installs it, in a new environment and an empty folder outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from raddle import _library

ROOT = Path(__file__).resolve().parents[3]


def run(*command, folder, status=0, **environment):
    """Nothing in the environment leads to the checkout's package or library."""
    hidden = ("RADDLE_LIBRARY", "PYTHONPATH", "LD_LIBRARY_PATH")
    env = {name: value for name, value in os.environ.items() if name not in hidden} | environment
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def build_wheel(folder, **options):
    return run(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, folder=folder, **options)


def install_and_run_the_demo(requirement, folder, **environment):
    """Returns the new environment's folder of programs."""
    programs, work = folder / "environment/bin", folder / "work"
    run(sys.executable, "-m", "venv", "--without-pip", programs.parent, folder=folder)
    pip = sys.executable, "-m", "pip", "--python", programs / "python"
    run(*pip, "install", "--no-compile", requirement, folder=folder, **environment)
    work.mkdir()
    shutil.copy(ROOT / "bindings/python/examples/digits.py", work)
    shutil.copy(ROOT / "examples_c/data/digits.csv", work)

    demo = run(programs / "python", "digits.py", "digits.csv", folder=work)
    assert demo == "correct: 345 of 360\n"
    assert f"at {programs.parent}/" in run(programs / "raddle", "info", folder=work)
    encoded = run(programs / "raddle", "encode", "digits.csv", "-o", "states.npy", folder=work)
    assert encoded.startswith("states.npy: 1,797 states of 7 qubits")
    return programs


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build_wheel(folder, RADDLE_WHEEL_LIBRARY=str(_library.locate()))
    (built,) = folder.glob("*.whl")
    return built


@pytest.mark.packaging
def test_the_wheel_holds_the_library_and_says_which_systems_it_needs(wheel):
    assert wheel.name.startswith(f"raddle-{_library.library().version}-py3-none-manylinux_2_")
    with zipfile.ZipFile(wheel) as archive:
        assert archive.read("raddle/libraddle.so.1") == _library.locate().read_bytes()
        assert not [name for name in archive.namelist() if "test" in name or "cache" in name]


@pytest.mark.packaging
def test_the_installed_wheel_runs_the_demo_and_has_types(wheel, tmp_path):
    programs = install_and_run_the_demo(wheel, tmp_path)
    chart = run(programs / "raddle", "bench", "--chart", "c.png", folder=tmp_path, status=1)
    assert chart == "raddle: --chart needs matplotlib, which is not installed\n"
    mypy = sys.executable, "-m", "mypy", "--python-executable", programs / "python"
    found = run(
        *mypy, "-c", "import raddle; raddle.encode([], qubits='3')", folder=tmp_path, status=1
    )
    assert 'Argument "qubits"' in found and "Found 1 error" in found


@pytest.mark.packaging
def test_a_build_without_rust_says_so(tmp_path):
    said = build_wheel(tmp_path, status=1, PATH=str(tmp_path), RADDLE_WHEEL_BACKEND="cpu")
    assert "building Raddle needs Rust" in said and "Traceback" not in said


@pytest.mark.source_build
def test_pip_builds_and_installs_the_last_commit_from_a_git_url(tmp_path):
    install_and_run_the_demo(f"git+{ROOT.as_uri()}", tmp_path, RADDLE_WHEEL_BACKEND="cpu")
