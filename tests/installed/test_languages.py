"""The examples in other languages, each built in its ecosystem's usual way."""

import os
import re
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest

from programs import ROOT, refusal, run


def go(tree):
    assert run("gofmt", "-l", ".") == ""
    # Go's cache would keep the flags of an earlier tree, which has gone.
    variables = {"PKG_CONFIG_PATH": tree.lib / "pkgconfig", "GOCACHE": Path("cache").resolve()}
    run("go", "build", "-o", "example", **variables)
    return [Path("example").resolve()]


def node(tree):
    run("npm", "install", "--no-audit", "--no-fund")
    return ["node", Path("main.js").resolve()]


def java(tree):
    jar = Path(os.environ["JNA"])
    run("javac", "-Xlint:all,-serial", "-Werror", "-cp", jar, "Main.java")
    natives = []  # Debian keeps JNA's own native part outside the jar.
    for part in jar.parents[2].glob("lib/*/jni/libjnidispatch.system.so"):
        natives += [f"-Djava.library.path={part.parent}", "-Djna.nosys=false"]
    return ["java", *natives, "-cp", f"{jar}:{Path.cwd()}", "Main"]


def julia(tree):
    return ["julia", "--startup-file=no", Path("main.jl").resolve()]


@pytest.fixture(scope="module", params=[go, node, java, julia])
def command(request, tree, tmp_path_factory):
    name = request.param.__name__
    with chdir(shutil.copytree(ROOT / "examples" / name, tmp_path_factory.mktemp(name) / name)):
        return request.param(tree)


def check(output):
    rows = np.array([[1, 2, 2, 4], [0, 3, 0, 4], [2, 0, 0, 0]])
    states = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    weights = np.exp(states @ states.T / 2)
    attended = weights @ states / weights.sum(axis=1, keepdims=True)
    lines = dict(line.split(": ", 1) for line in output.splitlines())
    for label, expected in [("states", states), ("attended", attended)]:
        printed = np.array(re.findall(r"\d\.\d+", lines[label]), float)
        np.testing.assert_allclose(printed, expected.ravel(), rtol=0, atol=6e-5)
    assert lines["with a row of zeros"] == "row 1 has zero norm"


def test_it_encodes_attends_and_prints_the_bad_row(command, tree):
    folders = [str(tree.lib), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    check(run(command, LD_LIBRARY_PATH=":".join(folders)))


def test_a_missing_library_gets_one_line(command, tmp_path):
    (tmp_path / "libraddle.so.1").touch()  # It hides one that the machine has installed.
    assert "libraddle.so.1" in refusal(command, LD_LIBRARY_PATH=tmp_path)


def test_a_library_of_another_abi_gets_one_line(command, tree, older_library):
    variables = {"LD_PRELOAD": older_library, "RADDLE_LIBRARY": older_library}
    assert "libraddle has ABI 0" in refusal(command, LD_LIBRARY_PATH=tree.lib, **variables)


def test_the_rust_example_does_the_same_through_the_crate():
    options = ["--quiet", "--release", "--locked", "--features", os.environ["BACKENDS"]]
    options += ["--example", "rust"]
    with chdir(ROOT):
        check(run("cargo", "run", options))
