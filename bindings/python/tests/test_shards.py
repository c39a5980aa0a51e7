"""Parts of states, on each back end."""

import numpy as np
import pytest

import raddle
from formulas import PRODUCT, defined_states, random_rows
from support import assert_same_states, assert_states, random

SHARDS = [(0, 5), (5, 0), (5, 19), (24, 8)]


@pytest.mark.parametrize(
    "method", ["basis", "basis-bits", *PRODUCT, "iqp-embedding", "zz-feature-map"]
)
def test_shards_join_into_the_state(device, method):
    x = random_rows(method, 3, 5)
    options = dict(reps=1) if method == "zz-feature-map" else {}
    parts = [raddle.encode(device.put(x), method, 5, shard=shard, **options) for shard in SHARDS]
    joined = np.hstack([device.get(part) for part in parts])
    assert_same_states(joined, defined_states(x, method, 5, **options), reps=2)


@pytest.mark.parametrize("batch", [(3,), ()], ids=["rows", "vector"])
@pytest.mark.parametrize("unit", [1.0, 1e200, 1e-200])
def test_amplitudes_shards_agree_on_the_norm(device, unit, batch):
    x, options = random(*batch, 20, dtype="float64"), dict(scale=unit, pad_with=unit / 2)
    own = {(first, count): device.put(x)[..., first : first + count] for first, count in SHARDS}
    total = sum(raddle.sum_squares(own[shard], 5, shard=shard, **options) for shard in SHARDS)
    assert tuple(total.shape) == (*batch, 3)
    parts = [
        raddle.encode(own[shard], qubits=5, shard=shard, total_squares=total, **options)
        for shard in SHARDS
    ]
    assert_states(np.hstack([device.get(part) for part in parts]), x, qubits=5, pad_with=0.5)


def test_a_shard_of_a_state_too_large_for_the_device_is_written(device):
    x = random(40, dtype="float64")
    shard = device.get(raddle.encode(device.put(x), "angle", shard=(2**40 - 2, 2)))
    expected = np.sin(x[1:]).prod() * np.array([np.cos(x[0]), np.sin(x[0])])
    assert_same_states(shard, expected)


def test_the_sums_fill_a_given_array(device):
    out = device.put(np.full((1, 3), np.nan))
    assert raddle.sum_squares(device.put(np.array([[3, 4]])), 2, shard=(0, 2), out=out) is out
    assert device.get(out).tolist() == [[0, 25, 0]]
