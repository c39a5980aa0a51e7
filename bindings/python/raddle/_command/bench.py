"""Times each operation on this machine's GPU, or its CPU, and draws a chart."""

import argparse
import contextlib
import functools
import statistics
import time

from .. import _abi
from .._arrays.resident import Resident
from .._context import Context
from .._encode_file import context_of
from .._explain import explain
from . import chart, flags
from .output import whole_file
from .workloads import UNITS, WORKLOADS, Case, Workload

_SAMPLES = 5


def declare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("workloads", nargs="*", type=_workload, help=f"of {', '.join(WORKLOADS)} (default: all)")
    add("--chart", type=chart.file_name, metavar="FILE", help="also draw it as .png, .svg or .pdf")
    flags.declare_force(parser)
    flags.declare_device(parser)
    add("--seconds", type=_seconds, default=0.2, help="spent timing each case (default: 0.2)")


def run(options: argparse.Namespace) -> None:
    device = flags.chosen_device(options)
    context, panels = context_of(device), []
    with contextlib.ExitStack() as stack:
        if options.chart is not None:
            chart.require_matplotlib()
            file = stack.enter_context(whole_file(options.chart, options.force))
        detail = f" ({device})" if context.is_gpu else f", threads: {context.processors}"
        print(title := context.model + detail, flush=True)
        for workload in options.workloads or WORKLOADS.values():
            cases = workload.cases(context)
            bars = [_measure(context, case, workload.unit, options.seconds) for case in cases]
            panels.append(panel := chart.Panel(workload.title, workload.unit, bars))
            print(f"\n{chart.as_text(panel)}", flush=True)
        if options.chart is not None:
            chart.draw(title, panels, file, options.chart)


def _measure(context: Context, case: Case, unit: str, seconds: float) -> chart.Bar:
    """The median of a few runs of calls that are enqueued back to back, and waited for once."""
    choice = explain(case.function, *case.inputs, **case.options)
    out = case.function(*case.inputs, **case.options)
    workspace = Resident(context, (choice.workspace_bytes,), _abi.DTYPE["uint8"])
    call = functools.partial(
        case.function, *case.inputs, out=out, workspace=workspace, **case.options
    )

    def sample(calls: int) -> float:
        context.wait(0)
        start = time.perf_counter()
        for _ in range(calls):
            call()
        context.wait(0)
        return (time.perf_counter() - start) / calls

    calls = max(1, round(seconds / _SAMPLES / min(sample(1), sample(1))))
    spent = statistics.median(sample(calls) for _ in range(_SAMPLES))
    return chart.Bar(case.label, case.work / spent / UNITS[unit], spent * 1e6, choice.kernel)


def _workload(name: str) -> Workload:
    if name not in WORKLOADS:
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(WORKLOADS)}")
    return WORKLOADS[name]


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) <= 3600:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 3600")
