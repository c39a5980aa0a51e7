"""`python scenarios.py NAME` runs one, where the driver is the mock and CuPy is its stand-in."""

import contextlib
import ctypes
import inspect
import os
import sys
import typing

import cupy
import numpy as np

import raddle
from raddle import _abi, _call, _command, _launch
from support import refused
from test_replay import CALLS, placed

driver = cupy.driver
_COUNTED = ("calls", "blocking_calls", "waits")


def counted(name):
    return (ctypes.c_long * len(_COUNTED)).in_dll(driver, "mock_counts")[_COUNTED.index(name)]


def watched(owner, method, note=lambda *args: args):
    """What `note` makes of the arguments of each call from now on."""
    calls, function = [], getattr(owner, method)
    setattr(owner, method, lambda *args: (calls.append(note(*args)), function(*args))[1])
    return calls


class Run(typing.NamedTuple):
    """`packed` has the contents of any lists in place of their addresses."""

    packed: bytes
    workspace: int
    workspace_bytes: int
    report: object
    stream: int


def noted(launch, frame, report, stream):
    operation = launch.plan.operation
    packed, at = frame.packed(), operation.words["workspace"]
    if operation.name == "merger":
        args = _abi.MergerArgs.from_buffer_copy(packed)
        size = args.parts * ctypes.sizeof(_abi.Tensor)
        lists = ctypes.string_at(args.outs, size) + ctypes.string_at(args.lses, size)
        args.outs = args.lses = None
        packed = bytes(args) + lists
    return Run(packed, *frame.words[at : at + 2], report, stream)


runs, general_calls = watched(_launch.Launch, "run", noted), watched(_call.Call, "__init__")


def drive(name, *args):
    assert getattr(driver, name)(*args) == 0, name


@contextlib.contextmanager
def in_context(ordinal=0):
    context = ctypes.c_void_p()
    drive("cuDevicePrimaryCtxRetain", ctypes.byref(context), ordinal)
    drive("cuCtxPushCurrent_v2", context)
    yield
    drive("cuCtxPopCurrent_v2", ctypes.byref(context))


def new_stream(ordinal=0):
    handle = ctypes.c_void_p()
    with in_context(ordinal):
        drive("cuStreamCreate", ctypes.byref(handle), 1)
    return cupy.Stream(handle.value)


@contextlib.contextmanager
def capturing(stream):
    """In the global mode, in which the mock ends the process at any call that could block."""
    handle = ctypes.c_void_p(stream.ptr)
    with in_context(), stream:
        drive("cuStreamBeginCapture_v2", handle, 0)
        yield
        drive("cuStreamEndCapture", handle, ctypes.byref(ctypes.c_void_p()))


def unchecked_calls():
    """Each operation that is replayed, with arrays on the current device."""
    for make in CALLS.values():
        function, args, options = make(0)
        if "check" in inspect.signature(function).parameters:
            options["check"] = False
        yield function, *placed(lambda array: cupy.empty(array.shape, array.dtype), args, options)
    chain, x = new_chain()
    yield chain, [x], {}


def new_chain():
    w = cupy.empty((32, 32), "int8")
    return raddle.Chain([dict(w=w, out_dtype="int8"), dict(w=w)], 8), cupy.empty((8, 32), "int8")


def a_replay_enqueues_what_the_general_path_does_on_the_stream_that_is_meant():
    for ordinal in (0, 1):
        side, other = new_stream(ordinal), new_stream(ordinal)
        with cupy.cuda.Device(ordinal):
            calls = list(unchecked_calls())
        for function, args, options in calls:
            with side:
                function(*args, **options)
            runs.clear(), general_calls.clear()
            start, blocking_calls = cupy.state.used, counted("blocking_calls")
            for current, named in [(side, None), (side, None), (other, side), (side, side.ptr)]:
                cupy.state.used = start
                with current:
                    result = function(*args, stream=named, **options)
                    assert cupy.state.stream is current
                assert driver.mock_last_stream() == side.ptr
                for part in result if isinstance(result, tuple) else [result]:
                    in_place = args[4] if function is raddle.append_kv else options.get("out")
                    assert part is in_place or part.allocated_on == side.ptr
                    assert part.data.device_id == ordinal
            assert runs == runs[:1] * 4 and len(general_calls) <= 1
            assert counted("blocking_calls") == blocking_calls


def a_graph_captures_a_recording_and_a_replay_but_no_checked_call():
    side, x = new_stream(), cupy.empty((2, 16), "float32")
    calls = list(unchecked_calls())
    for function, args, options in calls + [(raddle.encode, [x], {})] * 3:
        function(*args, **options)
    with capturing(side):
        for function, args, options in calls * 3:
            function(*args, **options)
            assert driver.mock_last_stream() == side.ptr
        with refused("being captured"):
            raddle.encode(x)


def a_checked_replay_waits_once_and_a_report_goes_to_its_own_call():
    x = cupy.empty((2, 16), "float32")
    for _ in range(4):
        waits, report = counted("waits"), raddle.Report(x)
        raddle.encode(x)
        assert counted("waits") == waits + 1
        raddle.encode(x, check=False, report=report)
        assert counted("waits") == waits + 1 and runs[-1].report is report
    with refused("report must be"):
        raddle.encode(x, check=False, report=raddle.Report([1.0]))


def each_stream_keeps_its_own_arena():
    (chain, x), streams = new_chain(), [new_stream() for _ in range(3)]
    for stream in streams * 4:
        chain(x, stream=stream)
    pairs = {(run.workspace, run.stream) for run in runs}
    assert len(pairs) == len({workspace for workspace, _ in pairs}) == len(streams)


def an_address_that_needs_more_workspace_than_the_recorded_one_gets_it():
    q, aligned = cupy.empty((1, 1, 8, 128), "float16"), cupy.empty((1, 4096, 8, 128), "float16")
    skewed = cupy.empty(aligned.shape, "float16", skew=1)
    sizes = [raddle.explain(raddle.attention, q, k, k).workspace_bytes for k in (aligned, skewed)]
    assert sizes[0] < sizes[1]
    for k in (aligned, aligned, aligned, skewed):
        raddle.attention(q, k, k, check=False)
    assert runs[-1].workspace_bytes == sizes[1]


def the_command_runs_on_the_card():
    np.save("x.npy", np.ones((100, 6)))
    for line in ("info", "encode x.npy -o s.npy --batch-rows 30", "gram x.npy -o k.npy"):
        assert _command.main(line.split()) == 0
    assert (np.load("s.npy").shape, np.load("k.npy").shape) == ((100, 8), (100, 100))
    assert driver.mock_last_stream() is None and runs and counted("waits")


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    # The package keeps its contexts to the end, which the mock would take for a leak.
    sys.stdout.flush()
    os._exit(0)
