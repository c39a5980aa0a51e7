"""Measures the CPU back end beside its peers, and writes one JSON file for each table."""

from typing import Any

import numpy as np
import threadpoolctl
import torch

import raddle
import runner

from . import attention, circuits, layers, scaling, states
from .race import THREADS, race

TABLES: runner.Tables = {
    "cpu-amplitude": states.amplitude_cases,
    "cpu-circuits": circuits.cases,
    "cpu-gram": states.gram_cases,
    "cpu-decode": attention.decode_cases,
    "cpu-prefill": attention.prefill_cases,
    "cpu-int8": layers.cases,
    "cpu-scaling": scaling.cases,
}
PEERS = ("numpy", "onnxruntime", "pennylane-lightning", "qiskit-aer", "torch")


def _setup() -> dict[str, Any]:
    torch.manual_seed(0)
    torch.set_num_threads(THREADS)
    threadpoolctl.threadpool_limits(THREADS)
    with open("/proc/cpuinfo") as lines:
        model = next((line for line in lines if line.startswith("model name")), ":unnamed")
    source, copy, square = torch.randn(1 << 26), torch.empty(1 << 26), torch.randn(2048, 2048)
    array = square.numpy()
    times = race(
        {
            "copy": lambda: copy.copy_(source),
            "PyTorch": lambda: square @ square,
            "NumPy": lambda: np.matmul(array, array),
        }
    )
    return {
        "processor": model.partition(":")[2].strip(),
        "device": raddle.devices()[0].name,
        "threads": THREADS,
        "versions": runner.versions(PEERS),
        "copy_gigabytes_per_second": round(2 * source.nbytes / times.pop("copy") / 1e3),
        # They show whether the peers' BLAS has found its best kernels.
        "matmul_gigaflops": {name: round(2 * 2048**3 / time / 1e3) for name, time in times.items()},
    }


runner.main(__doc__, TABLES, {}, _setup)
