"""Layers, chains and lanes inside PyTorch and CuPy on a GPU: streams, graphs and lifetimes."""

import gc
import weakref

import numpy as np
import pytest

import raddle
from integers import assert_layer, integers, network, one_by_one, placed, scales
from raddle import Status
from support import CUDA, SLOW_CYCLES, on_another_thread, refused

pytestmark = pytest.mark.gpu

LAYERS = network((256, 512, 384, 64))
FIRST = LAYERS[0] | dict(x_zero=3, w_zero=-2)
X = integers(48, 256)


class CuPy:
    def __init__(self, cupy):
        self.put, self.get = cupy.asarray, cupy.asnumpy


def new_chain(device=CUDA):
    return raddle.Chain([placed(device, layer) for layer in LAYERS], len(X))


def assert_chain(result, x=X, device=CUDA):
    np.testing.assert_array_equal(device.get(result), one_by_one(CUDA, x, LAYERS), strict=True)


class Owners:
    """A chain and packed weights, which each hold device memory of the library's own."""

    def __init__(self, device=CUDA):
        self.device, self.chain, self.first = device, new_chain(device), placed(device, FIRST)
        self.first["w"] = raddle.pack(self.first["w"])

    def run(self, x, **options):
        return self.chain(x, **options), raddle.linear(x, **self.first, **options)


def assert_both(results, x=X, device=CUDA):
    assert_chain(results[0], x, device)
    assert_layer(device.get(results[1]), x, **FIRST)


def produce_slowly(torch, x, source, cycles=SLOW_CYCLES):
    """Fills `x` on the current stream, after a delay."""
    torch.cuda._sleep(cycles)
    x.copy_(source)


@pytest.mark.parametrize("named", [False, True])
def test_calls_follow_a_slow_producer_on_their_stream_without_waiting(torch, named):
    owners, source, side = Owners(), CUDA.put(X), torch.cuda.Stream()
    # The first round loads kernels and fills the allocator, either of which may block.
    for cycles in (1, SLOW_CYCLES):
        x = torch.zeros_like(source)
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            produce_slowly(torch, x, source, cycles)
        with torch.cuda.stream(torch.cuda.default_stream() if named else side):
            results = owners.run(x, stream=side if named else None)
        still_running = not side.query()
        side.synchronize()
    assert still_running
    assert_both(results)


def test_streams_that_share_a_chain_keep_their_own_results(torch):
    chain, streams = new_chain(), [torch.cuda.Stream() for _ in range(3)]
    sources = [integers(*X.shape, seed=seed) for seed in range(len(streams))]
    inputs, start = [CUDA.put(x) for x in sources], torch.cuda.current_stream()
    # All start together, once much is enqueued on each.
    torch.cuda._sleep(SLOW_CYCLES // 4)
    for stream in streams:
        stream.wait_stream(start)
    rounds = [[chain(x, stream=s) for x, s in zip(inputs, streams, strict=True)] for _ in range(30)]
    torch.cuda.synchronize()
    for x, results in zip(sources, zip(*rounds, strict=True), strict=True):
        assert_chain(results[0], x)
        assert all(torch.equal(result, results[0]) for result in results)


def test_a_chain_allocates_only_at_its_first_call_on_a_stream(torch):
    chain, x = new_chain(), CUDA.put(X)
    out = chain(x)
    before = torch.cuda.memory_stats()["allocation.all.allocated"]
    chain(x[:7], out=out[:7])
    chain(x, out=out)
    assert torch.cuda.memory_stats()["allocation.all.allocated"] == before
    assert_chain(out)


def test_a_graph_on_a_new_stream_replays_on_new_inputs_and_scales(torch):
    chain, first, graph = new_chain(), placed(CUDA, FIRST), torch.cuda.CUDAGraph()
    x, first["x_scale"] = CUDA.put(np.zeros_like(X)), torch.ones((), device="cuda")
    raddle.linear(x, **first)
    with torch.cuda.graph(graph, stream=torch.cuda.Stream()):
        results = chain(x), raddle.linear(x, **first)
    x.copy_(CUDA.put(X))
    first["x_scale"].fill_(FIRST["x_scale"])
    graph.replay()
    assert_both(results)


def test_graphs_captured_on_one_stream_replay_side_by_side(torch):
    chain, sources = new_chain(), [integers(*X.shape, seed=seed) for seed in range(2)]
    inputs, graphs, outputs = [CUDA.put(x) for x in sources], [], []
    for x in inputs:
        graphs.append(torch.cuda.CUDAGraph())
        with torch.cuda.graph(graphs[-1]):
            outputs.append([chain(x) for _ in range(20)])
    torch.cuda._sleep(SLOW_CYCLES // 4)
    for graph in graphs:
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            graph.replay()
    torch.cuda.synchronize()
    for x, results in zip(sources, outputs, strict=True):
        assert_chain(results[0], x)
        assert all(torch.equal(result, results[0]) for result in results)


def test_the_quantiser_and_a_layer_are_captured_together(torch):
    x, w = torch.zeros(48, 256, device="cuda"), CUDA.put(FIRST["w"])

    def layer():
        values, x_scale = raddle.quantise(x, check=False)
        return values, x_scale, raddle.linear(values, w, x_scale=x_scale)

    layer()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = layer()
    x.normal_()
    graph.replay()
    values, x_scale, y = map(CUDA.get, results)
    assert (abs(values).max(1) == 127).all()
    assert_layer(y, values, FIRST["w"], x_scale=x_scale)


def test_cupy_arrays_give_cupy_arrays_in_a_call_a_graph_and_a_lane(cupy, torch):
    device = CuPy(cupy)
    owners, x = Owners(device), cupy.asarray(X)
    results = owners.run(x)
    assert all(isinstance(result, cupy.ndarray) for result in results)
    assert_both(results, device=device)
    with raddle.Lanes(owners.chain) as lanes:
        assert_chain(lanes.submit(x).result_on(), device=device)

    with cupy.cuda.Stream(non_blocking=True) as side:
        side.begin_capture()
        out = owners.chain(x)
        graph = side.end_capture()
        x.set(X[::-1].copy())
        graph.launch()
        side.synchronize()
    assert_chain(out, X[::-1].copy(), device)


def test_runs_that_are_enqueued_survive_their_chain_and_weights(torch):
    owners, source = Owners(), CUDA.put(X)
    x = torch.zeros_like(source)
    owners.run(x)
    produce_slowly(torch, x, source)
    results, gone = owners.run(x), [weakref.ref(owners.chain), weakref.ref(owners.first["w"])]
    del owners
    assert not any(reference() for reference in gone)
    successors = [raddle.pack(torch.zeros_like(source)) for _ in range(8)]
    assert_both(results)
    del successors


@pytest.mark.parametrize("where", [lambda drop: drop(), on_another_thread], ids=["here", "thread"])
def test_dropping_a_chain_weights_and_lanes_leaves_a_global_capture_whole(torch, where):
    owners, x, graph = Owners(), CUDA.put(X), torch.cuda.CUDAGraph()
    doomed = [Owners()]
    doomed.append(raddle.Lanes(doomed[0].chain))
    doomed[0].run(x)
    doomed[1].submit(x)
    gone = [weakref.ref(each) for each in (doomed[0].chain, doomed[0].first["w"], doomed[1])]
    owners.run(x)
    with torch.cuda.graph(graph, capture_error_mode="global"):
        before = owners.run(x)
        where(doomed.clear)
        after = owners.run(x)
    assert not any(reference() for reference in gone)
    graph.replay()
    assert_both(before)
    assert_both(after)


def test_what_would_wait_or_leave_a_capture_is_refused_there(torch):
    layers, x, graph = [placed(CUDA, LAYERS[0])], CUDA.put(X), torch.cuda.CUDAGraph()
    chain = new_chain()
    lanes = raddle.Lanes(chain)
    with torch.cuda.graph(graph):
        for call in (
            lambda: raddle.Chain(layers, 1),
            lambda: raddle.pack(x),
            lambda: lanes.submit(x),
        ):
            with refused("being captured"):
                call()
        out = chain(x)
    graph.replay()
    assert_chain(out)


@pytest.mark.parametrize("kernel", ["general", "streamed", "tiled", "hopper"])
def test_a_forced_kernel_is_honoured_and_so_is_its_explained_choice(torch, kernel):
    if kernel == "hopper" and torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("needs a Hopper card")
    x, first = CUDA.put(X[:16]), placed(CUDA, LAYERS[0])
    choice = raddle.explain(raddle.linear, x, **first, kernel=kernel)
    assert choice.kernel == f"linear-{kernel}"
    forced = {name: getattr(choice, name) for name in ("kernel", "tile", "splits", "cluster_size")}
    assert raddle.explain(raddle.linear, x, **first, **forced) == choice
    assert_layer(CUDA.get(raddle.linear(x, **first, **forced)), X[:16], **LAYERS[0])


def test_mixed_devices_are_refused():
    x, w, owners = CUDA.put(X), FIRST["w"], Owners()
    for message, call in [
        ("w is in host memory", lambda: raddle.linear(x, w)),
        ("w_scale is in host memory", lambda: raddle.linear(x, CUDA.put(w), w_scale=scales(512))),
        ("x is on GPU 0, but w was packed on the CPU", lambda: raddle.linear(x, raddle.pack(w))),
        ("x is on the CPU, but the chain is on GPU 0", lambda: owners.chain(X)),
        ("^layer 1: .*host memory", lambda: raddle.Chain([placed(CUDA, LAYERS[0]), LAYERS[1]], 1)),
    ]:
        with refused(message):
            call()


def warm_lanes(torch, **options):
    """Lanes whose first requests will load no kernel and grow no pool, which may block."""
    lanes, source = raddle.Lanes(new_chain(), **options), CUDA.put(X)
    produce_slowly(torch, torch.zeros_like(source), source, 1)
    lanes.submit(source).result().clone()
    lanes.reset_stats()
    return lanes, source


def test_full_lanes_say_so_and_lose_no_request(torch):
    lanes, source = warm_lanes(torch, count=2, depth=2)
    x = torch.zeros_like(source)
    produce_slowly(torch, x, source)
    tickets = [lanes.submit(x) for _ in range(4)]
    with refused("full", Status.BUSY):
        lanes.submit(x)
    assert not any(ticket.done() for ticket in tickets)
    assert (lanes.stats().in_flight, lanes.stats().refused) == (4, 1)
    for ticket in tickets:
        assert_chain(ticket.result())
    assert_chain(lanes.submit(x).result())


def test_a_stream_waits_for_a_ticket_and_the_host_does_not(torch):
    lanes, source = warm_lanes(torch)
    x, side = torch.zeros_like(source), torch.cuda.Stream()
    seen = torch.zeros(len(X), 64, device="cuda")
    torch.cuda.synchronize()
    produce_slowly(torch, x, source)
    ticket = lanes.submit(x)
    with torch.cuda.stream(side):
        seen.copy_(ticket.result_on())
    assert not ticket.done()
    side.synchronize()
    assert_chain(seen)


def test_a_request_keeps_its_arrays_until_it_has_finished_and_no_longer(torch):
    lanes, source = warm_lanes(torch)
    x, out = torch.zeros_like(source), torch.zeros(len(X), 64, device="cuda")
    produce_slowly(torch, x, source)
    lanes.submit(x, out=out)
    held, address = weakref.ref(x), x.data_ptr()
    del x
    gc.collect()
    assert held() is not None and torch.empty_like(source).data_ptr() != address
    torch.cuda.synchronize()
    assert_chain(out)
    lanes.submit(source)
    assert held() is None


@pytest.mark.parametrize("closed", [False, True], ids=["dropped", "closed"])
def test_lanes_that_end_with_work_in_flight_finish_it_first(torch, closed):
    lanes, source = warm_lanes(torch)
    x, out = torch.zeros_like(source), torch.zeros(len(X), 64, device="cuda")
    produce_slowly(torch, x, source)
    lanes.submit(x, out=out)
    del x
    if closed:
        lanes.close()
    else:
        del lanes
    assert torch.cuda.current_stream().query()
    assert_chain(out)


@pytest.mark.parametrize("tile", [(64, 32), (64, 64), (64, 128), (128, 64), (128, 256)])
@pytest.mark.parametrize("shape", [(787, 944, 5680), (130, 944, 1024)])
def test_a_block_outlives_what_the_other_of_its_pair_sends_it(torch, tile, shape):
    """The last pair's second block has no rows, so it ends just after its last arrival."""
    if torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("only Hopper pairs blocks")
    rows, columns, terms = shape
    x, w = CUDA.put(integers(rows, terms)), CUDA.put(integers(columns, terms))
    paired = dict(out_dtype="int32", kernel="hopper", tile=tile, splits=1, cluster_size=2)
    exact, graph = (x.double() @ w.double().T).int(), torch.cuda.CUDAGraph()
    raddle.linear(x, w, **paired)
    with torch.cuda.graph(graph):
        results = [raddle.linear(x, w, **paired) for _ in range(20)]
    for _ in range(500):
        graph.replay()
    assert all(torch.equal(result, exact) for result in results)
