"""The quantisers, and their results as a layer's arguments."""

import numpy as np
import pytest

import raddle
from integers import BYTES, integers, result_type, scales
from raddle import Status
from support import random, refused, relative_error, widen


def quantised(device, x, *rule, **options):
    return [device.get(array) for array in raddle.quantise(device.put(x), *rule, **options)]


def rounded(x, scale, zero, dtype):
    steps = np.rint(x.astype("float32") / np.float32(scale)[..., None]) + widen(zero)[..., None]
    return np.clip(steps, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "float64"])
@pytest.mark.parametrize("shape", [(77,), (5, 1024), (2, 3, 130)])
def test_the_symmetric_rule_puts_the_greatest_magnitude_at_127(device, shape, dtype):
    x = random(*shape).astype(result_type(dtype))
    values, found = quantised(device, x)
    expected = abs(x.astype("float32")).max(-1) / np.float32(127)
    np.testing.assert_array_equal(found, expected, strict=True)
    np.testing.assert_array_equal(values, rounded(x, found, 0, "int8"), strict=True)


@pytest.mark.parametrize("dtype", BYTES)
def test_the_asymmetric_rule_spreads_a_range_that_holds_zero(device, dtype):
    x = random(4, 300) + np.array([[0], [9], [-9], [1]], "float32")
    values, found, zeros = quantised(device, x, "asymmetric", dtype=dtype)
    least, most = np.minimum(x.min(1), 0), np.maximum(x.max(1), 0)
    np.testing.assert_allclose(found, (widen(most) - least) / 255, rtol=1e-7)
    expected = (np.rint(-least / found) + np.iinfo(dtype).min).astype(dtype)
    np.testing.assert_array_equal(zeros, expected, strict=True)
    np.testing.assert_array_equal(values, rounded(x, found, zeros, dtype), strict=True)


def test_a_given_scaling_is_a_number_or_one_for_each_row(device):
    x, out = random(2, 3, 50), device.put(np.zeros((2, 3, 50), "uint8"))
    values, found = quantised(device, x, scale=0.01, zero=100, out=out)
    np.testing.assert_array_equal(device.get(out), rounded(x, 0.01, 100, "uint8"))
    np.testing.assert_array_equal(found, np.full((2, 3), 0.01, "float32"), strict=True)
    scale, zero = scales(2, 3), integers(2, 3)
    values, _ = quantised(device, x, scale=device.put(scale), zero=device.put(zero))
    np.testing.assert_array_equal(values, rounded(x, scale, zero, "int8"), strict=True)


def test_quantised_tokens_and_channels_feed_a_layer(device):
    x, w = abs(random(2, 9, 256)), random(40, 256, seed=1)
    xq, x_scale, x_zero = raddle.quantise(device.put(x), "asymmetric", dtype="uint8")
    wq, w_scale = raddle.quantise(device.put(w))
    y = raddle.linear(xq, wq, x_scale=x_scale, x_zero=x_zero, w_scale=w_scale)
    assert relative_error(device.get(y), widen(x) @ widen(w).T) < 0.01


def test_a_row_that_is_not_finite_raises_or_passes_through_a_layer_as_nan(device):
    x = random(4, 64)
    x[2, 5] = np.inf
    with refused("row 2 ", Status.BAD_DATA):
        raddle.quantise(device.put(x))
    values, found = raddle.quantise(device.put(x), check=False)
    y = device.get(raddle.linear(values, device.put(integers(3, 64)), x_scale=found))
    assert np.isnan(y).sum(1).tolist() == [0, 0, 3, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(rule="nearest"), "rule is 'nearest'"),
        (dict(rule="symmetric", scale=1.0), "the symmetric rule works them out"),
        (dict(dtype="uint8"), "the symmetric rule gives int8"),
        (dict(scale=0.0), "scale is 0.0, but must be finite and not zero"),
        (dict(scale=1.0, zero=0.5), "zero is 0.5, but must be an integer"),
        (dict(axis=0), "quantise has no option 'axis'"),
    ],
)
def test_a_refusal_names_what_is_wrong(options, message):
    with refused(message):
        raddle.quantise(random(2, 8), **options)
