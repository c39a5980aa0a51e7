"""A repeated call skips Python's checks, so it must give and refuse just what a first one does."""

import gc
import inspect
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import raddle
from raddle import Status, _call, _launch, _replay
from support import (
    CUDA,
    SLOW_CYCLES,
    assert_attention,
    assert_states,
    random,
    random_qkv,
    random_states,
    refused,
)


def integers(*shape, seed):
    return np.random.default_rng(seed).integers(-100, 100, shape, "int8")


def positive(length, seed):
    return abs(random(length, seed=seed)) + 0.1


def merge_parts(count, seed):
    shapes = (2, 3, 4, 8), (2, 4, 3)
    return [[random(*shape, seed=100 * seed + at) for at in range(count)] for shape in shapes]


def placed(put, args, options):
    """A call's arguments and options, with `put` applied to each array, in a list too."""

    def place(value):
        if isinstance(value, list) and isinstance(value[0], np.ndarray):
            return [*map(put, value)]
        return put(value) if isinstance(value, np.ndarray) else value

    return [*map(place, args)], {name: place(value) for name, value in options.items()}


# Each takes a seed, and gives a function, its arguments and its options.
CALLS = {
    "encode": lambda s: (raddle.encode, [random(3, 5, seed=s)], dict(return_norms=True)),
    "pairs": lambda s: (raddle.encode, [random(3, seed=s), "zz-feature-map"], dict(pairs=[(0, 2)])),
    "out": lambda s: (raddle.encode, [random(2, 4, seed=s)], dict(out=random(2, 4), check=False)),
    "by-name": lambda s: (raddle.gram, [], dict(b=random(2, 4, seed=s), a=random(3, 4))),
    "squares": lambda s: (raddle.sum_squares, [random(2, 4, seed=s), 3], dict(shard=(4, 4))),
    "vjp": lambda s: (raddle.encode_vjp, [random(2, 4, seed=s), random_states(2, 4)], {}),
    "fidelity": lambda s: (raddle.fidelity, [random_states(3, 8, seed=s), random(8)], {}),
    "distance": lambda s: (raddle.trace_distance, [random(8, seed=s), random(8, seed=9)], {}),
    "attention": lambda s: (
        raddle.attention,
        random_qkv(kv_len=200, seed=s),
        dict(
            kv_lens=np.array([200, 50 + s], "int32"),
            q_offset=np.array([s, 30], "int32"),
            window=(20, 3),
            splits=32,
            return_lse=True,
        ),
    ),
    "workspace": lambda s: (
        raddle.attention,
        random_qkv(seed=s),
        dict(
            splits=32, workspace=np.zeros(1 << 21, "uint8"), bounds=dict(max_batch=2, max_q_len=4)
        ),
    ),
    "packed": lambda s: (
        raddle.attention,
        [array[0] for array in random_qkv(q_len=6, kv_len=40, seed=s)],
        dict(
            q_starts=np.array([0, 1 + s, 6], "int32"),
            kv_starts=np.array([0, 30 - s, 40], "int32"),
            scale=0.1 + s,
        ),
    ),
    "append": lambda s: (
        raddle.append_kv,
        [random(2, 1, 2, 8, seed=s), None, random(2, 9, 2, 8), None, np.array([s, 3], "int32")],
        {},
    ),
    "merge": lambda s: (raddle.merge_attention, merge_parts(3, s), {}),
    "many-parts": lambda s: (raddle.merge_attention, merge_parts(32, s), dict(out_dtype="float16")),
    "quantise": lambda s: (raddle.quantise, [random(2, 3, 8, seed=s), "asymmetric"], {}),
    "given": lambda s: (raddle.quantise, [random(2, 8, seed=s)], dict(scale=positive(2, s) / 50)),
    "linear": lambda s: (
        raddle.linear,
        [integers(3, 20, seed=s), integers(5, 20, seed=s + 9)],
        dict(
            bias=random(5, seed=s),
            x_scale=positive(3, s) / 99,
            w_scale=np.float32(0.01),
            w_zero=integers(5, seed=s),
            x_zero=integers(3, seed=s + 1),
            out_scale=positive(5, s + 2),
            out_dtype=np.int8,
        ),
    ),
}


@pytest.fixture
def general_calls(monkeypatch):
    """Grows by one for each call that is not a replay."""
    calls, begin = [], _call.Call.__init__
    monkeypatch.setattr(_call.Call, "__init__", lambda *args: calls.append(begin(*args)))
    return calls


def thrice(function, *args, **options):
    """The result of the first call that can be a replay."""
    return [function(*args, **options) for _ in range(3)][-1]


@pytest.mark.parametrize("make", CALLS.values(), ids=CALLS)
def test_a_replay_on_new_arrays_gives_the_bits_of_the_general_path(
    device, general_calls, monkeypatch, make
):
    def run(seed):
        function, args, options = make(seed)
        args, options = placed(device.put, args, options)
        result = function(*args, **options)
        assert result is options.get("out", result)
        return [device.get(part) for part in (result if isinstance(result, tuple) else [result])]

    results = [run(0), run(1)]
    general_calls.clear()
    results += [run(2), run(3)]
    assert not general_calls
    monkeypatch.setattr(_replay.Replay, "run", lambda *_: None)
    for seed, result in enumerate(results):
        for part, expected in zip(result, run(seed), strict=True):
            np.testing.assert_array_equal(part, expected, strict=True)
    assert len(general_calls) == len(results)


def test_only_a_signature_that_returns_is_recorded_and_only_once(monkeypatch):
    recordings, record = [], _replay.Replay.__init__
    monkeypatch.setattr(
        _replay.Replay, "__init__", lambda *a: (recordings.append(0), record(*a))[1]
    )
    q, k, v = random_qkv(kv_len=37, d=12)
    for length in range(1, 37):
        raddle.attention(q, k, v, window=(length, 0))
    assert not recordings
    for _ in range(5):
        raddle.attention(q, k, v), raddle.attention(q, k, v, kv_lens=[5, 6])
    assert len(recordings) == 2


@pytest.mark.parametrize("is_copied", [False, True])
def test_a_decode_loop_is_replayed_while_its_cache_grows(device, general_calls, is_copied):
    q, k, v = random_qkv(q_len=1, kv_len=3000, d=16)
    query, caches, general = device.put(q), [device.put(k), device.put(v)], 0
    for length in [*range(40), *range(40, 3000, 37)]:
        kv = [cache[:, :length] for cache in caches]
        kv = [device.put(each[:, :length].copy()) for each in (k, v)] if is_copied else kv
        options = dict(causal=True, q_offset=length - 2, scale=1 / (1 + length), return_lse=True)
        general_calls.clear()
        result = raddle.attention(query, *kv, **options)
        general += len(general_calls)
        expected = inspect.unwrap(raddle.attention)(query, *kv, **options)
        for part, other in zip(result, expected, strict=True):
            np.testing.assert_array_equal(device.get(part), device.get(other), strict=True)
    # A longer cache may need more workspace, and is then recorded again.
    assert general < 30


def test_a_number_that_varies_is_refused_as_in_a_first_call(device):
    q, k, v = map(device.put, random_qkv(kv_len=9, d=20))
    thrice(raddle.attention, q, k, v, scale=0.5, q_offset=1)
    for values, scale, offset in [(v[:, :8], 0.5, 1), (v, np.inf, 1), (v, 0.5, 1 << 63)]:
        messages = []
        for function in raddle.attention, inspect.unwrap(raddle.attention):
            with pytest.raises(raddle.Error) as refusal:
                function(q, k, values, scale=scale, q_offset=offset)
            messages.append(str(refusal.value))
        assert messages[0] == messages[1]


def test_arguments_that_were_one_array_may_be_two(device):
    a, b = random_states(2, 8), random_states(2, 8, seed=1)
    same = device.put(a)
    thrice(raddle.fidelity, same, same)
    result = device.get(raddle.fidelity(same, device.put(b)))
    np.testing.assert_allclose(result, abs((a.conj() * b).sum(1)) ** 2)


def test_a_result_that_is_an_argument_is_that_one_though_another_was_the_same_array():
    k, cache, lengths = random(2, 1, 2, 8), random(2, 9, 2, 8), np.ones(2, "int32")
    thrice(raddle.append_kv, k, None, cache, None, lengths, new_lens=lengths, counted=True)
    result = raddle.append_kv(k, None, cache, None, lengths, new_lens=lengths.copy(), counted=True)
    assert result is lengths


def test_a_merge_of_very_many_parts_leaves_nothing_behind():
    parts = merge_parts(500, 0)
    raddle.merge_attention(*merge_parts(499, 0))
    tracemalloc.start()
    try:
        thrice(raddle.merge_attention, *parts)
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < 50_000
    finally:
        tracemalloc.stop()


def test_each_chain_and_each_packing_replays_its_own_weights(device, general_calls):
    x = integers(2, 16, seed=0)
    for seed in range(1, 5):
        w = integers(4 + seed // 3, 16, seed=seed)
        chain, packed = raddle.Chain([dict(w=device.put(w))], 2), raddle.pack(device.put(w))
        thrice(chain, device.put(-x)), thrice(raddle.linear, device.put(-x), packed)
        general_calls.clear()
        for result in (chain(device.put(x)), raddle.linear(device.put(x), packed)):
            np.testing.assert_array_equal(device.get(result), x.astype(int) @ w.T)
        assert not general_calls
        del chain, packed


def test_a_replay_keeps_no_argument_alive():
    x, out, w = integers(2, 16, seed=0), random(2, 4), integers(4, 16, seed=1)
    chain, packed, report = raddle.Chain([dict(w=w)], 2), raddle.pack(w), raddle.Report(x)
    result = thrice(chain, x)
    thrice(raddle.linear, x, packed, out=out, report=report)
    watched = list(map(weakref.ref, (x, out, chain, chain._plan, packed, report, result)))
    gc.disable()
    try:
        del x, out, chain, packed, report, result
        assert [alive() for alive in watched] == [None] * len(watched)
    finally:
        gc.enable()


def test_options_that_only_compare_equal_are_told_apart():
    x, qkv = np.ones(3), random_qkv(kv_len=8)
    thrice(raddle.encode, x, qubits=2), thrice(raddle.attention, *qkv, window=(1, 2))
    with refused("qubits is 2.0"):
        raddle.encode(x, qubits=2.0)
    with refused(r"window\[1\] is 2.0"):
        raddle.attention(*qkv, window=(1, 2.0))
    for zero in (0.0, -0.0, np.float32(0), -np.float32(0)):
        first = inspect.unwrap(raddle.encode)(x, pad_with=zero)
        assert thrice(raddle.encode, x, pad_with=zero).tobytes() == first.tobytes()


def test_values_that_python_reads_are_read_at_each_call():
    x, w, scale, bias = np.ones((1, 4), "int8"), np.ones((1, 4), "int8"), np.array(1.0), [0.0]
    for value in (1.0, 2.0, 2.0, 2.0, 3.0):
        scale[()] = bias[0] = value
        assert raddle.linear(x, w, x_scale=scale) == 4 * value
        assert raddle.linear(x, w, bias=bias) == 4 + value
        assert raddle.encode(np.array([0, value]), return_norms=True)[1] == value


def test_the_same_shape_with_other_strides_or_types_is_read_rightly():
    x = random(4, 4)
    for array in (x, x.T, x[::-1], x.view("int32"), np.broadcast_to(x[0], (4, 4))):
        assert_states(thrice(raddle.encode, array), array)
    with refused("byte order"):
        raddle.encode(x.astype(">f4"))
    with refused("masked array"):
        raddle.encode(np.ma.array(x))


def test_what_depends_on_an_address_or_a_flag_is_still_refused():
    x, out = random(2, 4), random(2, 4)
    thrice(raddle.encode, x, out=out)
    with refused("overlap"):
        raddle.encode(x, out=x)
    with refused("aligned"):
        raddle.encode(np.zeros(33, "uint8")[1:].view("float32").reshape(2, 4), out=out)
    with refused("no array is on a GPU"):
        raddle.encode(x, out=out, stream=64)
    out.flags.writeable = False
    with refused("out is read-only"):
        raddle.encode(x, out=out)


def test_bad_data_is_raised_or_goes_to_each_calls_own_report(device):
    good, bad = device.put(np.ones((2, 4))), device.put(np.eye(2, 4, 3))
    first, second = raddle.Report(good), raddle.Report(good)
    thrice(raddle.encode, good), thrice(raddle.encode, good, check=False, report=first)
    with refused("row 1 has zero norm", Status.BAD_DATA):
        raddle.encode(bad)
    raddle.encode(bad, check=False, report=second)
    with refused("row 1 has zero norm", Status.BAD_DATA):
        second.check()
    assert first.check().bad_rows == 0


def test_threads_share_a_table_that_keeps_filling(monkeypatch):
    monkeypatch.setattr(_replay, "MOST_REPLAYS", 3)
    w = integers(4, 16, seed=0)
    chain = raddle.Chain([dict(w=w)], 8)

    def work(seed):
        for step in range(200):
            x = integers(1 + step // 5 % 8, 16, seed=1000 * seed + step)
            np.testing.assert_array_equal(chain(x), x.astype(int) @ w.T)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert 1 <= len(chain._replays) <= 3 + 4


def test_threads_that_repeat_one_call_at_once_each_get_their_own_result_or_error():
    def work(seed):
        outs, lses = ([random(*shape, seed=seed)] * 2 for shape in [(8, 64, 8, 64), (8, 8, 64)])
        bad = np.ones((8, 4096))
        bad[seed] = 0
        for _ in range(30):
            np.testing.assert_allclose(raddle.merge_attention(outs, lses)[0], outs[0], rtol=1e-6)
            with refused(f"row {seed} has zero norm", Status.BAD_DATA):
                raddle.encode(bad)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_a_call_that_starts_within_another_leaves_it_its_own_arguments(monkeypatch):
    inner, outer, run = merge_parts(2, 1), merge_parts(2, 2), _launch.Launch.run
    expected, results = [thrice(raddle.merge_attention, *parts) for parts in (inner, outer)], []

    def interrupted(*args):
        monkeypatch.undo()
        results.append(raddle.merge_attention(*inner))
        run(*args)

    monkeypatch.setattr(_launch.Launch, "run", interrupted)
    results.append(raddle.merge_attention(*outer))
    np.testing.assert_equal(results, expected)


def test_a_growing_cache_with_strides_that_are_no_whole_elements_is_refused():
    q, k, v = random_qkv(kv_len=9)
    thrice(raddle.attention, q, k, v)
    for axis in range(4):
        strides = [stride - 2 * (at == axis) for at, stride in enumerate(k.strides)]
        with refused("not whole elements"):
            raddle.attention(q, np.lib.stride_tricks.as_strided(k, strides=strides), v)


@pytest.mark.frameworks
def test_a_replay_loses_no_gradient_and_no_lazy_conjugate(torch):
    weight, z = torch.ones(4, requires_grad=True), torch.tensor([3j, 4])
    with torch.no_grad():
        thrice(raddle.encode, weight)
    with refused("x requires grad", Status.UNSUPPORTED):
        raddle.encode(weight)
    for tensor in (z, z.conj(), z.imag, z.conj().imag):
        assert_states(thrice(raddle.encode, tensor).numpy(), np.array(tensor.tolist()))
    saved = torch.ones(4)
    thrice(raddle.encode, weight.detach(), out=saved)
    loss = (weight * saved).sum()
    raddle.encode(weight.detach(), out=saved)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


@pytest.mark.gpu
@pytest.mark.parametrize("named", [False, True])
def test_a_replay_follows_a_slow_producer_on_its_stream_without_waiting(
    torch, general_calls, named
):
    x, side = random(8, 512), torch.cuda.Stream()
    source = CUDA.put(x)
    # The first rounds load kernels and fill the allocator, either of which may block.
    for cycles in (1, 1, SLOW_CYCLES):
        given, states = torch.zeros_like(source), None
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            torch.cuda._sleep(cycles)
            given.copy_(source)
        general_calls.clear()
        with torch.cuda.stream(torch.cuda.default_stream() if named else side):
            states = raddle.encode(given, check=False, stream=side if named else None)
        still_running = not side.query()
        side.synchronize()
    assert still_running and not general_calls
    assert_states(CUDA.get(states), x)


@pytest.mark.gpu
def test_a_graph_captures_a_replay_with_its_workspace(torch, general_calls):
    qkv, graph = random_qkv(dtype="float16"), torch.cuda.CUDAGraph()
    given = [CUDA.put(np.zeros_like(array)) for array in qkv]
    thrice(raddle.attention, *given, splits=32, check=False)
    general_calls.clear()
    with torch.cuda.graph(graph):
        out = raddle.attention(*given, splits=32, check=False)
    assert not general_calls
    for tensor, array in zip(given, qkv, strict=True):
        tensor.copy_(CUDA.put(array))
    graph.replay()
    assert_attention(CUDA.get(out), qkv)


@pytest.mark.gpu
def test_a_pinned_argument_is_looked_at_in_each_call(torch):
    x, out = torch.ones(2, 4), torch.zeros(2, 4, device="cuda")
    assert (thrice(raddle.encode, x.pin_memory(), out=out) == 0.5).all()
    with refused("host memory"):
        raddle.encode(x, out=out)


@pytest.mark.gpu
def test_a_cupy_call_is_replayed(cupy, general_calls):
    for seed in range(3):
        x = random(3, 50, seed=seed)
        general_calls.clear()
        assert_states(raddle.encode(cupy.asarray(x)[::-1]).get(), x[::-1])
    assert not general_calls
