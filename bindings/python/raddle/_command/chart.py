"""Rates as bars, in text and as a picture."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any, BinaryIO, NamedTuple

from .._arrays.base import require

_FORMATS = (".png", ".svg", ".pdf")
_TEXT_BAR = 20


class Bar(NamedTuple):
    label: str
    rate: float
    microseconds: float
    kernel: str


class Panel(NamedTuple):
    """Bars that share a scale."""

    title: str
    unit: str
    bars: Sequence[Bar]


def file_name(name: str) -> str:
    if PurePath(name).suffix.lower() not in _FORMATS:
        raise argparse.ArgumentTypeError(f"{name!r} does not end in {' or '.join(_FORMATS)}")
    return name


def as_text(panel: Panel) -> str:
    block = "█" if (sys.stdout.encoding or "").lower().startswith("utf") else "#"
    most, lines = max(bar.rate for bar in panel.bars), [panel.title]
    for bar in panel.bars:
        drawn = block * max(1, round(_TEXT_BAR * bar.rate / most))
        figures = f"{_figure(bar.rate):>7} {panel.unit:<7} {bar.microseconds:>8,.0f} us"
        lines.append(f"  {bar.label:<27} {drawn:<{_TEXT_BAR}} {figures}  {bar.kernel}")
    return "\n".join(lines)


def require_matplotlib() -> Any:
    return require("matplotlib.figure", "--chart")


def draw(title: str, panels: Sequence[Panel], file: BinaryIO, name: str) -> None:
    size = 8, 0.5 + 1.4 * len(panels)
    figure = require_matplotlib().Figure(figsize=size, layout="constrained")
    figure.suptitle(f"Raddle on {title}")
    for axes, panel in zip(figure.subplots(len(panels), squeeze=False).flat, panels, strict=True):
        drawn = axes.barh([bar.label for bar in panel.bars], [bar.rate for bar in panel.bars])
        axes.bar_label(drawn, [_figure(bar.rate) for bar in panel.bars], padding=3)
        axes.set_title(f"{panel.title} ({panel.unit})", loc="left", fontsize="medium")
        axes.invert_yaxis()
        axes.margins(x=0.12)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(file, format=PurePath(name).suffix[1:].lower(), dpi=120)


def _figure(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"
