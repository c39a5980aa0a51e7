"""The flags that several commands share."""

import argparse
import contextlib
from typing import Any

from .. import _abi
from .._devices import devices
from .._encode_file import FORMATS

_ENCODING = "method qubits dtype bit_order scale offset pad_with reps alpha pairs bad_rows"
_READING = "columns nulls format header delimiter decimal batch_rows"


def declare_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", help="cpu, cuda or cuda:N (default: the first usable GPU, or else the CPU)"
    )


def chosen_device(options: argparse.Namespace) -> str:
    if options.device is not None:
        return str(options.device)
    cards = (each for each in devices() if each.usable and each.backend != "cpu")
    return next((f"{card.backend}:{card.index}" for card in cards), "cpu")


def declare_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-f", "--force", action="store_true", help="replace a file that exists")


def declare_conversion(parser: argparse.ArgumentParser) -> None:
    """Those of a command that encodes files and writes an array."""
    add = parser.add_argument
    add("-o", "--output", required=True, metavar="FILE", help="the .npy file to write")
    declare_force(parser)
    declare_device(parser)
    add("-q", "--quiet", action="store_true", help="print nothing but an error")

    add = parser.add_argument_group("encoding").add_argument
    methods = f"{', '.join(_abi.METHOD)} (default: amplitude)"
    add("--method", choices=_abi.METHOD, metavar="NAME", help=methods)
    add("--qubits", type=int, metavar="N", help="default: the fewest that hold a row")
    add(
        "--dtype",
        choices=("complex64", "complex128", "float32", "float64"),
        help="of the states (default: complex, as precise as the rows)",
    )
    add(
        "--bit-order", choices=_abi.BIT_ORDER, help="little (default) for Qiskit, big for PennyLane"
    )
    add("--scale", type=float, metavar="X", help="each value becomes scale * value + offset")
    add("--offset", type=float, metavar="X", help="see --scale")
    add("--pad-with", type=float, metavar="X", help="the value after the end of a short row")
    add("--reps", type=int, metavar="N", help="how often a feature map repeats")
    add("--alpha", type=float, metavar="X", help="multiplies each phase of a feature map")
    add("--pairs", type=_pairs, help="full (default), linear, circular, or a list like 0-1,0-3")
    add(
        "--bad-rows",
        choices=("fail", "ground-state"),
        help="for a row that has no state, such as one of zeros (default: fail)",
    )

    add = parser.add_argument_group("reading").add_argument
    add(
        "--column",
        action="append",
        dest="columns",
        metavar="NAME",
        help="a table's column, once for each, or a tensor of a file that has several",
    )
    add("--nulls", choices=_abi.NULLS, help="default: reject")
    formats = f"{', '.join(FORMATS)} (default: by content, then by extension)"
    add("--format", choices=FORMATS, metavar="NAME", help=formats)
    add("--header", action=argparse.BooleanOptionalAction, help="whether text starts with names")
    add("--delimiter", type=_delimiter, metavar="CHAR", help=r"of text; \t is a tab")
    add("--decimal", metavar="CHAR", help="the decimal mark of text")
    add("--batch-rows", type=int, metavar="N", help="the rows that are encoded at once")


def loader_options(options: argparse.Namespace) -> dict[str, Any]:
    """Those that are given, under `encode_file`'s names."""
    given = {name: getattr(options, name) for name in f"{_ENCODING} {_READING}".split()}
    if options.bad_rows == "fail":
        del given["bad_rows"]
    return {name: value for name, value in given.items() if value is not None}


def _pairs(text: str) -> str | list[tuple[int, int]]:
    if text in _abi.PAIRING:
        return text
    with contextlib.suppress(ValueError):
        return [(int(j), int(k)) for j, k in (pair.split("-") for pair in text.split(","))]
    names = ", ".join(_abi.PAIRING)
    raise argparse.ArgumentTypeError(f"{text!r} is not {names} or a list like 0-1,0-3")


def _delimiter(text: str) -> str:
    return "\t" if text == r"\t" else text
