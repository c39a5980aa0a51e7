"""The benchmark of a run's cost on the host. No time is judged here."""

import re

from programs import ROOT, refusal, run

PROGRAM = ROOT / "build/bin/host-cost"


def test_it_sees_the_launches_of_every_operation(mock_driver):
    output = run(PROGRAM, LD_LIBRARY_PATH=mock_driver)
    launches = dict(re.findall(r"^(\S.*?) +(\d+) +[\d.]+ +[\d.]+ +[\d.]+ \|", output, re.M))
    operations = re.findall(r"raddle_(\w+)_run\(", (ROOT / "include/raddle.h").read_text())
    assert {name.split(",")[0] for name in launches} == set(operations)
    assert launches["encoder, angle"] == "1"
    assert launches["chain, 8 layers, 8 rows"] == "8"


def test_without_a_gpu_it_says_so(no_driver):
    assert "no CUDA driver" in refusal(PROGRAM, LD_LIBRARY_PATH=no_driver)
