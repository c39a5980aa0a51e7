"""Times every candidate on many shapes, and writes the table that the costs are fitted to."""

import argparse
import csv
import itertools
import traceback
from collections.abc import Iterator
from pathlib import Path

import torch

import chooser
import decode
import prefill
from attention import Shape

COLUMNS = [
    *["processors", "element_bytes", "batch", "heads", "kv_heads", "q_len", "kv_len"],
    *["head_dim", "value_dim", "causal", "kernel", "tile_rows", "tile_columns", "order"],
    *["splits", "whole_tiles", "cluster_size", "microseconds"],
]
# What random shapes miss: the general kernel, which takes float32, and the shortest calls.
RARE_SHAPES = [
    Shape(1, 32, 8, 1, 8192, 128, dtype=torch.float32),
    Shape(3, 16, 16, 1, 1500, 128, dtype=torch.float32),
    Shape(70, 32, 8, 1, 1024, 128, dtype=torch.float32),
    Shape(1, 8, 2, 300, 4096, 128, dtype=torch.float32),
    Shape(1, 32, 8, 1, 512, 128),
    Shape(2, 16, 4, 1, 2048, 128),
    Shape(1, 32, 8, 1, 2048, 64),
    Shape(1, 8, 4, 1, 1024, 256),
    Shape(1, 16, 16, 1, 1024, 192),
    Shape(1, 32, 8, 32, 512, 128, causal=True),
    Shape(1, 32, 8, 128, 128, 128, causal=True),
    Shape(8, 12, 12, 64, 64, 64),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, help="of random shapes")
    parser.add_argument("output", type=Path, help="a file, which is replaced")
    parser.add_argument("--seed", type=int, default=3)
    options = parser.parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("timing needs a CUDA device, and PyTorch finds none")

    torch.manual_seed(0)
    # The chooser table judges the fit, so its shapes stay out of it.
    held_out, failures = set(chooser.table_shapes()), 0
    drawn = (shape for shape in chooser.shapes(options.seed) if shape not in held_out)
    named = [shape for shape, _ in (*decode.SHAPES, *prefill.CHUNKS)] + RARE_SHAPES
    shapes = [shape for shape in named if shape not in held_out]
    shapes += itertools.islice(drawn, options.count)
    options.output.parent.mkdir(parents=True, exist_ok=True)
    with options.output.open("w") as output:
        table = csv.writer(output, lineterminator="\n")
        table.writerow(COLUMNS)
        for shape in shapes:
            try:
                table.writerows(_rows(shape))
            except Exception:
                traceback.print_exc(limit=-2)
                failures += 1
            output.flush()
    if failures:
        raise SystemExit(f"{failures} of {len(shapes)} shapes failed")


def _rows(shape: Shape) -> Iterator[list[object]]:
    processors = torch.cuda.get_device_properties(0).multi_processor_count
    problem = [processors, shape.dtype.itemsize, *shape[:6], shape.value_dim, int(shape.causal)]
    for choice, _, microseconds in chooser.time_candidates(shape):
        tiling = [choice.kernel.removeprefix("attention-"), *choice.tile, choice.order]
        split = [choice.splits, choice.whole_tiles, choice.cluster_size]
        yield [*problem, *tiling, *split, microseconds]


if __name__ == "__main__":
    main()
