"""Measures Raddle beside its peers, and writes one JSON file for each table."""

import argparse
import datetime
import importlib.metadata
import json
import subprocess
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

import amplitude
import bounds
import chains
import chooser
import decode
import gram
import layer_chooser
import layers
import loading
import methods
import prefill
from case import Measurement, Row
from timing import Contender, race

HERE = Path(__file__).parent
TABLES: dict[str, Callable[[], Iterator[Measurement]]] = {
    "amplitude": amplitude.cases,
    "methods": methods.cases,
    "loading": loading.cases,
    "gram": gram.cases,
    "gram-other": gram.other_cases,
    "decode": decode.cases,
    "decode-other": decode.other_cases,
    "bounds": bounds.cases,
    "chunk": prefill.chunk_cases,
    "prefill": prefill.cases,
    "prefill-sm80": prefill.sm80_cases,
    "chooser": chooser.cases,
    "prefill-other": prefill.other_cases,
    "int8": layers.cases,
    "chain": chains.cases,
    "int8-other": layers.other_cases,
    "int8-chooser": layer_chooser.cases,
}
SUMMARIES = {
    "prefill": prefill.summary,
    "chooser": chooser.summary,
    "int8-chooser": layer_chooser.summary,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"of {', '.join(TABLES)}; the default is all")
    parser.add_argument("--results", type=Path, default=HERE / "results", help="a folder")
    options = parser.parse_args()
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"there is no table named {min(unknown)}")
    if not torch.cuda.is_available():
        raise SystemExit("the benchmark needs a CUDA device, and PyTorch finds none")

    torch.manual_seed(0)
    options.results.mkdir(parents=True, exist_ok=True)
    setup, missed, failed = _setup(), [], []
    print(json.dumps(setup))
    for table in options.tables or TABLES:
        started = time.monotonic()
        rows, failures = _measure(table)
        results = {"setup": setup, "rows": rows, "failures": failures}
        failed += [table] * bool(failures)
        missed += [f"{table} {row['case']}" for row in rows if _misses_target(row)]
        if rows and table in SUMMARIES:
            results["summary"], is_met = SUMMARIES[table](rows)
            print(table, results["summary"], sep=" | ")
            missed += [f"{table} as a whole"] * (not is_met)
        if rows:
            (options.results / f"{table}.json").write_text(json.dumps(results, indent=1) + "\n")
        print(f"{table} took {time.monotonic() - started:.0f} s", flush=True)
    complaints = {"cases failed in": failed, "below the target for an H100:": missed}
    if lines := [f"{what} {', '.join(names)}" for what, names in complaints.items() if names]:
        raise SystemExit("\n".join(lines))


def _measure(table: str) -> tuple[list[Row], list[str]]:
    """The rows of the cases that ran, and why each of the others did not."""
    rows, failures = [], []

    def record(why: Exception) -> None:
        traceback.print_exc(limit=-2)
        failures.append(f"{type(why).__name__}: {why}")

    try:
        for measure in TABLES[table]():
            try:
                rows.append(row := measure())
                print(table, *(f"{value}" for value in row.values()), sep=" | ", flush=True)
            except Exception as why:
                record(why)
    except Exception as why:
        # The table itself cannot go on, as when a peer is not installed.
        record(why)
    return rows, failures


def _misses_target(row: Row) -> bool:
    return row.get("target") is not None and row["ratio"] < row["target"]


def _setup() -> dict[str, Any]:
    card = torch.cuda.get_device_properties(0)
    versions = {
        distribution.name: distribution.version
        for distribution in importlib.metadata.distributions()
        if distribution.name.replace("_", "-") in ("torch", "qumat-qdp", "fa3-fwd", "pyarrow")
    }
    source = torch.randn(1 << 28, device="cuda")
    copy = race({"copy": Contender(torch.neg)}, [(source,)])["copy"]
    packed = HERE / "commit"
    return {
        "date": datetime.date.today().isoformat(),
        "commit": packed.read_text().strip()
        if packed.exists()
        else _output("git", "describe", "--always", "--dirty"),
        "card": card.name,
        "driver": _output(
            "nvidia-smi", "--id=0", "--query-gpu=driver_version", "--format=csv,noheader"
        ),
        "versions": dict(sorted(versions.items())) | {"cudnn": torch.backends.cudnn.version()},
        # Two transfers a clock; the clock is in kHz and the width in bits.
        "peak_terabytes_per_second": round(card.memory_clock_rate * card.memory_bus_width / 4e9, 2),
        "copy_terabytes_per_second": round(2 * source.nbytes / copy / 1e6, 2),
    }


def _output(*command: str) -> str:
    return subprocess.run(command, cwd=HERE, capture_output=True, text=True).stdout.strip()


if __name__ == "__main__":
    main()
