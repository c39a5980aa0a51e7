"""raddle.hpp."""

import re

import pytest

from programs import CXX, DIGITS, ROOT, WARNINGS, refusal, run

STRICT = ["-pedantic", "-Wconversion", "-Wshadow", "-Wold-style-cast"]


@pytest.fixture(scope="module")
def owners(tree, tmp_path_factory):
    source, program = ROOT / "tests/installed/owners.cpp", tmp_path_factory.mktemp("cpp") / "owners"
    return tree.build(CXX, source, program, "-std=c++17", STRICT, "-fsanitize=address")


@pytest.mark.parametrize("standard", ["c++17", "c++20"])
def test_it_compiles_alone_and_twice(tree, tmp_path, standard):
    (tmp_path / "twice.cpp").write_text("#include <raddle.hpp>\n" * 2)
    flags = tree.pkg_config("--cflags")
    run(CXX, f"-std={standard}", WARNINGS, STRICT, flags, "-fsyntax-only", "twice.cpp")


def test_results_and_errors_come_through_on_the_cpu(owners, no_driver):
    assert run(owners, "cpu", DIGITS, LD_LIBRARY_PATH=no_driver) == "passed\n"


def test_owners_free_everything_once_in_any_order_on_a_gpu(owners, mock_driver):
    # The mock finds leaks here. The library keeps its handle on the driver for good.
    variables = {"LD_LIBRARY_PATH": mock_driver, "ASAN_OPTIONS": "detect_leaks=0"}
    assert run(owners, "mock", DIGITS, **variables) == "passed\n"


def test_every_handle_of_the_c_header_has_an_owner(tree):
    c, cpp = ((tree.prefix / "include" / name).read_text() for name in ["raddle.h", "raddle.hpp"])
    handles = re.findall(r"^typedef struct raddle_(\w+) raddle_\1;", c, re.M)
    owned = re.findall(r"^(?:class |RADDLE_HPP_PLAN\()(\w+)", cpp, re.M)
    assert len(handles) >= 15
    assert {handle.title().replace("_", "") for handle in handles} <= set(owned)


def test_an_older_library_gets_one_line(tree, older_library):
    program = tree.build(CXX, ROOT / "examples_c/merge.cpp", "merge", "-std=c++17")
    line = refusal(program, LD_PRELOAD=older_library)
    assert line.startswith("error: libraddle has ABI 0.9, but this program needs 1.")
