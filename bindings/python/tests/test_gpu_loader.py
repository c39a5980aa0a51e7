"""`encode_file` on a GPU: other frameworks' streams, overlap, and the card's memory."""

import importlib
import time

import numpy as np
import pytest

import raddle
from support import SLOW_CYCLES, assert_states, random, refused

pytestmark = pytest.mark.gpu

X = random(640, 1024)


def batches(x=X, **options):
    return raddle.encode_file(x, device="cuda", **{"batch_rows": 32} | options)


@pytest.mark.parametrize("made_there", [True, False])
def test_a_slow_consumer_on_its_own_stream_is_not_overwritten(torch, made_there):
    side = torch.cuda.Stream()
    seen = torch.zeros(X.shape, dtype=torch.complex64, device="cuda")
    torch.cuda.synchronize()
    for first_row, states in batches(check=not made_there):
        with torch.cuda.stream(side if made_there else None):
            tensor = torch.from_dlpack(states)
        with torch.cuda.stream(side):
            torch.cuda._sleep(SLOW_CYCLES // 50)
            seen[first_row : first_row + len(states)] = tensor
        if not made_there:
            states.release(side)
    side.synchronize()
    assert_states(seen.cpu().numpy(), X)


def test_an_unchecked_batch_does_not_wait_for_its_consumer(torch):
    side = torch.cuda.Stream()
    # The first round loads kernels and fills the pool, either of which may block.
    for cycles in (1, SLOW_CYCLES):
        with batches(check=False, depth=16, readers=1) as loader, torch.cuda.stream(side):
            while loader.stats().rows_read < 8 * 32:
                time.sleep(0.001)
            torch.cuda._sleep(cycles)
            for _ in range(8):
                torch.from_dlpack(next(loader).states).sum()
            still_running = not side.query()
    assert still_running


def test_cupy_and_jax_take_batches_without_a_copy(cupy):
    jax_numpy = importlib.import_module("jax.numpy")
    taken = [(cupy.from_dlpack(s), jax_numpy.from_dlpack(s)) for _, s in batches(batch_rows=320)]
    list(batches(-X, batch_rows=320))
    assert all(own.data.ptr == other.unsafe_buffer_pointer() for own, other in taken)
    assert_states(np.concatenate([own.get() for own, _ in taken]), X)


def test_pinned_rows_skip_staging_and_rows_on_the_card_are_refused(torch):
    loader = batches(torch.from_numpy(X).pin_memory())
    assert_states(torch.cat([torch.from_dlpack(states) for _, states in loader]).cpu().numpy(), X)
    assert loader.stats().bytes_staged == 0
    with refused("on a GPU already"):
        batches(torch.from_numpy(X).cuda())


def test_copies_and_encoding_overlap():
    # Rows that repeat stay in the host's cache, so that the bus is what is busy.
    loader = batches(np.broadcast_to(random(1 << 16), (8192, 1 << 16)), batch_rows=None)
    sum(1 for _ in loader)
    stats = loader.stats()
    assert 0 < stats.overlap_microseconds <= stats.encode_microseconds
    assert stats.copy_microseconds < stats.elapsed_microseconds


def test_dropped_loaders_and_late_batches_give_the_cards_memory_back(torch):
    def drop_midway(taken):
        loader = batches(np.broadcast_to(X[0], (1 << 20, 1024)), batch_rows=4096)
        return [torch.from_dlpack(next(loader).states) for _ in range(taken)]

    def free_bytes():
        raddle.trim()
        return torch.cuda.mem_get_info()[0]

    drop_midway(1)
    before = free_bytes()
    for taken in range(20):
        late = drop_midway(taken)
    assert free_bytes() <= before - sum(tensor.nbytes for tensor in late[1:])
    del late
    # Less than one buffer: the driver keeps some memory for streams and events.
    assert free_bytes() > before - (8 << 20)
