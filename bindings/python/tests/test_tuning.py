"""Candidates, their timing, and calls with a stored choice."""

import pickle
import struct
import zlib

import numpy as np
import pytest

import raddle
from raddle import Status
from support import CUDA, assert_attention, random_qkv, refused

DECODE = random_qkv(q_len=1, kv_len=2100, heads=32, dtype="bfloat16")
PREFILL = random_qkv(batch=1, q_len=300, kv_len=700, heads=3, kv_heads=1, dtype="float16")
PROBLEMS = pytest.mark.parametrize(
    ("qkv", "options"),
    [(DECODE, {}), (DECODE, dict(window=(1500, -1))), (PREFILL, dict(causal=True))],
    ids=["decode", "window", "prefill"],
)


def with_kernel(stored, code):
    """The same choice, as a release with a kernel of that number would store it."""
    fields = dict(struct.iter_unpack("<IQ", stored[16:-4])) | {0x300: code}
    body = stored[:16] + b"".join(struct.pack("<IQ", *field) for field in fields.items())
    return body + struct.pack("<I", zlib.crc32(body))


@PROBLEMS
def test_each_candidate_runs_as_it_is_listed(device, qkv, options):
    placed = [device.put(array) for array in qkv]
    found = raddle.candidates(*placed, **options)
    assert found[0] == raddle.explain(raddle.attention, *placed, **options)
    assert len(set(found)) == len(found)
    for candidate in found:
        chosen = raddle.explain(raddle.attention, *placed, choice=candidate.stored, **options)
        assert chosen == candidate and not chosen.retired and candidate.microseconds is None
        out = raddle.attention(*placed, choice=candidate, **options)
        assert_attention(device.get(out), qkv, **options)


@PROBLEMS
def test_tuning_ranks_every_candidate_and_fills_out(device, qkv, options):
    placed, out = [device.put(array) for array in qkv], device.put(np.zeros_like(qkv[0]))
    ranked = raddle.tune(*placed, out=out, **options)
    times = [choice.microseconds for choice in ranked]
    assert times == sorted(times) and times[0] > 0
    listed = raddle.candidates(*placed, out=out, **options)
    assert {one: one.stored for one in ranked} == {one: one.stored for one in listed}
    assert_attention(device.get(out), qkv, **options)


def test_tuning_raises_bad_data_and_reports_it_once(device):
    placed, lengths = [device.put(a) for a in DECODE], device.put(np.array([5, 2101], "int32"))
    report = raddle.Report(placed[0])
    for given in (None, report):
        with refused("sequence 1", Status.BAD_DATA):
            raddle.tune(*placed, kv_lens=lengths, report=given)
    assert report.poll().bad_rows == 1


def test_a_retired_choice_runs_as_the_automatic_one(device):
    placed = [device.put(array) for array in DECODE]
    retired = with_kernel(raddle.candidates(*placed)[-1].stored, 999)
    chosen = raddle.explain(raddle.attention, *placed, choice=retired)
    assert chosen.retired and chosen == raddle.explain(raddle.attention, *placed, bounds="exact")
    assert_attention(device.get(raddle.attention(*placed, choice=retired)), DECODE)


def test_a_choice_survives_pickling_and_any_kind_of_bytes():
    found = raddle.candidates(*DECODE)
    assert len(found) > 1 and {(one.tile, one.order) for one in found} == {((0, 0), "in-turn")}
    last = found[-1]
    for choice in pickle.loads(pickle.dumps(last)), bytearray(last.stored), memoryview(last.stored):
        assert raddle.explain(raddle.attention, *DECODE, choice=choice) == last


def test_a_choice_that_does_not_fit_is_refused_with_the_reason():
    q, k, v = DECODE
    stored = raddle.candidates(q, k, v)[0].stored
    for message, change in {
        "cut short": dict(choice=stored[:-1]),
        "stored_choice_bytes is 0": dict(choice=b""),
        "altered": dict(choice=stored[:20] + b"\x07" + stored[21:]),
        "another problem: max_kv_len is 9": dict(k=k[:, :9], v=v[:, :9]),
        "another problem: RADDLE_ATTENTION_CAUSAL": dict(causal=True),
        "splits is 2, but nothing may be forced": dict(splits=2),
        "choice is a str": dict(choice="fast"),
        "choice has no stored bytes": dict(choice=raddle.explain(raddle.attention, q, k, v)),
    }.items():
        with refused(message):
            raddle.attention(**dict(q=q, k=k, v=v, choice=stored) | change)


def test_an_empty_problem_has_a_candidate_but_no_stored_bytes():
    assert [one.stored for one in raddle.tune(*random_qkv(kv_len=0))] == [None]


@pytest.mark.parametrize(
    ("field", "options"),
    [
        ("tile_rows", dict(tile=(128, 64))),
        ("tile_columns", dict(tile=(0, 64))),
        ("order", dict(order="longest-first")),
        ("cluster_size", dict(cluster_size=2)),
        ("attention-prefill", dict(kernel="prefill")),
        ("attention-hopper", dict(kernel="attention-hopper")),
    ],
)
def test_the_cpu_refuses_what_only_a_gpu_can_force(field, options):
    with refused(field, Status.UNSUPPORTED_DEVICE):
        raddle.attention(*DECODE, **options)


@pytest.mark.gpu
def test_a_choice_does_not_move_between_the_cpu_and_a_card():
    placed = [CUDA.put(array) for array in DECODE]
    for here, there in [(DECODE, placed), (placed, DECODE)]:
        with refused("another kind of card", Status.UNSUPPORTED_DEVICE):
            raddle.attention(*there, choice=raddle.candidates(*here)[0])


@pytest.mark.gpu
@PROBLEMS
def test_a_graph_captures_each_candidate(torch, qkv, options):
    placed = [CUDA.put(array) for array in qkv]
    for candidate in raddle.candidates(*placed, **options):
        graph = torch.cuda.CUDAGraph()
        raddle.attention(*placed, choice=candidate, **options)
        with torch.cuda.graph(graph):
            out = raddle.attention(*placed, choice=candidate, check=False, **options)
        out.zero_()
        graph.replay()
        assert_attention(CUDA.get(out), qkv, **options)


@pytest.mark.gpu
def test_tuning_under_capture_is_refused_and_leaves_it_whole(torch):
    placed, graph = [CUDA.put(array) for array in DECODE], torch.cuda.CUDAGraph()
    raddle.attention(*placed)
    with torch.cuda.graph(graph):
        with refused("being captured"):
            raddle.tune(*placed)
        out = raddle.attention(*placed, check=False)
    graph.replay()
    assert_attention(CUDA.get(out), DECODE)
