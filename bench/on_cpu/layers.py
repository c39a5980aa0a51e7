"""INT8 layers beside ONNX Runtime. Both pack the weights once, and requantise each channel."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

import raddle
from runner import Measurement, deferred

from .race import OURS, THREADS, Call, Case, random

X_SCALE, X_ZERO, OUT_ZERO = 0.02, 120, 128


def cases() -> Iterator[Measurement]:
    for m, n, k in [
        (1, 4096, 4096),
        (1, 32000, 4096),
        (8, 14336, 4096),
        (32, 4096, 4096),
        (128, 3072, 768),
        (256, 4096, 14336),
        (1024, 512, 512),
        (1024, 4096, 4096),
    ]:
        yield deferred(_case, m, n, k)


def _runtime(x: Any, w: Any, w_scale: Any, out_scale: float) -> Call:
    """uint8 by int8 is the pair that its kernels are made for."""
    constants = {
        "x_scale": np.float32(X_SCALE),
        "x_zero": np.uint8(X_ZERO),
        "w": np.ascontiguousarray(w.T),
        "w_scale": w_scale,
        "w_zero": np.zeros(len(w), np.int8),
        "out_scale": np.float32(out_scale),
        "out_zero": np.uint8(OUT_ZERO),
    }
    graph = helper.make_graph(
        [helper.make_node("QLinearMatMul", ["x", *constants], ["y"])],
        "layer",
        [helper.make_tensor_value_info("x", TensorProto.UINT8, x.shape)],
        [helper.make_tensor_value_info("y", TensorProto.UINT8, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda: session.run(None, {"x": x})[0]


def _case(m: int, n: int, k: int) -> Case:
    x = random.integers(0, 256, (m, k), np.uint8)
    # With seven bits, the peer's sums do not saturate on a processor without VNNI.
    w = random.integers(-64, 64, (n, k), np.int8)
    w_scale, out_scale = random.uniform(0.005, 0.01, n).astype(np.float32), 0.01 * k**0.5
    packed, out = raddle.pack(w), np.empty((m, n), np.uint8)
    scaling: dict[str, Any] = dict(
        x_scale=X_SCALE, x_zero=X_ZERO, w_scale=w_scale, out_scale=out_scale, out_zero=OUT_ZERO
    )
    sums = (x[:8].astype(np.float64) - X_ZERO) @ w[-1024:].astype(np.float64).T
    exact = np.clip(np.rint(sums * X_SCALE * w_scale[-1024:] / out_scale) + OUT_ZERO, 0, 255)

    def share_one_step_off(result: Any) -> float:
        steps = np.abs(result[:8, -1024:] - exact)
        return float(steps.mean()) if steps.max() <= 1 else np.inf

    return Case(
        name=f"m{m} n{n} k{k}",
        contenders={
            OURS: lambda: raddle.linear(x, packed, out_dtype="uint8", out=out, **scaling),
            "ONNX Runtime": _runtime(x, w, w_scale, out_scale),
        },
        error=share_one_step_off,
        tolerance=1e-3,
        target=0.8,
        bytes_moved=x.nbytes + w.nbytes + out.nbytes,
        operations=2 * m * n * k,
    )
