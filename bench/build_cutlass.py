"""Builds the CUTLASS peers that are missing or stale. Each takes about a minute and 3 GB."""

import argparse
import subprocess
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
SOURCE = HERE / "cutlass_product.cu"
FLAGS = (
    "-shared -Xcompiler=-fPIC -O3 -DNDEBUG -std=c++17 --expt-relaxed-constexpr "
    "-gencode=arch=compute_90a,code=sm_90a -Xlinker=--strip-all -diag-suppress=20012"
)


class Variant(NamedTuple):
    """The fields are the source's macros."""

    tile_rows: int
    tile_columns: int
    tile_depth: int
    cluster_rows: int
    pingpong: bool

    @property
    def library(self) -> Path:
        tile = f"{self.tile_rows}x{self.tile_columns}x{self.tile_depth}"
        schedule = "pingpong" if self.pingpong else "cooperative"
        return HERE / "built" / f"{tile}-cluster{self.cluster_rows}-{schedule}.so"


VARIANTS = [
    Variant(128, 256, 128, 2, pingpong=False),
    Variant(128, 128, 128, 2, pingpong=False),
    Variant(64, 256, 128, 2, pingpong=True),
    Variant(64, 128, 128, 1, pingpong=True),
    Variant(64, 64, 256, 1, pingpong=True),
    Variant(64, 32, 256, 1, pingpong=True),
]


def build(variant: Variant, compiler: list[str]) -> None:
    library = variant.library
    if library.exists() and library.stat().st_mtime >= SOURCE.stat().st_mtime:
        return
    print(f"building {library}", flush=True)
    library.parent.mkdir(exist_ok=True)
    macros = [f"-D{name.upper()}={int(value)}" for name, value in variant._asdict().items()]
    subprocess.run([*compiler, *FLAGS.split(), *macros, SOURCE, "-o", library], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compiler", nargs=argparse.REMAINDER, help="nvcc, and -I for the headers")
    if not (compiler := parser.parse_args().compiler):
        parser.error("name the compiler")
    for variant in VARIANTS:
        build(variant, compiler)


if __name__ == "__main__":
    main()
