"""The package's copy of the ABI agrees with `raddle.h`, as a C compiler reads it."""

import ctypes
import os
import re
import subprocess
from pathlib import Path

import raddle
from raddle import _abi

INCLUDE = Path(__file__).resolve().parents[3] / "include"
C_TYPES = {
    ctypes.c_char: "char",
    ctypes.c_int32: "int32_t",
    ctypes.c_uint32: "uint32_t",
    ctypes.c_int64: "int64_t",
    ctypes.c_uint64: "uint64_t",
    ctypes.c_double: "double",
    _abi.Tensor: "raddle_tensor",
    _abi.Scaling: "raddle_scaling",
}


def constant_claims():
    for status in raddle.Status:
        yield f"RADDLE_ERROR_{status.name} == {status.value}"
    for name, value in vars(_abi).items():
        if not name.isupper() or name.startswith("_") or name == "FUNCTIONS":
            continue
        if isinstance(value, int):
            yield f"RADDLE_{name} == {value}"
        elif isinstance(value, dict):
            for member, code in value.items():
                yield f"RADDLE_{name}_{member.upper().replace('-', '_')} == {code}"


def struct_claims():
    for name, layout in vars(_abi).items():
        if not isinstance(layout, type) or not hasattr(layout, "_fields_"):
            continue
        struct = "raddle" + re.sub("[A-Z]", r"_\g<0>", name).lower()
        yield f"sizeof({struct}) == {ctypes.sizeof(layout)}"
        for field, kind in layout._fields_:
            member = f"(({struct} *)0)->{field}"
            yield f"offsetof({struct}, {field}) == {getattr(layout, field).offset}"
            yield f"sizeof({member}) == {ctypes.sizeof(kind)}"
            if issubclass(kind, ctypes.Array):
                member, kind = f"{member}[0]", kind._type_
            if kind in (ctypes.c_void_p, ctypes.c_char_p):
                yield f"sizeof(&*{member}) == sizeof(void *)"
            else:
                yield f"_Generic({member}, {C_TYPES[kind]}: 1, default: 0)"


def test_structs_and_constants_match_the_header():
    claims = [*constant_claims(), *struct_claims()]
    assert len(claims) > 400
    lines = ["#include <stddef.h>", "#include <raddle.h>"]
    lines += [f'_Static_assert({claim}, "{claim}");' for claim in claims]
    command = [os.environ.get("CC", "cc"), "-std=c11", "-fsyntax-only", f"-I{INCLUDE}", "-xc", "-"]
    done = subprocess.run(command, input="\n".join(lines), text=True, capture_output=True)
    assert done.returncode == 0, done.stderr


def test_prototypes_match_the_header():
    header = (INCLUDE / "raddle.h").read_text()
    scalars = {name: kind for kind, name in C_TYPES.items()} | {"void": None}
    for base, alias in re.findall(r"typedef (u?int\d+_t) (\w+);", header):
        scalars[alias] = scalars[base]
    for name, prototype in _abi.FUNCTIONS.items():
        result, parameters = re.search(rf"(\w+)\s+raddle_{name}\(([^)]+)\);", header).groups()
        declared = [
            ctypes.c_void_p if "*" in text else scalars[text.split()[0]]
            for text in [result, *parameters.split(",")]
        ]
        assert tuple(declared) == prototype, name


def test_packed_arguments_fill_their_structs():
    for layout in (layout for name, layout in vars(_abi).items() if name.endswith("Args")):
        assert _abi.packer(layout).size == ctypes.sizeof(layout)
    tensor = _abi.Tensor.from_buffer_copy(_abi.PACK_TENSOR[2](64, 2, -3, 4, 2, 5, 6, -7, 8))
    assert (tensor.data, tensor.device_type, tensor.device_id, tensor.dtype) == (64, 2, -3, 4)
    assert (tensor.rank, tensor.shape[:3], tensor.strides[:3]) == (2, [5, 6, 0], [-7, 8, 0])
