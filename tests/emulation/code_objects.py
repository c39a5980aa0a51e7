"""The AMD code objects that a built library holds, as their own metadata describes them."""

import dataclasses
import io
import re
from pathlib import Path

import msgpack
from elftools.elf.elffile import ELFFile

# The start of a 64-bit ELF file for AMD's HSA.
_HEADER = re.compile(rb"\x7fELF\x02\x01\x01\x40")
_METADATA_NOTE = 32


@dataclasses.dataclass(frozen=True)
class Kernel:
    wave: int
    most_threads: int
    shared_bytes: int
    has_dynamic_stack: bool
    # The offset, size and kind of each that the host passes.
    arguments: list[tuple[int, int, str]]
    # The kinds of those that the runtime adds.
    hidden: set[str]


def _kernel(facts: dict) -> Kernel:
    arguments = [(a[".offset"], a[".size"], a[".value_kind"]) for a in facts[".args"]]
    hidden = {kind for _, _, kind in arguments if kind.startswith("hidden_")}
    return Kernel(
        wave=facts[".wavefront_size"],
        most_threads=facts[".max_flat_workgroup_size"],
        shared_bytes=facts[".group_segment_fixed_size"],
        has_dynamic_stack=facts[".uses_dynamic_stack"],
        arguments=[argument for argument in arguments if argument[2] not in hidden],
        hidden=hidden,
    )


def read(library: Path) -> dict[str, dict[str, Kernel]]:
    """Each target's kernels, by name."""
    contents, targets = library.read_bytes(), {}
    for header in _HEADER.finditer(contents):
        image = ELFFile(io.BytesIO(contents[header.start() :]))
        notes = image.get_section_by_name(".note").iter_notes()
        (note,) = (note for note in notes if note["n_type"] == _METADATA_NOTE)
        metadata = msgpack.unpackb(note["n_descdata"])
        assert metadata["amdhsa.version"] == [1, 2], "the code object is not of version 5"
        kernels = targets.setdefault(metadata["amdhsa.target"].split("--")[1], {})
        kernels.update({facts[".name"]: _kernel(facts) for facts in metadata["amdhsa.kernels"]})
    return targets
