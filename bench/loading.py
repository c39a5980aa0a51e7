"""From host memory or a cached file to states on the device, beside Mahout QDP and PyTorch."""

import dataclasses
import functools
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch

import raddle
from case import OURS, relative_error
from runner import Measurement, Row

QUBITS, ROWS, GROUP_ROWS = 16, 2048, 64
TARGETS = {"host": 3.0, "npy": 5.0, "parquet": 1.5}
ROUNDS = 3
OUR_SAMPLES = 3
"""In each round. A peer, which takes seconds, gets one."""


def cases() -> Iterator[Measurement]:
    import pyarrow as pa
    import pyarrow.parquet as pq
    from qumat_qdp import QdpEngine, torch_ref

    host, engine = (
        np.random.default_rng(0).standard_normal((ROWS, 1 << QUBITS)),
        QdpEngine(0, "float64"),
    )

    def measure(kind: str, source: Any, read: Callable[[], Any]) -> Row:
        peers = {
            "Mahout QDP": lambda: torch.from_dlpack(engine.encode(source, QUBITS, "amplitude")),
            "PyTorch": lambda: torch_ref.amplitude_encode(torch.from_numpy(read()).cuda(), QUBITS),
        }
        return _measure(kind, source, host, peers)

    with tempfile.TemporaryDirectory() as folder:
        npy, parquet = f"{folder}/rows.npy", f"{folder}/rows.parquet"

        def read_parquet() -> Any:
            return pq.read_table(parquet)["x"].combine_chunks().values.to_numpy().reshape(ROWS, -1)

        yield functools.partial(measure, "host", host, lambda: host)
        np.save(npy, host)
        yield functools.partial(measure, "npy", npy, lambda: np.load(npy))
        column = pa.FixedSizeListArray.from_arrays(host.ravel(), 1 << QUBITS)
        pq.write_table(pa.table({"x": column}), parquet, row_group_size=GROUP_ROWS)
        yield functools.partial(measure, "parquet", parquet, read_parquet)


def _measure(kind: str, source: Any, host: Any, peers: Mapping[str, Callable[[], Any]]) -> Row:
    def start() -> raddle.Loader:
        return raddle.encode_file(source, "amplitude", QUBITS, device="cuda")

    def ours() -> None:
        loader = start()
        sum(1 for _ in loader)
        passes.append(loader.stats())

    def error_of(states: torch.Tensor) -> float:
        torch.cuda.synchronize()
        return float(f"{relative_error(states.reshape(exact.shape), exact):.2g}")

    passes: list[raddle.LoaderStats] = []
    exact = torch.nn.functional.normalize(torch.from_numpy(host).cuda())
    error = error_of(torch.cat([torch.from_dlpack(states) for _, states in start()]))
    if not error <= 1e-12:
        raise RuntimeError(f"{kind}: {OURS} is off by {error}")
    # A peer that is wrong is timed all the same, since leaving it out could only raise the ratio.
    peer_errors = {name: error_of(peer()) for name, peer in peers.items()}

    samples: dict[str, list[float]] = {name: [] for name in (OURS, *peers)}
    for _ in range(ROUNDS):
        samples[OURS] += [_microseconds(ours) for _ in range(OUR_SAMPLES)]
        for name, peer in peers.items():
            samples[name].append(_microseconds(peer))
    times = {name: round(statistics.median(each)) for name, each in samples.items()}
    passes.sort(key=lambda stats: stats.elapsed_microseconds)
    median = dataclasses.asdict(passes[len(passes) // 2])
    return {
        "case": f"{kind} q{QUBITS} x{ROWS} f64",
        "error": error,
        "peer_errors": peer_errors,
        "microseconds": times,
        "gigabytes_per_second": round(host.nbytes / times[OURS] / 1e3, 1),
        **{name: round(spent) for name, spent in median.items() if name.endswith("microseconds")},
        "ratio": round(min(times[name] for name in peers) / times[OURS], 3),
        "target": TARGETS[kind],
    }


def _microseconds(call: Callable[[], Any]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    call()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e6
