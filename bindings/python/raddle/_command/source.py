"""A file's rows as batches of states on the host."""

import argparse
import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any

from .. import _abi
from .._arrays.base import require
from .._arrays.resident import Resident
from .._encode_file import context_of, encode_file
from . import flags


class Source:
    """An open file, which is encoded on `device` as the flags say."""

    def __init__(self, path: str, device: str, options: argparse.Namespace) -> None:
        self._path, self._quiet, self._context = path, options.quiet, context_of(device)
        self._loader = encode_file(path, device=device, **flags.loader_options(options))
        self.qubits, self.dtype = self._loader.qubits, self._loader.dtype

    @contextlib.contextmanager
    def batches(self) -> Iterator[Iterator[Any]]:
        """Shows the progress on a terminal, and clears it before any error is printed."""
        bar = require("tqdm", "the progress bar").tqdm(
            desc=os.path.basename(self._path),
            total=self._loader.rows,
            unit=" rows",
            unit_scale=True,
            leave=False,
            disable=self._quiet or None,
        )
        with self._loader, bar:
            yield self._read(bar)
        if (replaced := self._loader.stats().replaced_rows) and not self._quiet:
            print(f"{self._path}: rows that became the ground state: {replaced:,}", file=sys.stderr)

    def _read(self, bar: Any) -> Iterator[Any]:
        shape = self._loader.batch_rows, 1 << self.qubits
        buffer = Resident(self._context, shape, _abi.DTYPE[self.dtype])
        while (batch := self._loader.next_into(buffer)) is not None:
            yield batch.states.download()
            bar.update(batch.states.shape[0])
