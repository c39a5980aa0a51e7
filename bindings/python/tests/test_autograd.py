"""`raddle.torch.encode`, on the CPU and on a GPU."""

import functools
import importlib

import pytest

import raddle
from formulas import PRODUCT
from support import random, refused


@pytest.fixture(
    params=[
        pytest.param("cpu", marks=pytest.mark.frameworks),
        pytest.param("cuda", marks=pytest.mark.gpu),
    ]
)
def leaf(request, torch):
    """Makes a tensor that requires grad."""
    return lambda array: torch.tensor(array, device=request.param, requires_grad=True)


@pytest.fixture
def encode():
    return importlib.import_module("raddle.torch").encode


@pytest.mark.parametrize(
    ("method", "options"),
    [(method, {}) for method in ("amplitude", *PRODUCT)]
    + [
        ("amplitude", dict(qubits=3, scale=2, offset=0.5, pad_with=0.25)),
        ("angle", dict(dtype="float64", bit_order="big")),
        ("rotation-x", dict(qubits=4, bit_order="big")),
        ("z-feature-map", dict(reps=3, alpha=0.7, scale=-0.5)),
    ],
)
def test_gradcheck_passes(torch, leaf, encode, method, options):
    function = functools.partial(encode, method=method, **options)
    assert torch.autograd.gradcheck(function, leaf(random(2, 3, dtype="float64")))


def test_gradcheck_passes_for_one_complex_row(torch, leaf, encode):
    x = random(3, dtype="float64") + 1j * random(3, dtype="float64", seed=1)
    assert torch.autograd.gradcheck(encode, leaf(x))


@pytest.mark.parametrize(
    "loss",
    [lambda states: states.sum().real, lambda states: (1j * states.conj()).T[1:].exp().imag.sum()],
    ids=["broadcast", "conjugated"],
)
def test_a_models_gradient_is_pytorchs_own(torch, leaf, encode, loss):
    weight, x = leaf(random(5, 8)), leaf(random(6, 5, seed=1))
    normalised = torch.nn.functional.normalize(x @ weight).to(torch.complex64)
    ours, theirs = (torch.autograd.grad(loss(s), weight) for s in (encode(x @ weight), normalised))
    torch.testing.assert_close(ours, theirs)


def test_a_method_without_a_gradient_is_refused_only_if_one_is_required(torch, leaf, encode):
    x = leaf(random(2, 3))
    with refused("zz-feature-map encoding has no gradient", raddle.Status.UNSUPPORTED):
        encode(x, "zz-feature-map")
    expected = raddle.encode(x.detach(), "zz-feature-map", pairs="linear")
    assert torch.equal(encode(x.detach(), "zz-feature-map", pairs="linear"), expected)
    with torch.no_grad():
        assert torch.equal(encode(x, "zz-feature-map", pairs="linear"), expected)


@pytest.mark.parametrize("power", [1, 3])
def test_a_second_derivative_is_refused(torch, leaf, encode, power):
    x = leaf(random(2, 3))
    loss = encode(x).real.pow(power).sum() + x.square().sum()
    (grad,) = torch.autograd.grad(loss, x, create_graph=True)
    with refused("no second derivative", raddle.Status.UNSUPPORTED):
        grad.sum().backward()


def test_a_bad_row_is_reported_once_and_spoils_no_other_gradient(leaf, encode):
    x = leaf([[1.0, 2.0], [0.0, 0.0]])
    report = raddle.Report(x)
    encode(x, check=False, report=report).real.sum().backward()
    assert x.grad.isnan().tolist() == [[False, False], [True, True]]
    assert report.poll().bad_rows == 1


def test_what_autograd_could_not_follow_is_refused(leaf, encode):
    x = leaf(random(4))
    with refused("no option 'out'"):
        encode(x, out=x)
    with refused("scale is tensor"):
        encode(x, scale=leaf(2.0))
    with refused("x is a list"):
        encode([1.0])
