"""`make install` and `make dist`, and finding the result by CMake and by pkg-config."""

import platform
import shutil
from pathlib import Path

import pytest
import tomllib

from programs import CC, DIGITS, EXAMPLES, MAKE, ROOT, Tree, attempt, make, run

VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]
SCORE = "correct: 345 of 360\n"


def listing(folder):
    """Each file's mode, or where it links to."""
    return {
        str(path.relative_to(folder)): (
            str(path.readlink()) if path.is_symlink() else path.stat().st_mode & 0o777
        )
        for path in folder.rglob("*")
        if not path.is_dir()
    }


def configure(prefix, request=""):
    """The outcome of looking for the package, and what its target names."""
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.19)\nproject(user NONE)\n"
        + f"find_package(raddle {request} REQUIRED PATHS [[{prefix}]] NO_DEFAULT_PATH)\n" * 2
        + "get_target_property(library raddle::raddle IMPORTED_LOCATION)\n"
        "get_target_property(include raddle::raddle INTERFACE_INCLUDE_DIRECTORIES)\n"
        'message(STATUS "found ${library} and ${include}")\n'
    )
    shutil.rmtree("build", ignore_errors=True)
    return attempt("cmake", "-S", ".", "-B", "build", "-DCMAKE_LIBRARY_ARCHITECTURE=a-b-c")


def test_the_tree_holds_the_versioned_library_its_links_the_headers_and_the_packages(tree):
    assert listing(tree.prefix) == {
        "include/raddle.h": 0o644,
        "include/raddle.hpp": 0o644,
        "lib/cmake/raddle/raddle-config-version.cmake": 0o644,
        "lib/cmake/raddle/raddle-config.cmake": 0o644,
        "lib/libraddle.so": "libraddle.so.1",
        "lib/libraddle.so.1": f"libraddle.so.1.{VERSION}",
        f"lib/libraddle.so.1.{VERSION}": 0o755,
        "lib/pkgconfig/raddle.pc": 0o644,
        "share/doc/raddle/LICENSE": 0o644,
    }
    assert tree.pkg_config("--modversion") == [VERSION]


def test_the_demo_runs_from_a_moved_tree_through_cmake(tree):
    shutil.copytree(EXAMPLES, "source")
    run("cmake", "-S", "source", "-B", "build", f"-DCMAKE_PREFIX_PATH={tree.prefix}")
    run("cmake", "--build", "build")
    assert SCORE in run("build/demo", "source/data/digits.csv")
    assert "match the whole" in run("build/merge")
    assert f"libraddle.so.1 => {tree.lib}/" in run("ldd", "build/demo")


def test_the_demo_runs_from_a_moved_tree_through_pkg_config(tree):
    shutil.copytree(EXAMPLES, "source")
    demo = tree.build(CC, "source/demo.c", "demo", "-std=c11")
    assert SCORE in run(demo, "source/data/digits.csv")
    assert f"libraddle.so.1 => {tree.lib}/" in run("ldd", demo)


def test_the_archive_holds_the_same_tree(tree):
    name = f"raddle-{VERSION}-linux-{platform.machine()}"
    make("-o", "library", "dist")
    run("tar", "-xpf", ROOT / f"build/dist/{name}.tar.gz")
    assert [path.name for path in Path().iterdir()] == [name]
    assert listing(Path(name)) == listing(tree.prefix)
    run("diff", "-r", name, tree.prefix)


@pytest.mark.parametrize("libdir", ["lib/a-b-c", "{prefix}/lib/"])
def test_a_prefix_with_a_space_and_another_libdir_work(tmp_path, libdir):
    prefix = tmp_path / "my tools"
    make("-o", "library", "install", f"PREFIX={prefix}/", f"LIBDIR={libdir.format(prefix=prefix)}")
    tree = Tree(prefix, libdir.removeprefix("{prefix}/"))
    assert SCORE in run(tree.build(CC, EXAMPLES / "demo.c", "demo"), DIGITS)
    assert f"found {tree.lib}/libraddle.so.1 and {prefix}/include\n" in configure(prefix).stdout


def test_cmake_finds_the_headers_through_a_linked_lib(tree, tmp_path):
    (tmp_path / "lib").symlink_to(tree.lib)
    assert f" and {tree.prefix}/include\n" in configure(tmp_path).stdout


@pytest.mark.parametrize(
    ("wanted", "is_found"),
    [
        ("0.0.1", True),
        (f"{VERSION} EXACT", True),
        (f"0...{VERSION}", True),
        (f"0...<{VERSION}", False),
        ("0.0.1 EXACT", False),
        (f"{VERSION}.1", False),
        ("99", False),
    ],
)
def test_cmake_takes_a_release_that_is_new_enough(tree, wanted, is_found):
    outcome = configure(tree.prefix, wanted)
    assert (outcome.returncode == 0) == is_found, outcome.stderr
    assert is_found or f"version: {VERSION}" in outcome.stderr


def test_cmake_says_when_the_library_is_missing(tmp_path):
    make("install-built", f"PREFIX={tmp_path}")
    (tmp_path / "lib/libraddle.so.1").unlink()
    assert "install Raddle again" in " ".join(configure(tmp_path).stderr.split())


def test_installing_twice_and_uninstalling_leave_only_the_files_of_others(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libother.so").touch()
    for target in ["install-built", "install-built", "uninstall"]:
        make(target, f"PREFIX={tmp_path}")
    assert list(listing(tmp_path)) == ["lib/libother.so"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["install-built", "PREFIX=~/.local"], "must be an absolute path"),
        (["install-built", "PREFIX="], "must be an absolute path"),
        (["install-built", "LIBDIR=../lib"], "must be a plain path under PREFIX"),
        (["install-built", "LIBDIR=/elsewhere"], "must be a plain path under PREFIX"),
        (["install-built", "LIBDIR="], "must be a plain path under PREFIX"),
        (["install-built", "PREFIX=/file/below"], "cannot write under"),
        (["uninstall"], "has no libraddle"),
    ],
)
def test_a_wrong_place_is_refused_and_nothing_is_written(tmp_path, words, message):
    (tmp_path / "file").touch()
    outcome = attempt(MAKE, *words, f"DESTDIR={tmp_path}")
    ours, _makes_own = outcome.stderr.splitlines()
    assert outcome.returncode != 0 and message in ours
    assert list(tmp_path.iterdir()) == [tmp_path / "file"]
