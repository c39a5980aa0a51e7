"""Fidelities, trace distances and Gram matrices, on each back end."""

import numpy as np
import pytest

import raddle
from formulas import PRODUCT, defined_states
from support import assert_gram, random, random_states, refused, widen


def defined_fidelity(a, b):
    a, b = widen(a), widen(b)
    return abs((a.conj() * b).sum(-1)) ** 2 / (abs(a) ** 2).sum(-1) / (abs(b) ** 2).sum(-1)


@pytest.mark.parametrize("b_dtype", ["complex64", "complex128", "float32"])
def test_rows_of_any_norm_and_precision_are_compared_in_float64(device, b_dtype):
    a, b = 3 * random_states(7, 100, "complex64"), random_states(7, 100, b_dtype, seed=1)
    expected, placed = defined_fidelity(a, b), (device.put(a), device.put(b))
    np.testing.assert_allclose(
        device.get(raddle.fidelity(*placed)), expected, 0, 1e-12, strict=True
    )
    distance = device.get(raddle.trace_distance(*placed))
    np.testing.assert_allclose(distance, np.sqrt(1 - expected), 0, 1e-12, strict=True)


@pytest.mark.parametrize("left", [0, slice(1), slice(None)], ids=["vector", "row", "batch"])
@pytest.mark.parametrize("right", [0, slice(1), slice(None)], ids=["vector", "row", "batch"])
def test_one_state_is_compared_with_each_of_the_other(device, left, right):
    a, b = random_states(5, 8)[left], random_states(5, 8, seed=1)[right]
    expected = defined_fidelity(a, b)
    out = device.put(np.zeros(np.shape(expected)))
    for given in (None, out):
        result = raddle.fidelity(device.put(a), device.put(b), out=given)
        np.testing.assert_allclose(device.get(result), expected, 0, 1e-12, strict=True)
    assert result is out


def test_a_rounded_state_is_at_no_distance_from_itself(device):
    states = device.put(random_states(1000, 64, "complex64"))
    assert (device.get(raddle.trace_distance(states, states)) < 1e-6).all()


def test_a_bad_state_gives_nan_and_raises_only_through_a_report(device):
    a = random_states(4, 8)
    a[2] = 0
    a = device.put(a)
    report = raddle.Report(a)
    result = device.get(raddle.fidelity(a, a[0], report=report))
    assert np.isnan(result).tolist() == [False, False, True, False]
    with refused("row 2 has zero norm", raddle.Status.BAD_DATA):
        report.check()


@pytest.mark.parametrize("dtype", ["complex64", "complex128", "float32", "float64"])
def test_a_gram_matrix_has_the_states_precision(device, dtype):
    a, b = random_states(70, 32, dtype), random_states(9, 32, dtype, seed=1)
    square = device.get(raddle.gram(device.put(a)))
    assert square.dtype == a.real.dtype
    assert (square == square.T).all() and (square.diagonal() == 1).all()
    assert_gram(square, a, a)
    assert_gram(device.get(raddle.gram(device.put(a), device.put(b))), a, b)


def test_a_gram_matrix_fills_a_block_of_a_larger_one(device):
    a, whole = random_states(6, 16), device.put(np.full((8, 8), 7.0))
    block = whole[1:7, 2:5]
    assert raddle.gram(device.put(a), device.put(a)[::2], out=block) is block
    assert_gram(device.get(block), a, a[::2])
    assert (device.get(whole) == 7).sum() == 64 - 18


@pytest.mark.parametrize("method", PRODUCT)
def test_features_give_the_gram_matrix_of_their_states(device, method):
    x, y = random(20, 5), random(7, 5, seed=1)
    options = dict(scale=0.4, offset=1)
    options |= dict(reps=3, alpha=1.5) if method == "z-feature-map" else {}
    a, b = (defined_states(rows, method, 5, **options) for rows in (x, y))
    assert_gram(device.get(raddle.gram(device.put(x), method=method, **options)), a, a)
    matrix = raddle.gram(device.put(x), device.put(y), method=method, dtype="float64", **options)
    assert device.get(matrix).dtype == np.float64
    assert_gram(device.get(matrix), a, b)


def test_features_may_be_wider_than_any_state(device):
    x = random(4, 300, dtype="float64") / 20
    matrix = device.get(raddle.gram(device.put(x), method="angle"))
    np.testing.assert_allclose(matrix, (np.cos(x[:, None] - x) ** 2).prod(2), 0, 1e-12)


def test_empty_batches_succeed(device):
    some = device.put(random_states(3, 4))
    assert tuple(raddle.fidelity(some[0], some[:0]).shape) == (0,)
    assert tuple(raddle.gram(some, some[:0]).shape) == (3, 0)
