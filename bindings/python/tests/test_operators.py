"""`raddle.torch`'s operators, eagerly and under `torch.compile`, on the CPU and on a GPU."""

import importlib
import types

import numpy as np
import pytest

import raddle
from raddle import Status
from support import random, random_qkv, random_states, refused, to_torch


@pytest.fixture(
    params=[
        pytest.param("cpu", marks=pytest.mark.frameworks),
        pytest.param("cuda", marks=pytest.mark.gpu),
    ]
)
def put(request, torch):
    torch.compiler.reset()
    return lambda array: to_torch(array).to(request.param)


@pytest.fixture
def ops():
    return importlib.import_module("raddle.torch")


@pytest.fixture
def given(put):
    w = put(np.random.default_rng(0).integers(-100, 100, (8, 32), "int8"))
    return types.SimpleNamespace(
        x=put(random(4, 3)),
        a=put(random_states(4, 8, "complex64")),
        qkv=[put(array) for array in random_qkv(kv_len=40, dtype="float16")],
        lengths=put(np.array([40, 9], "int32")),
        floats=put(random(2, 3, 32)),
        bias=put(random(8)),
        w=w,
        packed=raddle.pack(w),
        chain=raddle.Chain([dict(w=w, x_scale=0.05, out_dtype="float16")], 6),
    )


def layer(r, given, w):
    x, scales, zeros = r.quantise(given.floats, "asymmetric", dtype="uint8")
    return r.linear(x, w, x_scale=scales, x_zero=zeros, w_scale=0.5, bias=given.bias)


def halves(r, given):
    q, k, v = given.qkv
    left = r.attention(q, k[:, :20], v[:, :20], return_lse=True)
    right = r.attention(q, k[:, 20:], v[:, 20:], return_lse=True)
    return r.merge_attention([left[0], right[0]], [left[1], right[1]], out_dtype="float32")


# Each takes `raddle` or `raddle.torch`.
CALLS = {
    "encode": lambda r, g: (
        r.encode(g.x),
        r.encode(g.x[0].double(), qubits=4, scale=2, pad_with=0.5),
        r.encode(g.x, "zz-feature-map", pairs=[(0, 2)], reps=3, dtype="complex128"),
        r.encode(g.lengths, "basis", 6),
    ),
    "metrics": lambda r, g: (r.fidelity(g.a[0], g.a), r.trace_distance(g.a[0], g.a[1])),
    "gram": lambda r, g: (r.gram(g.a), r.gram(g.x.double(), g.x[:2].double(), method="angle")),
    "attention": lambda r, g: (
        r.attention(*g.qkv, causal=True, q_offset=3, scale=0.2, out_dtype="float32"),
        r.attention(*g.qkv, kv_lens=g.lengths, q_offset=g.lengths, window=(9, 0), return_lse=True),
    ),
    "merge": halves,
    "quantise": lambda r, g: (r.quantise(g.floats), r.quantise(g.floats, scale=0.1, zero=3)),
    "linear": lambda r, g: (layer(r, g, g.w), layer(r, g, g.packed)),
    "chain": lambda r, g: g.chain(g.floats) if r is raddle else r.run_chain(g.chain, g.floats),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@each_call
def test_a_call_compiles_into_one_graph_and_gives_the_same_bits(torch, ops, given, call):
    compiled = torch.compile(lambda: call(ops, given), fullgraph=True, backend="aot_eager")
    for result in (call(ops, given), compiled()):
        torch.testing.assert_close(result, call(raddle, given), rtol=0, atol=0)


@each_call
def test_each_operator_keeps_its_schema_and_foretells_its_results(torch, ops, given, call):
    seen = []

    class Watcher(importlib.import_module("torch.utils._python_dispatch").TorchDispatchMode):
        def __torch_dispatch__(self, operator, _types, args=(), kwargs=None):
            seen.extend([(operator, args)] * (operator.namespace == "raddle"))
            return operator(*args, **kwargs or {})

    with Watcher():
        call(ops, given)
    assert seen
    for operator, args in seen:
        torch.library.opcheck(operator, args, test_utils=("test_schema", "test_faketensor"))


def test_a_growing_cache_and_a_moving_offset_compile_once(torch, ops, put):
    q, k, v = map(put, random_qkv(kv_len=40))
    graphs = []

    def backend(graph, _inputs):
        graphs.append(graph)
        return graph

    def step(r, k, v, position):
        return r.attention(q, k, v, causal=True, q_offset=position)

    compiled = torch.compile(step, fullgraph=True, dynamic=True, backend=backend)
    for length in range(20, 26):
        args = k[:, :length], v[:, :length], length - 9
        assert torch.equal(compiled(ops, *args), step(raddle, *args))
    assert len(graphs) == 1


@pytest.mark.parametrize("method", ["amplitude", "rotation-x"])
def test_a_compiled_gradient_is_the_eager_one_for_any_batch(torch, ops, put, method):
    def loss(x):
        return ops.encode(x, method, scale=0.5).abs()[:, 1].sum()

    compiled = torch.compile(loss, fullgraph=True, dynamic=True, backend="aot_eager")
    for rows in (2, 5):
        x = put(random(rows, 3)).requires_grad_()
        torch.testing.assert_close(*(torch.autograd.grad(f(x), x) for f in (compiled, loss)))


def test_compiled_code_raises_or_reports_a_bad_row(torch, ops, put):
    x = put(np.eye(2, 4, 3))
    encode = torch.compile(ops.encode, fullgraph=True, backend="aot_eager")
    with refused("row 1 has zero norm", Status.BAD_DATA):
        encode(x)
    reports = [raddle.Report(x) for _ in range(3)]
    for report in reports:
        encode(x, check=False, report=report).cpu()
    assert [report.poll().bad_rows for report in reports] == [1, 1, 1]


def test_an_exported_program_holds_the_operator(torch, ops, put):
    class Model(torch.nn.Module):
        def forward(self, x):
            return ops.gram(ops.encode(x))

    x = put(random(4, 3))
    program = torch.export.export(Model(), (x,))
    assert "raddle.encode" in str(program.graph)
    assert torch.equal(program.module()(2 * x + 1), raddle.gram(raddle.encode(2 * x + 1)))


def test_what_an_operator_cannot_take_is_one_line(ops, given):
    with refused("a requires grad", Status.UNSUPPORTED):
        ops.gram(given.a.clone().requires_grad_())
    for words, call in [
        ("kv_lens is a list", lambda: ops.attention(*given.qkv, kv_lens=[1, 2])),
        ("method is 3", lambda: ops.encode(given.x, 3)),
        ("qubits is 2.5", lambda: ops.encode(given.x, qubits=2.5)),
        ("no option 'stream'", lambda: ops.linear(given.w, given.w, stream=0)),
        ("report must be", lambda: ops.fidelity(given.a, given.a, report=1)),
        ("chain is a Packed", lambda: ops.run_chain(given.packed, given.w)),
    ]:
        with refused(words):
            call()


def test_a_chains_operator_keeps_no_memory(ops, given):
    ops.run_chain(given.chain, given.floats)
    assert given.chain.arena_bytes and not given.chain._arenas._idle


@pytest.mark.gpu
def test_compiled_cuda_graphs_replay_the_operators(torch, ops):
    w = to_torch(np.random.default_rng(0).integers(-100, 100, (8, 64), "int8")).cuda()
    chain = raddle.Chain([dict(w=w, x_scale=0.01)], 64)

    def model(q, k, v):
        return ops.run_chain(chain, ops.attention(q, k, v, splits=32, check=False))

    torch.compiler.reset()
    compiled = torch.compile(model, fullgraph=True, mode="reduce-overhead")
    for seed in range(4):
        qkv = [to_torch(array).cuda() for array in random_qkv(dtype="float16", seed=seed)]
        assert torch.equal(compiled(*qkv).clone(), chain(raddle.attention(*qkv, splits=32)))
