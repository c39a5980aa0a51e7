"""Encodes the rows of one or two files, and writes the fidelity of every pair as a .npy matrix."""

import argparse

from .._arrays.base import require
from .._arrays.resident import Resident
from .._encode_file import context_of
from .._errors import Error, Status
from .._gram import gram
from . import flags
from .output import whole_file, write_rows
from .source import Source


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="the matrix's rows: any file that `encode` reads or writes")
    parser.add_argument("other", nargs="?", help="its columns (default: the same)")
    flags.declare_conversion(parser)


def run(options: argparse.Namespace) -> None:
    device = flags.chosen_device(options)
    with whole_file(options.output, options.force) as file:
        paths = [path for path in (options.file, options.other) if path is not None]
        sources = [Source(path, device, options) for path in paths]
        first, last = sources[0], sources[-1]
        if first.qubits != last.qubits:
            raise Error(
                f"{paths[0]} gives states of {first.qubits} qubits and {paths[1]} of "
                f"{last.qubits}, but they must be equal"
            )
        # The files may differ in precision.
        dtype = require("numpy", "a Gram matrix").result_type(first.dtype, last.dtype)
        matrix = gram(*(_all_states(source, dtype, device) for source in sources)).download()
        rows, columns = matrix.shape
        write_rows(file, [matrix], columns, matrix.dtype.name)
    if not options.quiet:
        print(f"{options.output}: {rows:,} x {columns:,} fidelities, {matrix.dtype}, on {device}")


def _all_states(source: Source, dtype: object, device: str) -> Resident:
    numpy, context = require("numpy", "a Gram matrix"), context_of(device)
    parts, size = [numpy.empty((0, 1 << source.qubits), dtype)], 0
    with source.batches() as batches:
        for batch in batches:
            if (size := size + batch.nbytes) > context.memory_bytes // 2:
                message = f"the states take more than half the memory of {context.name}"
                raise Error(message, Status.OUT_OF_MEMORY)
            parts.append(batch)
    states = numpy.concatenate(parts)
    parts.clear()
    return Resident.upload(context, states)
