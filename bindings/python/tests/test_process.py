"""The package as a guest in a process: imports, the library, threads, forks and caches."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import raddle
from raddle import _context, _library
from support import (
    PACKAGE,
    assert_attention,
    assert_states,
    random,
    random_qkv,
    refused,
    run_python,
)

FIRST_CALL = """
import raddle
try:
    print(raddle.devices()[0].backend)
except raddle.Error as error:
    print(error.status.name, error)
"""


def test_importing_loads_no_framework():
    code = "import sys, raddle; print({'numpy', 'torch', 'cupy', 'jax'} & set(sys.modules))"
    assert run_python(code) == "set()"


def test_the_library_is_found_inside_the_package(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "raddle", ignore=shutil.ignore_patterns("*.so*"))
    environment = dict(PYTHONPATH=str(tmp_path), PYTHONSAFEPATH="1", RADDLE_LIBRARY="")
    assert run_python(FIRST_CALL, **environment).startswith("UNAVAILABLE libraddle.so was not")
    shutil.copy(_library.locate(), copy / "libraddle.so")
    assert run_python(FIRST_CALL, **environment) == "cpu"


@pytest.mark.parametrize(
    ("version", "words"),
    [(None, "not a file"), (9, "ABI 0.9"), (2 << 16, "ABI 2.0"), (1 << 16, "is older than")],
)
def test_a_missing_or_unfit_library_is_one_clear_line(tmp_path, version, words):
    library = tmp_path / "libraddle.so"
    if version is not None:
        source = f"unsigned raddle_abi_version(void) {{ return {version}; }}"
        command = [os.environ.get("CC", "cc"), "-shared", "-fPIC", "-xc", "-", "-o", library]
        subprocess.run(command, input=source, text=True, check=True)
    (line,) = run_python(FIRST_CALL, RADDLE_LIBRARY=str(library)).splitlines()
    assert line.startswith("UNAVAILABLE") and words in line and str(library) in line


def test_every_back_end_is_listed_with_a_device_or_a_reason():
    found = raddle.devices()
    assert (found[0].backend, found[0].index, found[0].usable) == ("cpu", 0, True)
    assert {device.backend for device in found} == {"cpu", "cuda", "hip"}
    assert all(device.usable != bool(device.reason) for device in found)


THREADS_OF_A_LARGE_CALL = """
import os, numpy, raddle
x, before = numpy.ones((256, 4096)), len(os.listdir("/proc/self/task"))
os.environ["RADDLE_CPU_THREADS"] = os.environ["ASKED"]
assert (raddle.encode(x) == 1 / 64).all()
os.environ["RADDLE_CPU_THREADS"] = "no longer read"
raddle.encode(x[1:])
started = len(os.listdir("/proc/self/task")) - before
print(raddle._context.context_at(raddle._context.HOST).processors, started > 0)
"""


@pytest.mark.parametrize("asked", ["1", "3", "0", ""])
def test_the_environment_sets_the_cpus_threads_at_the_first_call(asked):
    threads = int(asked or 0) or raddle.devices()[0].processors
    assert run_python(THREADS_OF_A_LARGE_CALL, ASKED=asked) == f"{threads} {threads > 1}"


@pytest.mark.parametrize("asked", ["-1", "two", "2.0", " 2", "1\n", "1025", str(2**32 + 1)])
def test_a_bad_count_of_threads_is_refused(monkeypatch, asked):
    monkeypatch.setenv("RADDLE_CPU_THREADS", asked)
    monkeypatch.setattr(_context, "_contexts", {})
    with refused("^RADDLE_CPU_THREADS is '.*', but must be a whole number from 1 to 1024"):
        raddle.fidelity([1.0, 2.0], range(2))
    monkeypatch.setenv("RADDLE_CPU_THREADS", "1024")
    assert _context.context_at(_context.HOST).processors == 1024


def test_the_environment_sets_the_cpus_tier(monkeypatch):
    monkeypatch.setattr(_context, "_contexts", {})
    monkeypatch.setenv("RADDLE_CPU_TIER", "sse")
    with refused("^RADDLE_CPU_TIER is 'sse', but must be 'portable' or 'avx2'"):
        raddle.encode([1.0, 2.0])
    monkeypatch.setenv("RADDLE_CPU_TIER", "portable")
    assert _context.context_at(_context.HOST).model.endswith("portable)")


def test_threads_get_their_own_results_and_errors():
    def work(seed):
        x, qkv = random(64, 512, seed=seed), random_qkv(heads=6, kv_heads=3, seed=seed)
        bad = x.copy()
        bad[seed] = 0
        for _ in range(10):
            assert_states(raddle.encode(x), x)
            with refused(f"^row {seed} has zero norm$", raddle.Status.BAD_DATA):
                raddle.encode(bad)
            out = raddle.attention(*qkv, splits=5)
        assert_attention(out, qkv)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_a_forked_child_runs_after_the_parent_has_started_threads():
    code = """
import os, signal, numpy, raddle
x = numpy.ones((256, 4096))
states = raddle.encode(x)
if os.fork() == 0:
    signal.alarm(30)
    os._exit(0 if (raddle.encode(x) == states).all() and raddle.encode(x, qubits=13).any() else 1)
print(os.wait()[1])
"""
    assert run_python(code) == "0"


@pytest.mark.parametrize("splits", [None, 2])
def test_a_growing_cache_does_not_plan_at_every_step(splits):
    q, k, v = random_qkv(kv_len=200, d=24)
    plans = _context.context_at(_context.HOST)._plans
    before = len(plans)
    for length in range(1, 200):
        raddle.attention(q, k[:, :length], v[:, :length], splits=splits, scale=1 / length)
    assert len(plans) == before + 1


def test_results_never_share_memory():
    x = random(2, 4)
    assert not np.shares_memory(raddle.encode(x), raddle.encode(x))
