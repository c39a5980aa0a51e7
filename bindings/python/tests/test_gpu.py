"""Calls inside PyTorch on a GPU: streams, graphs, contexts, threads and kinds of memory."""

import contextlib
import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import raddle
from raddle import Status, _abi, _attention, _context, _encode
from support import (
    CUDA,
    SLOW_CYCLES,
    assert_attention,
    assert_states,
    on_another_thread,
    random,
    random_qkv,
    refused,
)

pytestmark = pytest.mark.gpu

X = random(8, 4096)
QKV = random_qkv(kv_len=2048, d=128, dtype="bfloat16")


def placed():
    return [CUDA.put(array) for array in (X, *QKV)]


def run_both(x, q, k, v, outs=(None, None), **options):
    """Encodes and attends. So many splits are merged through a workspace."""
    states = raddle.encode(x, out=outs[0], **options)
    return states, raddle.attention(q, k, v, out=outs[1], splits=32, **options)


def assert_both(results):
    assert_states(CUDA.get(results[0]), X)
    assert_attention(CUDA.get(results[1]), QKV)


def owning_stream(torch, tensor):
    """The stream on which PyTorch's allocator will reuse the tensor's memory."""
    segments = torch.cuda.memory_snapshot()
    return next(
        s["stream"] for s in segments if 0 <= tensor.data_ptr() - s["address"] < s["total_size"]
    )


@pytest.mark.parametrize("named", ["current", "object", "handle", "default"])
def test_a_call_follows_a_slow_producer_on_its_stream_without_waiting(torch, named):
    sources, side = placed(), torch.cuda.Stream()
    launch = torch.cuda.default_stream() if named == "default" else side
    current = side if named in ("current", "default") else torch.cuda.default_stream()
    given = {"current": None, "object": side, "handle": side.cuda_stream, "default": 0}[named]
    # The first round loads kernels and fills the allocator, either of which may block.
    for cycles in (1, SLOW_CYCLES):
        inputs = [torch.zeros_like(source) for source in sources]
        torch.cuda.synchronize()
        with torch.cuda.stream(launch):
            torch.cuda._sleep(cycles)
            for tensor, source in zip(inputs, sources, strict=True):
                tensor.copy_(source)
        with torch.cuda.stream(current):
            results = run_both(*inputs, check=False, stream=given)
            still_running = not launch.query()
            assert torch.cuda.current_stream() == current
        launch.synchronize()
    assert still_running
    assert_both(results)
    assert {owning_stream(torch, result) for result in results} == {launch.cuda_stream}


def test_a_checked_call_has_finished_when_it_returns(torch):
    x, *qkv = placed()
    with torch.cuda.stream(torch.cuda.Stream()):
        for call in (lambda: raddle.encode(x), lambda: raddle.attention(*qkv)):
            torch.cuda._sleep(SLOW_CYCLES // 4)
            call()
            assert torch.cuda.current_stream().query()


def test_two_threads_run_at_once_on_their_own_streams(torch):
    inputs = placed()

    def work(row):
        with torch.cuda.stream(torch.cuda.Stream()):
            bad = inputs[0].clone()
            bad[row] = 0
            for _ in range(100):
                results = run_both(*inputs, check=False)
                with refused(f"^row {row} has zero norm$", Status.BAD_DATA):
                    raddle.encode(bad)
            assert_both(results)

    torch.cuda.synchronize()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, [2, 5]))


class Driver:
    def __init__(self):
        self.library = ctypes.CDLL("libcuda.so.1")

    def current(self):
        context = ctypes.c_void_p()
        assert self.library.cuCtxGetCurrent(ctypes.byref(context)) == 0
        return context.value

    @contextlib.contextmanager
    def foreign_context(self):
        context = ctypes.c_void_p()
        assert self.library.cuCtxCreate_v2(ctypes.byref(context), 0, 0) == 0
        try:
            yield
        finally:
            assert self.library.cuCtxDestroy_v2(context) == 0


def make_and_destroy_plans():
    context = _context.Context((_abi.DEVICE_CUDA, 0))
    half = _abi.DTYPE["float16"]
    _context.Plan(context, _encode.ENCODER, (0, 9, half))
    _context.Plan(context, _attention.ATTENTION, (0, half, half, *8 * [0], 4, 4, 256, 256))


@pytest.mark.parametrize("held", ["primary", "none", "foreign"])
def test_the_threads_current_context_is_left_as_it_was(torch, held):
    driver, inputs = Driver(), placed()
    # PyTorch's allocator may itself change the context, so it gets nothing to do.
    outs = (CUDA.put(np.zeros(X.shape, "complex64")), torch.zeros_like(inputs[1]))
    workspace = torch.empty(1 << 24, dtype=torch.uint8, device="cuda")
    torch.cuda.synchronize()

    def work():
        with driver.foreign_context() if held == "foreign" else contextlib.nullcontext():
            before = driver.current()
            assert (before is None) == (held == "none")
            make_and_destroy_plans()
            run_both(*inputs, outs=outs, workspace=workspace)
            raddle.Report(inputs[0]).check()
            assert driver.current() == before

    work() if held == "primary" else on_another_thread(work)
    assert_both(outs)


def test_pinned_tensors_serve_either_back_end(torch):
    pinned = torch.from_numpy(X).pin_memory()
    assert raddle.explain(raddle.encode, pinned).kernel == "cpu"
    assert_states(raddle.encode(pinned).numpy(), X)
    out = torch.empty(X.shape, dtype=torch.complex64, device="cuda")
    assert_states(CUDA.get(raddle.encode(pinned, out=out)), X)
    out = torch.zeros(X.shape, dtype=torch.complex64).pin_memory()
    assert_states(raddle.encode(CUDA.put(X), out=out).numpy(), X)
    lengths = torch.tensor([5, 2000], dtype=torch.int32).pin_memory()
    out = raddle.attention(*placed()[1:], kv_lens=lengths)
    assert_attention(CUDA.get(out), QKV, kv_lens=[5, 2000])


def test_mixed_devices_are_refused(torch):
    x, q, k, v = placed()
    for message, call in [
        ("k is in host memory", lambda: raddle.attention(q, k.cpu(), v)),
        ("q is in host memory", lambda: raddle.attention(QKV[0], k, v)),
        ("kv_lens is in host memory", lambda: raddle.attention(q, k, v, kv_lens=[1, 1])),
        ("workspace must be on", lambda: raddle.encode(x, workspace=np.zeros(64))),
        ("workspace must be on", lambda: raddle.encode(X, workspace=x[0])),
        ("report must be", lambda: raddle.encode(x, report=raddle.Report(X))),
    ]:
        with refused(message):
            call()


def test_a_tensor_on_another_card_runs_there(torch):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two cards")
    for stream in (None, torch.cuda.Stream(1)):
        results = run_both(*(tensor.to(1) for tensor in placed()), stream=stream)
        assert (results[0].get_device(), torch.cuda.current_device()) == (1, 0)
        assert_both(results)


def test_memory_that_cannot_be_had_is_an_error_with_its_size(torch):
    memory = torch.cuda.get_device_properties(0).total_memory
    rows = (memory >> 23) - 1
    with refused(f"{rows << 23} bytes", Status.OUT_OF_MEMORY):
        raddle.encode(CUDA.put(X)[0].expand(rows, -1), qubits=20)
    with refused("workspace", Status.WORKSPACE_TOO_SMALL):
        raddle.attention(*placed()[1:], splits=32, workspace=CUDA.put(X)[0, :4])


@pytest.mark.parametrize("kernel", ["general", "decode"])
def test_a_forced_kernel_is_honoured(kernel):
    qkv = placed()[1:]
    assert raddle.explain(raddle.attention, *qkv, kernel=kernel).kernel == f"attention-{kernel}"
    assert_attention(CUDA.get(raddle.attention(*qkv, kernel=kernel)), QKV)


def test_a_graph_replays_on_new_data_and_reports_bad_rows(torch):
    sources = placed()
    inputs = [torch.zeros_like(source) for source in sources]
    report, graph = raddle.Report(sources[0]), torch.cuda.CUDAGraph()
    run_both(*sources)
    with torch.cuda.graph(graph):
        report.reset()
        results = run_both(*inputs, check=False, report=report)
    graph.replay()
    with refused("row 0 has zero norm", Status.BAD_DATA):
        report.check()
    for tensor, source in zip(inputs, sources, strict=True):
        tensor.copy_(source)
    graph.replay()
    assert report.check().bad_rows == 0
    assert_both(results)


@pytest.mark.parametrize("splits", [None, 1, 32])
def test_a_graph_replays_with_new_lengths_inside_its_workspace(torch, splits):
    v = torch.ones(2, 32768, 1, 128, dtype=torch.bfloat16, device="cuda")
    q, lengths = torch.zeros_like(v[:, :1]), CUDA.put(np.ones(2, "int32"))
    options = dict(kv_lens=lengths, splits=splits, check=False)
    size = raddle.explain(raddle.attention, q, v, v, **options).workspace_bytes
    guarded, graph = CUDA.put(np.full(size + 512, 0xFF, "uint8")), torch.cuda.CUDAGraph()
    raddle.attention(q, v, v, **options)
    with torch.cuda.graph(graph):
        out = raddle.attention(q, v, v, workspace=guarded[256:-256], **options)
    lengths.copy_(torch.tensor([32768, 0]))
    graph.replay()
    assert (out[0] == 1).all() and (out[1] == 0).all()
    assert (guarded[:256] == 0xFF).all() and (guarded[-256:] == 0xFF).all()


def refuse_a_checked_call(x):
    with refused("being captured"):
        raddle.encode(x)


@pytest.mark.parametrize(
    "disturb",
    [
        refuse_a_checked_call,
        lambda x: on_another_thread(make_and_destroy_plans),
        lambda x: on_another_thread(lambda: raddle.Report(x).poll()),
    ],
    ids=["checked-call", "plans-on-another-thread", "report-on-another-thread"],
)
def test_a_global_capture_survives(torch, disturb):
    inputs, graph = placed(), torch.cuda.CUDAGraph()
    run_both(*inputs)
    with torch.cuda.graph(graph, capture_error_mode="global"):
        before = run_both(*inputs, check=False)
        disturb(inputs[0])
        after = run_both(*inputs, check=False)
    graph.replay()
    assert_both(before)
    assert_both(after)
