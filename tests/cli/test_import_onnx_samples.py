"""`temper import` on models that others made: ONNX's conformance cases, and exported networks."""

import os
import re
from collections import Counter
from pathlib import Path

import onnx
import pytest
from conftest import require
from onnx import helper
from onnx_models import function, imported, model, node
from test_onnx import DATA, DTYPES, read_tensors


def constant(name, tensor):
    return helper.make_node("Constant", [], [name], value=tensor)


def as_nodes(case, folder):
    """The case's nodes, after Constants for its inputs."""
    held = {tensor.name: tensor for tensor in case.graph.initializer}
    inputs = [value for value in case.graph.input if value.name not in held]
    for value, tensor in zip(inputs, read_tensors(folder, "input"), strict=True):
        tensor.data_type = value.type.tensor_type.elem_type  # These files hold bf16 as u16.
        held[value.name] = tensor
    return [*(constant(*item) for item in held.items()), *case.graph.node]


def probe(number, sizes, like):
    """Nodes that make a call in the dtype of `like`. Its shape is the number, then each size plus 2."""
    return [
        node(f"_number{number} = Constant()", value_ints=[number]),
        f"_sizes{number} = Add({sizes}, _two)",
        node(f"_shape{number} = Concat(_number{number}, _sizes{number})", axis=0),
        f"_cast{number} = CastLike(_x, {like})",
        f"_large{number} = Expand(_cast{number}, _shape{number})",
        node(f"_call{number} = Concat(_large{number})", axis=0),
    ]


def probed(folder, expected):
    """A case as a function that shows what temper works out. Adds the right answers to `expected`."""
    case = onnx.load(folder / "model.onnx")
    opset = case.opset_import[0].version
    # Before opset 7, some ops broadcast in another way.
    if (opset < 7 and ("PReLU" in folder.name or "broadcast" in folder.name)) or any(
        not value.type.HasField("tensor_type") for value in [*case.graph.input, *case.graph.output]
    ):
        return None
    data = folder / "test_data_set_0"
    nodes = [*as_nodes(case, data), node("_two = Constant()", value_ints=[2])]

    def expect(kind, sizes, like, right_sizes, dtype):
        number = len(expected) + 2
        nodes.extend(probe(number, sizes, like))
        shape = "x".join(map(str, [number, *(size + 2 for size in right_sizes)]))
        expected[number] = folder.name, kind, f"{shape}:{dtype}".removesuffix(":f32")

    for value, tensor in zip(case.graph.output, read_tensors(data, "output"), strict=True):
        name, dtype = value.name, DTYPES.get(value.type.tensor_type.elem_type)
        nodes.append(f"{name}_shape = Shape({name})")
        expect("shape", f"{name}_shape", name if dtype else "_x", tensor.dims, dtype or "f32")
        if dtype in {"i32", "i64", "bool"}:
            nodes += [constant(f"{name}_right", tensor), f"{name}_same = Equal({name}, {name}_right)"]
            nodes += [f"{name}_wrong = Not({name}_same)", node(f"{name}_ones = Cast({name}_wrong)", to=7)]
            nodes += [node(f"{name}_errors = ReduceSum({name}_ones)", keepdims=0)]
            expect("numbers", f"{name}_errors", "_x", [0], "f32")
    return function(f"{folder.parent.name}_{folder.name}".replace("-", "_"), ["_x"], ["_x"], nodes, opset)


def test_shapes_dtypes_and_folded_numbers_match_the_conformance_cases(temper):
    expected = {}
    cases = [case for path in sorted(DATA.glob("*/*/model.onnx")) if (case := probed(path.parent, expected))]
    nodes = [f"{case.name} = local.{case.name}(x)" for case in cases]
    calls = imported(temper, model(nodes, {"x": []}, outputs=[], functions=cases)).calls
    right = Counter()
    for shape in re.findall(r"concat (\S+) axis=0", "\n".join(calls)):
        name, kind, right_shape = expected[int(re.match(r"\d+", shape)[0])]
        # Between kernels, a 16-bit tensor may be held in f32.
        assert shape in {right_shape, re.sub(":b?f16", "", right_shape)}, name
        right[kind] += 1
    # The others are of ops with no rule, such as Loop, Unique and the optimisers, or that are not folded.
    assert right["shape"] >= 1070
    assert right["numbers"] >= 107


@pytest.fixture
def models():
    folder = Path(os.environ.get("TEMPER_TEST_DATA", "missing")) / "models"
    if not folder.is_dir():
        pytest.skip("needs TEMPER_TEST_DATA")
    return folder


SAMPLES = {
    "albert_weights_missing": "",
    "bert_toy_1": "batch_size=2",
    "gpt2_tiny_fused_contrib_ops": "batch_size=1 seq_len=4 past_seq_len=3 total_seq_len=past_seq_len+seq_len",
    "gpt2_toy": "batch_size=2 seq_len=5",
    "light_bvlc_alexnet": "",
    "light_resnet50": "",
}


@pytest.mark.parametrize("name", SAMPLES)
def test_every_product_and_softmax_of_a_sample_is_a_call(temper, models, name):
    path = models / f"{name}.onnx"
    ops = Counter(item.op_type for item in onnx.load(path, load_external_data=False).graph.node)
    found = imported(temper, path, *SAMPLES[name].split())
    assert found.nodes() == ops.total()
    fused = found.calls_of("attention")
    products = ops["MatMul"] + ops["Gemm"] + 3 * ops["Attention"]  # That one has its projections inside.
    assert found.calls_of("dense") + found.calls_of("batch_matmul") + 2 * fused == products
    assert found.calls_of("softmax") + fused == ops["Softmax"] + ops["Attention"]
    assert not found.left_out


def test_minilm_gives_its_calls_and_tunes(temper):
    path = os.environ.get("TEMPER_TEST_MINILM")
    require(path, "TEMPER_TEST_MINILM, the file onnx/model.onnx of Xenova/all-MiniLM-L6-v2")
    found = imported(temper, path, "batch_size=1", "sequence_length=128")
    assert [found.calls_of(op) for op in ["dense", "attention", "batch_matmul", "softmax"]] == [36, 6, 0, 0]
    assert found.calls["dense 128x1536 1536x384 384 transpose_b=false then add 128x384"] == 6
    assert not found.left_out
    temper("tune", path, "--dim", "batch_size=1", "--dim", "sequence_length=128", "--budget", "8s")
    tuned = {entry["workload"] for entry in temper.entries()}
    assert tuned & {workload for workload in found.calls if workload.startswith("dense")}
