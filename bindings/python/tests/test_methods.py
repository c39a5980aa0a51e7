"""Every method of encoding and its options, on each back end."""

import numpy as np
import pytest

import raddle
from formulas import METHODS, defined_states, random_rows
from raddle import _abi, _context
from support import assert_same_states, refused


def test_the_tests_know_every_method():
    assert sorted(METHODS) == sorted(_abi.METHOD)


@pytest.mark.parametrize(("bit_order", "dtype"), [("little", "complex64"), ("big", "complex128")])
@pytest.mark.parametrize("qubits", [1, 5, 11])
@pytest.mark.parametrize("method", METHODS)
def test_a_method_gives_its_defined_states(device, method, qubits, bit_order, dtype):
    x = random_rows(method, 3, qubits, "float32")
    given = qubits if method == "basis" else None
    states = raddle.encode(device.put(x), method, given, bit_order=bit_order, dtype=dtype)
    assert_same_states(device.get(states), defined_states(x, method, qubits, bit_order), reps=2)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("angle", dict(scale=0.5, offset=-1)),
        ("z-feature-map", dict(reps=3, alpha=0.7)),
        ("iqp-embedding", dict(reps=2, pairs="linear")),
        ("iqp-embedding", dict(pairs=np.array([[3, 0], [0, 3], [1, 2]]))),
        ("zz-feature-map", dict(reps=1, alpha=0, pairs="circular")),
        ("zz-feature-map", dict(reps=3, alpha=-1.5, scale=0.3, pairs=[(2, 0)])),
        ("zz-feature-map", dict(pairs=[])),
    ],
)
def test_options_reach_the_library(device, method, options):
    x = random_rows(method, 3, 4)
    states = device.get(raddle.encode(device.put(x), method, **options))
    assert_same_states(states, defined_states(x, method, 4, **options), reps=3)


@pytest.mark.parametrize(("dtype", "skew"), [("complex64", 0), ("complex64", 1), ("complex128", 0)])
@pytest.mark.parametrize("method", ["rotation-y", "iqp-z", "basis-bits", "phase"])
def test_states_too_large_for_the_caches_have_the_bits_of_their_rows_alone(method, dtype, skew):
    x, (first, count) = random_rows(method, 80, 16).astype(float), (3, 60_001)
    x[7] = np.nan
    for options, width in [({}, 1 << 16), (dict(shard=(first, count)), count)]:
        options |= dict(dtype=dtype, check=False)
        room = np.full((len(x), width + 4), 9, dtype)
        states = raddle.encode(x, method, out=room[:, skew : skew + width], **options)
        for row in (0, 1, 7, 79):
            np.testing.assert_array_equal(states[row], raddle.encode(x[row], method, **options))
        assert (room[:, :skew] == 9).all() and (room[:, skew + width :] == 9).all()


def test_a_list_of_pairs_finds_its_plan_by_value():
    x, pairs = random_rows("zz-feature-map", 2, 6), [[0, 5], [1, 4]]
    plans = _context.context_at(_context.HOST)._plans
    first = raddle.encode(x, "zz-feature-map", pairs=pairs)
    before = len(plans)
    for same in (((0, 5), (1, 4)), np.array(pairs), iter(pairs)):
        assert (raddle.encode(x, "zz-feature-map", pairs=same) == first).all()
    assert len(plans) == before
    pairs[1][1] = 3
    changed = raddle.encode(x, "zz-feature-map", pairs=pairs)
    assert_same_states(changed, defined_states(x, "zz-feature-map", 6, pairs=pairs), reps=2)


def test_indices_are_a_column_a_vector_or_a_number(device):
    indices = np.array([5, 9, 0, 9, 7, 9])
    for x in (device.put(indices)[::2], device.put(indices)[::2, None]):
        assert (device.get(raddle.encode(x, "basis", 3)) == np.eye(8)[[5, 0, 7]]).all()
    one = raddle.encode(device.put(np.array(2)), "basis", 2, dtype="float32")
    assert device.get(one).tolist() == [0, 0, 1, 0]


def test_bits_may_be_booleans(device):
    state = raddle.encode(device.put(np.array([True, False])), "basis-bits")
    assert device.get(state).tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize(
    ("method", "value", "reason"),
    [
        ("basis", 8, "bad-index"),
        ("basis", 0.5, "bad-index"),
        ("basis-bits", 2, "bad-bit"),
        ("angle", np.inf, "not-finite"),
        ("zz-feature-map", np.nan, "not-finite"),
    ],
)
def test_a_bad_row_is_named_with_its_reason(device, method, value, reason):
    x = random_rows(method, 4, 3).astype("float64")
    x[2, -1] = value
    x = device.put(x)
    report = raddle.Report(x)
    with refused("row 2", raddle.Status.BAD_DATA):
        raddle.encode(x, method, 3, report=report)
    assert report.poll() == raddle.Findings(bad_rows=1, replaced_rows=0, row=2, reason=reason)
    states = device.get(raddle.encode(x, method, 3, bad_rows="ground-state"))
    assert (states[2] == np.eye(8)[0]).all()


@pytest.mark.parametrize(("method", "rate", "turns"), [("iqp-z", 1, 1), ("z-feature-map", 2, 3)])
def test_a_shard_of_tiny_amplitudes_keeps_their_digits(device, method, rate, turns):
    half = rate * 1e-8 / 2
    shard = raddle.encode(device.put(np.array([[1e-8]])), method, shard=(1, 1))
    expected = -1j * np.sin(half) * np.exp(1j * turns * half)
    np.testing.assert_allclose(device.get(shard), [[expected]], 1e-12)
