"""A HIP build that cannot be made says what to change."""

import os
import subprocess

import pytest

from building import ROOT


@pytest.mark.parametrize(
    ("setting", "value", "words"),
    [
        ("HIP_CLANG_PATH", "missing", ["missing/clang++", "ROCm 6 or 7", "clang-19, lld-19"]),
        ("HIP_DEVICE_LIB_PATH", "missing", ["ocml.bc", "ROCm's device libraries"]),
        ("RADDLE_HIP_ARCHS", "gfx942,sm_80", ["names sm_80, but targets look like gfx90a"]),
        ("RADDLE_HIP_ARCHS", "gfx9999", ["do not know gfx9999", "RADDLE_HIP_ARCHS"]),
        ("RADDLE_HIP_ARCHS", ",", ["names no target"]),
    ],
)
def test_a_bad_setting_fails_the_build(build, tmp_path, setting, value, words):
    environment = {**os.environ, "OUT_DIR": str(tmp_path), setting: value}
    done = subprocess.run(build.script, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    assert all(word in done.stderr for word in words), done.stderr
