"""The quantum-kernel SVM of `examples`, on a part of the digits, since Qiskit takes long on all."""

import importlib
import re

import numpy as np
import pytest

pytestmark = pytest.mark.simulators


@pytest.fixture
def example():
    return importlib.import_module("quantum_kernel_svm")


def test_the_example_predicts_what_qiskit_does_and_draws_its_kernel(example, tmp_path, capsys):
    picture = tmp_path / "gram.png"
    example.main(["--rows", "200", "--picture", str(picture)])
    printed = capsys.readouterr().out
    assert "The same prediction for 40 of 40 images" in printed
    assert int(re.search(r"Raddle .*: (\d+) of 40 right", printed)[1]) >= 36
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_the_examples_kernels_are_qiskits(example):
    digits = example.load(50)
    ours = example.raddle_kernels(digits, example.best_device())
    for kernel, theirs in zip(ours, example.qiskit_kernels(digits), strict=True):
        np.testing.assert_allclose(kernel, theirs, 0, 1e-11)
