"""Layers agree with ONNX Runtime's integer products."""

import importlib

import numpy as np
import pytest

import raddle
from integers import integers, placed, scales

pytestmark = pytest.mark.onnx

PAIRS = [("uint8", "uint8"), ("uint8", "int8"), ("int8", "int8")]
SHAPES = [(1, 40, 300), (150, 264, 512)]


def in_onnx_runtime(operator, out_dtype, *operands):
    """The first operand is the graph's input, and the others are constants, as in a model."""
    onnx, runtime = map(importlib.import_module, ("onnx", "onnxruntime"))
    helper, (x, *others) = onnx.helper, map(np.asarray, operands)
    constants = [onnx.numpy_helper.from_array(c, f"c{i}") for i, c in enumerate(others)]

    def described(name, dtype):
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), None)

    node = helper.make_node(operator, ["x", *(constant.name for constant in constants)], ["y"])
    ends = [described("x", x.dtype)], [described("y", np.dtype(out_dtype))]
    graph = helper.make_graph([node], operator, *ends, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    if x.dtype == np.uint8:
        # Without this, on AVX2 without VNNI, pairs of uint8 by int8 products saturate at 16 bits.
        options.add_session_config_entry("session.x64quantprecision", "1")
    session = runtime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return session.run(None, {"x": x})[0]


def operands(shape, x_dtype, w_dtype, per_channel):
    m, n, k = shape
    middle = {"int8": 0, "uint8": 128}
    x_zero = np.dtype(x_dtype).type(middle[x_dtype] + 5)
    w_zero = (middle[w_dtype] + integers(n).astype("int32") // 16).astype(w_dtype)
    x, w = integers(m, k, dtype=x_dtype), integers(n, k, dtype=w_dtype, seed=1)
    return x, w, x_zero, w_zero if per_channel else w_zero[0]


@pytest.mark.parametrize("per_channel", [False, True], ids=["per-tensor", "per-channel"])
@pytest.mark.parametrize(("x_dtype", "w_dtype"), [*PAIRS, ("int8", "uint8")])
@pytest.mark.parametrize("shape", SHAPES)
def test_sums_equal_matmul_integer(device, shape, x_dtype, w_dtype, per_channel):
    x, w, x_zero, w_zero = operands(shape, x_dtype, w_dtype, per_channel)
    expected = in_onnx_runtime("MatMulInteger", "int32", x, w.T, x_zero, w_zero)
    arguments = placed(device, dict(x=x, w=w, x_zero=x_zero, w_zero=w_zero))
    result = device.get(raddle.linear(**arguments, out_dtype="int32"))
    np.testing.assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize("per_channel", [False, True], ids=["per-tensor", "per-channel"])
@pytest.mark.parametrize(("x_dtype", "w_dtype"), PAIRS)
@pytest.mark.parametrize("shape", SHAPES)
def test_bytes_are_within_a_step_of_qlinear_matmul(device, shape, x_dtype, w_dtype, per_channel):
    x, w, x_zero, w_zero = operands(shape, x_dtype, w_dtype, per_channel)
    x_scale, out_scale = np.float32(0.0213), np.float32(0.47)
    w_scale = scales(len(w)) if per_channel else np.float32(0.0117)
    # In the operator's own order.
    arguments = dict(x=x, x_scale=x_scale, x_zero=x_zero, w=w, w_scale=w_scale, w_zero=w_zero)
    arguments |= dict(out_scale=out_scale, out_zero=x_zero)
    expected = in_onnx_runtime("QLinearMatMul", x_dtype, *(arguments | dict(w=w.T)).values())
    result = device.get(raddle.linear(**placed(device, arguments), out_dtype=x_dtype))
    assert result.dtype == expected.dtype and expected.std() > 30
    # The two round their scales in different orders, which shows only beside a tie.
    steps = abs(result.astype("int32") - expected)
    assert steps.max() <= 1 and np.count_nonzero(steps) <= 1 + steps.size // 1000
