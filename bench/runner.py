"""Runs the tables that the command line names, and writes one JSON file for each."""

import argparse
import datetime
import importlib.metadata
import json
import math
import subprocess
import time
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).parent

Row = dict[str, Any]
Measurement = Callable[[], Row]
"""Sets one case up and measures it, so that it can fail without ending its table."""
Tables = Mapping[str, Callable[[], Iterator[Measurement]]]


class Summary(NamedTuple):
    """A table's figures as a whole."""

    figures: dict[str, Any]
    is_met: bool


def deferred(make: Callable[..., Any], *args: Any, **options: Any) -> Measurement:
    """Of the case that `make` returns."""
    return lambda: make(*args, **options).measure()


def main(
    about: str,
    tables: Tables,
    summaries: Mapping[str, Callable[[list[Row]], Summary]],
    prepare: Callable[[], dict[str, Any]],
) -> None:
    """`prepare` describes the machine."""
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("tables", nargs="*", help=f"of {', '.join(tables)}; the default is all")
    parser.add_argument("--results", type=Path, default=HERE / "results", help="a folder")
    options = parser.parse_args()
    if unknown := set(options.tables) - set(tables):
        parser.error(f"there is no table named {min(unknown)}")
    options.results.mkdir(parents=True, exist_ok=True)
    setup = {"date": datetime.date.today().isoformat(), "commit": _commit(), **prepare()}
    missed, failed = [], []
    print(json.dumps(setup))
    for table in options.tables or tables:
        started = time.monotonic()
        rows, failures = _measure(table, tables[table])
        results = {"setup": setup, "rows": rows, "failures": failures}
        failed += [table] * bool(failures)
        missed += [f"{table} {row['case']}" for row in rows if _misses_target(row)]
        if rows and table in summaries:
            results["summary"], is_met = summaries[table](rows)
            print(table, results["summary"], sep=" | ")
            missed += [f"{table} as a whole"] * (not is_met)
        if rows:
            (options.results / f"{table}.json").write_text(json.dumps(results, indent=1) + "\n")
        print(f"{table} took {time.monotonic() - started:.0f} s", flush=True)
    complaints = {"cases failed in": failed, "short of the target:": missed}
    if lines := [f"{what} {', '.join(names)}" for what, names in complaints.items() if names]:
        raise SystemExit("\n".join(lines))


def _measure(table: str, cases: Callable[[], Iterator[Measurement]]) -> tuple[list[Row], list[str]]:
    """The rows of the cases that ran, and why each of the others did not."""
    rows, failures = [], []

    def record(why: Exception) -> None:
        traceback.print_exc(limit=-2)
        failures.append(f"{type(why).__name__}: {why}")

    try:
        for measure in cases():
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
    return not (row.get("target") or 0) <= row.get("ratio", 0) <= row.get("limit", math.inf)


def versions(names: Collection[str]) -> dict[str, Any]:
    installed = {
        one.name.replace("_", "-"): one.version for one in importlib.metadata.distributions()
    }
    return {name: installed[name] for name in sorted(names) if name in installed}


def output(*command: str) -> str:
    return subprocess.run(command, cwd=HERE, capture_output=True, text=True).stdout.strip()


def _commit() -> str:
    packed = HERE / "commit"
    if packed.exists():
        return packed.read_text().strip()
    return output("git", "describe", "--always", "--dirty")
