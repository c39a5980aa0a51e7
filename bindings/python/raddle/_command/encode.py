"""Encodes each row of a file as a quantum state, and writes the states as a .npy matrix."""

import argparse

from . import flags
from .output import whole_file, write_rows
from .source import Source


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="Parquet, Arrow, .npy, safetensors, .pt, TensorProto or text")
    flags.declare_conversion(parser)


def run(options: argparse.Namespace) -> None:
    device = flags.chosen_device(options)
    with whole_file(options.output, options.force) as file:
        source = Source(options.file, device, options)
        with source.batches() as batches:
            rows = write_rows(file, batches, 1 << source.qubits, source.dtype)
    if not options.quiet:
        states = f"{rows:,} states of {source.qubits} qubits"
        print(f"{options.output}: {states}, {source.dtype}, encoded on {device}")
