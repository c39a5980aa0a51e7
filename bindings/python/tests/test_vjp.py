"""Gradients of encodings, on each back end."""

import numpy as np
import pytest

import raddle
from formulas import METHODS, PRODUCT, defined_states, random_rows
from raddle._methods import WITHOUT_GRADIENT
from support import random, random_states, refused, relative_error, widen


def differenced(x, g, method, qubits, **options):
    """The gradient of Re <g, states>, by central differences."""

    def slope(step):
        ahead, behind = (defined_states(x + s, method, qubits, **options) for s in (step, -step))
        return (g.conj() * (ahead - behind)).real.sum(1) / 2e-6

    x = widen(x)
    units = (1, 1j) if np.iscomplexobj(x) else (1,)
    steps = 1e-6 * np.eye(x.shape[1])
    return sum(unit * np.stack([slope(unit * step) for step in steps], 1) for unit in units)


@pytest.mark.parametrize(
    ("method", "options"),
    [(method, {}) for method in ("amplitude", *PRODUCT)]
    + [
        ("amplitude", dict(scale=2, offset=0.5, pad_with=0.25)),
        ("phase", dict(scale=-0.5, offset=1, bit_order="big")),
        ("z-feature-map", dict(reps=3, alpha=0.7)),
    ],
)
def test_the_gradient_is_that_of_the_defined_states(device, method, options):
    x, g = random(3, 4, dtype="float64"), random_states(3, 16)
    grad = device.get(raddle.encode_vjp(device.put(x), device.put(g), method, **options))
    assert relative_error(grad, differenced(x, g, method, 4, **options)) < 1e-8


@pytest.mark.parametrize(
    ("dtype", "grad_dtype", "error"),
    [("float16", "float16", 1e-3), ("complex64", "complex64", 1e-5), ("uint8", "float64", 1e-5)],
)
def test_the_gradient_has_the_inputs_type_unless_that_is_an_integer(
    device, dtype, grad_dtype, error
):
    x, g = (1 + 3 * abs(random(3, 7))).astype(dtype), random_states(3, 8, "complex64")
    grad = device.get(raddle.encode_vjp(device.put(x), device.put(g)))
    assert grad.dtype == grad_dtype
    assert relative_error(grad, differenced(x, g, "amplitude", 3)) < error


def test_one_row_fills_a_vector_of_another_type(device):
    x, g, out = random(1, 2), random_states(1, 8), device.put(np.zeros(2))
    assert raddle.encode_vjp(device.put(x[0]), device.put(g[0]), "rotation-x", out=out) is out
    assert relative_error(device.get(out), differenced(x, g, "rotation-x", 3)[0]) < 1e-8


def test_a_bad_row_is_an_error_or_else_has_no_gradient(device):
    x, g = device.put(np.array([[1.0, 2], [0, 0]])), device.put(random_states(2, 2))
    with refused("row 1 has zero norm", raddle.Status.BAD_DATA):
        raddle.encode_vjp(x, g)
    assert device.get(raddle.encode_vjp(x, g, bad_rows="ground-state"))[1].tolist() == [0, 0]


def test_the_package_and_the_library_agree_on_which_methods_have_no_gradient():
    assert sorted(METHODS) == sorted(["amplitude", *PRODUCT, *WITHOUT_GRADIENT])
    for method in WITHOUT_GRADIENT:
        with refused("have a gradient", raddle.Status.UNSUPPORTED):
            raddle.encode_vjp(random_rows(method, 1, 2), random_states(1, 4), method)


@pytest.mark.parametrize(
    ("x", "g", "scale", "expected"),
    [
        ([1.0] * 4, [1.5e308] * 3 + [1e308], None, [6.25e306] * 3 + [-1.875e307]),
        ([3e-310, 4e-310], [1e-20, 0], 1e10, [1.28e289, -9.6e288]),
    ],
)
def test_a_gradient_that_fits_does_not_overflow_on_the_way(device, x, g, scale, expected):
    x, g = (device.put(np.array(values, np.float64)) for values in (x, g))
    np.testing.assert_allclose(device.get(raddle.encode_vjp(x, g, scale=scale)), expected, 1e-12)
