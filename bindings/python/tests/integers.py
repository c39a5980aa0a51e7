"""References for INT8 layers, test networks, and the promised errors."""

import math

import ml_dtypes
import numpy as np

import raddle
from support import widen

ACTIVATIONS = {
    None: lambda y: y,
    "relu": lambda y: np.maximum(y, 0),
    "gelu": lambda y: y * np.vectorize(math.erfc, otypes=[float])(-y / math.sqrt(2)) / 2,
    "silu": lambda y: y * np.exp(-np.logaddexp(0, -y)),
}
BYTES = ["int8", "uint8"]


def integers(*shape, dtype="int8", seed=0):
    limits = np.iinfo(dtype)
    return np.random.default_rng(seed).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def scales(*shape, around=1e-2, seed=0):
    return (around * np.random.default_rng(seed).uniform(0.5, 1.5, shape)).astype("float32")


def placed(device, arguments):
    """The same dict with its arrays on the device."""
    return {k: device.put(v) if isinstance(v, np.ndarray) else v for k, v in arguments.items()}


def _per_row(values):
    return widen(values).reshape(-1, 1)


def reference_sums(x, w, x_zero=0, w_zero=0):
    """f64 holds every partial sum exactly."""
    rows = widen(x).reshape(math.prod(x.shape[:-1]), x.shape[-1])
    return ((rows - _per_row(x_zero)) @ (widen(w) - _per_row(w_zero)).T).astype("int64")


def assert_layer(
    result,
    x,
    w,
    x_scale=1.0,
    w_scale=1.0,
    x_zero=0,
    w_zero=0,
    bias=0.0,
    activation=None,
    out_dtype="float32",
    out_scale=1.0,
    out_zero=0,
):
    result = np.asarray(result)
    assert (result.dtype.name, result.shape) == (out_dtype, (*x.shape[:-1], len(w)))
    sums = reference_sums(x, w, x_zero, w_zero)
    result = widen(result).reshape(sums.shape)
    if out_dtype == "int32":
        np.testing.assert_array_equal(result, sums)
        return
    product, bias = sums * _per_row(x_scale) * _per_row(w_scale).T, _per_row(bias).T
    y, slack = ACTIVATIONS[activation](product + bias), 1e-6 * (abs(product) + abs(bias))
    if out_dtype in BYTES:
        limits, step = np.iinfo(out_dtype), _per_row(out_scale).T
        exact = np.clip(y / step + _per_row(out_zero).T, limits.min, limits.max)
        steps = abs(result - np.rint(exact))
        assert np.all(steps <= 1) and steps.sum() <= 1 + steps.size // 100
    else:
        limits = ml_dtypes.finfo(result_type(out_dtype))
        rounding = np.maximum(abs(y) * float(limits.eps) / 2, float(limits.smallest_subnormal))
        assert np.all(abs(result - y) <= rounding + slack)


def result_type(name):
    return ml_dtypes.bfloat16 if name == "bfloat16" else np.dtype(name)


def network(widths=(80, 144, 50, 24), seed=0):
    """Layers whose activations are uint8, then int8, then float32, and use most of their range."""
    hidden = [
        dict(activation="relu", out_dtype="uint8", out_scale=0.02, out_zero=3),
        dict(activation="gelu", out_dtype="int8", out_scale=0.02, out_zero=-100),
        dict(),
    ]
    layers, scale, zero = [], 0.02, 0
    for number, (k, n, options) in enumerate(zip(widths, widths[1:], hidden, strict=False)):
        own = dict(
            w=integers(n, k, seed=seed + number),
            w_scale=scales(n, around=1 / (74 * math.sqrt(k)), seed=number),
            bias=scales(n, around=1, seed=9) - 1,
        )
        layers.append(dict(x_scale=scale, x_zero=zero, **own, **options))
        scale, zero = options.get("out_scale"), options.get("out_zero")
    return layers


def one_by_one(device, x, layers):
    """What a chain must give, from a call for each layer, each checked against the reference."""
    for layer in layers:
        result = device.get(raddle.linear(device.put(x), **placed(device, layer)))
        assert_layer(result, x, **layer)
        x = result
    return x
