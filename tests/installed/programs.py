"""Building and running programs as a user would."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples_c"
DIGITS = EXAMPLES / "data/digits.csv"
CC, CXX = (shlex.split(os.environ.get(*name)) for name in [("CC", "cc"), ("CXX", "c++")])
WARNINGS = ["-Wall", "-Wextra", "-Werror"]


def attempt(*words, **variables):
    """Runs a command, of words and lists of words, with more variables in its environment."""
    command = [str(one) for word in words for one in (word if isinstance(word, list) else [word])]
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)


def run(*words, **variables):
    """What a command that succeeds prints."""
    outcome = attempt(*words, **variables)
    assert outcome.returncode == 0, f"{outcome.args}\n{outcome.stdout}{outcome.stderr}"
    return outcome.stdout


def refusal(*words, **variables):
    """The one line with which a command fails."""
    outcome = attempt(*words, **variables)
    assert outcome.returncode > 0, outcome
    assert len(outcome.stderr.splitlines()) == 1, outcome.stderr
    return outcome.stderr


# The variables of a make that runs these tests must not reach the one that they run.
MAKE = ["env", "-u", "MAKEFLAGS", "-u", "DESTDIR", "-u", "LIBDIR", "make", "-s", "-C", ROOT]


def make(*words):
    return run(MAKE, *words)


@dataclass
class Tree:
    prefix: Path
    libdir: str = "lib"

    @property
    def lib(self):
        return self.prefix / self.libdir

    def pkg_config(self, *options):
        found = run("pkg-config", *options, "raddle", PKG_CONFIG_PATH=self.lib / "pkgconfig")
        return shlex.split(found)

    def build(self, compiler, source, program, *options):
        flags = self.pkg_config("--cflags", "--libs")
        rpath = f"-Wl,-rpath,{self.lib}"
        run(compiler, WARNINGS, *options, source, flags, "-lm", rpath, "-o", program)
        return Path(program).resolve()
