import gc
import importlib
import os

import pytest

import raddle
from support import CUDA, Host, Torch

# JAX would take most of the card from PyTorch and CuPy.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def missing_gpu():
    """Why there is no usable CUDA device, or None."""
    first = next(device for device in raddle.devices() if device.backend == "cuda")
    return None if first.usable else first.reason


def pytest_collection_modifyitems(config, items):
    """Tests that install the package run only when `-m` names their mark."""
    unasked = {"packaging", "source_build"} - set(config.option.markexpr.split())
    items[:] = [item for item in items if not any(map(item.get_closest_marker, unasked))]


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (why := missing_gpu()):
        if os.environ.get("RADDLE_REQUIRE_GPU") == "1":
            pytest.fail(f"RADDLE_REQUIRE_GPU is 1, but {why}", pytrace=False)
        pytest.skip(why)


@pytest.fixture(
    params=[
        pytest.param(Host(), id="numpy"),
        pytest.param(Torch("cpu"), id="torch", marks=pytest.mark.frameworks),
        pytest.param(CUDA, id="cuda", marks=pytest.mark.gpu),
    ]
)
def device(request):
    """Moves NumPy arrays to each back end and back."""
    return request.param


@pytest.fixture
def torch():
    # An earlier test's graph would spoil a capture if it were collected during it.
    gc.collect()
    return importlib.import_module("torch")


@pytest.fixture
def cupy():
    return importlib.import_module("cupy")
