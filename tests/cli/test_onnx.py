"""ONNX's own conformance cases, from Debian's libonnx-testdata, on every implementation that applies."""

import json
import re
import subprocess
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import BUILD, ROOT
from onnx import numpy_helper

DATA = Path("/usr/share/libonnx-testdata/data")
RENAMED = {
    "Gemm": "dense",
    "MatMul": "batch_matmul",
    "MatMulInteger": "integer_dense",
    "ConvInteger": "integer_conv",
    "CastLike": "cast",
}
DTYPES = {1: "f32", 2: "u8", 3: "i8", 6: "i32", 7: "i64", 9: "bool", 10: "f16", 12: "u32", 16: "bf16"}
# Inputs, from the second on, that are attributes in temper's notation.
AS_ATTRIBUTES = {
    "Clip": ["min", "max"],
    "CumSum": ["axis"],
    "Expand": ["shape"],
    "Pad": ["pads", "value"],
    "ReduceSum": ["axes"],
    "Resize": ["roi", "scales", "sizes"],
    "Slice": ["starts", "ends", "axes", "steps"],
    "Split": ["split"],
    "TopK": ["k"],
}
# That release has an older formula for these. Today's ONNX and ONNX Runtime expect what is given here.
CORRECTED = {
    "test_resize_downsample_scales_linear_align_corners": [[[[1, 4]]]],
    "test_resize_downsample_scales_cubic_align_corners": [[[[1, 2.5, 4], [7, 8.5, 10], [13, 14.5, 16]]]],
}


class UnsupportedError(Exception):
    pass


@cache
def temper_ops():
    listed = json.loads(subprocess.check_output([BUILD / "bin/temper", "list", "ops", "--json"]))
    return {op["name"].replace("_", ""): op for op in listed}


def op_for(node):
    return temper_ops().get(RENAMED.get(node.op_type, node.op_type).replace("_", "").lower())


def read_tensors(folder, prefix):
    files = sorted(folder.glob(f"{prefix}_*.pb"), key=lambda path: int(path.stem.split("_")[1]))
    return [onnx.load_tensor(path) for path in files]


def dtype_name(code):
    if code not in DTYPES:
        raise UnsupportedError("a dtype that temper lacks: f64, i16, u16, u64 or string")
    return DTYPES[code]


def text_of(value):
    if isinstance(value, bytes):
        return value.decode()
    return ",".join(str(number) for number in np.ravel(value).tolist())


def adapt(node, opset, attributes, operands):
    """Rewrites what differs between ONNX's node and temper's op."""
    if node.op_type == "Gemm":
        attributes["transpose_a"] = attributes.pop("transA", 0)
        attributes["transpose_b"] = attributes.pop("transB", 0)
    if node.op_type.startswith("MatMul"):
        attributes["transpose_b"] = 0
    if node.op_type.endswith(("Integer", "QuantizeLinear", "DequantizeLinear")):
        # temper's scales and zero points have no axis: there is one, or they broadcast.
        after_axis = operands[0][1].ndim - 1 - attributes.pop("axis", 1)
        for i in range(2 if node.op_type.endswith("Integer") else 1, len(operands)):
            dtype, values = operands[i]
            operands[i] = dtype, values.reshape([] if values.size == 1 else [-1, *[1] * after_axis])
    if node.op_type == "CastLike":
        attributes["to"] = operands.pop()[0]
    elif node.op_type == "Cast":
        attributes["to"] = dtype_name(attributes["to"])
    if node.op_type == "Split" and "split" not in attributes:
        attributes["num_outputs"] = len(node.output)
    if node.op_type in {"MaxPool", "LayerNormalization"}:
        attributes["outputs"] = len(node.output)
    if opset < 13 and node.op_type in {"Softmax", "LogSoftmax"}:
        assert attributes.setdefault("axis", 1) in {-1, operands[0][1].ndim - 1}
    if opset < 7 and node.op_type == "PRelu" and operands[1][1].size > 1:
        dtype, slope = operands[1]
        operands[1] = dtype, slope.reshape(-1, *[1] * (operands[0][1].ndim - 2))
    attributes.pop("broadcast", None)


def translate(folder):
    """Gives the workload, its inputs and its outputs."""
    model = onnx.load(folder / "model.onnx")
    [node] = model.graph.node
    op = op_for(node)
    if any(not value.type.HasField("tensor_type") for value in model.graph.input):
        raise UnsupportedError("sequences and optionals")
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    given = [value.name for value in model.graph.input if value.name not in constants]
    tensors = constants | dict(zip(given, read_tensors(folder / "test_data_set_0", "input"), strict=True))
    # These files hold bf16 as u16, and say so only in the model.
    declared = {value.name: value.type.tensor_type.elem_type for value in model.graph.input}
    attributes = {item.name: onnx.helper.get_attribute_value(item) for item in node.attribute}
    operands = []
    for position, name in enumerate(node.input):
        if not name:
            continue
        array = numpy_helper.to_array(tensors[name])
        if position == 0 or node.op_type not in AS_ATTRIBUTES:
            operands.append((dtype_name(declared.get(name, tensors[name].data_type)), array))
        elif array.size > 0:
            attributes[AS_ATTRIBUTES[node.op_type][position - 1]] = array
    adapt(node, model.opset_import[0].version, attributes, operands)

    if node.op_type == "Pow" and operands[0][0] != "f32":
        raise UnsupportedError("pow of an integer")
    if node.op_type in {"Max", "Min", "Pow"} and operands[-1][0] == "u32":
        raise UnsupportedError("arithmetic on u32")
    shapes = [f"{'x'.join(map(str, array.shape)) or 'scalar'}:{dtype}" for dtype, array in operands]
    settings = [f"{name}={text_of(value)}" for name, value in attributes.items()]
    expected = list(map(numpy_helper.to_array, read_tensors(folder / "test_data_set_0", "output")))
    if folder.name in CORRECTED:
        expected = [np.array(CORRECTED[folder.name], "f4")]
    return " ".join([op["name"], *shapes, *settings]), [array for _, array in operands], expected


def collect():
    cases, skipped = {}, Counter()
    for path in sorted(DATA.glob("*/*/model.onnx")):
        nodes = onnx.load(path).graph.node
        if len(nodes) != 1 or op_for(nodes[0]) is None:
            continue
        try:
            cases[f"{path.parent.parent.name}/{path.parent.name}"] = translate(path.parent)
        except UnsupportedError as reason:
            skipped[str(reason)] += 1
    return cases, skipped


CASES, SKIPPED = collect()


TARGETS = {
    "cpu": [],
    "cuda": ["--target", "cuda -arch=sm_90", "--emulate"],
    "rocm": ["--target", "rocm -arch=gfx90a", "--emulate"],
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", CASES)
def test_case(temper, name, target):
    workload, inputs, expected = CASES[name]
    files = [f"{i}.npy" for i in range(len(inputs))]
    for file, array in zip(files, inputs, strict=True):
        np.save(file, array)
    for candidate in temper.json("explain", workload, *TARGETS[target])["candidates"]:
        if not candidate["applies"]:
            continue
        chosen = [*TARGETS[target], "--impl", candidate["impl"]]
        results = [f"y{i}.npy" for i in range(len(expected))]
        temper("run", workload, *chosen, "--input", *files, "--output", *results)
        for got, wanted in zip(map(np.load, results), expected, strict=True):
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
            # As ONNX's own test runner compares them.
            np.testing.assert_allclose(got, wanted, rtol=1e-3, atol=1e-7, err_msg=candidate["impl"])


def test_the_docs_give_the_count_and_what_is_skipped():
    section = (ROOT / "docs/ops.md").read_text().partition("## Conformance")[2].partition("\n## ")[0]
    rows = {
        reason: int(count) for count, reason in re.findall(r"^\| (\d+) \| (.+) \|$", section, re.MULTILINE)
    }
    assert (re.findall(r"(\d+) cases pass", section), rows) == ([str(len(CASES))], dict(SKIPPED))
