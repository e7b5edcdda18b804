"""Models whose weights alone are quantised, and tensors of 4-bit elements."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import temper
from onnx import TensorProto
from onnx_models import declared, model, node
from quantized_weights import CODES, Case, dequantized, gather_block_quantized, matmul_nbits, packed, stored


def load(source, **options):
    Path("model.onnx").write_bytes(source.SerializeToString())
    return temper.Model("model.onnx", threads=1, **options)


def assert_close(got, expected, tolerance=1e-5):
    assert got.shape == expected.shape
    np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * np.abs(expected).max(initial=0))


def ops_of(loaded):
    return [item["workload"].split()[0] for item in loaded.description["nodes"]]


def checked(case, tolerance=1e-5, **options):
    loaded = load(case.model(), **options)
    assert_close(loaded(case.inputs)["y"], case.expected, tolerance)
    return loaded


def numbers(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype("f4")


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("zero_points", [None, "packed", "float"])
@pytest.mark.parametrize(
    "form",
    [
        {},
        {"k": 64, "block_size": 16, "flat": True, "bias": True, "rows": ()},
        {"k": 75, "n": 33, "rows": (2, 1, 9), "flat": True},
        {"k": 40, "block_size": 256, "rows": (1,)},
        {"k": 75, "shuffled": True, "bias": True},
    ],
    ids=str,
)
def test_matmul_nbits(bits, zero_points, form):
    loaded = checked(matmul_nbits(bits=bits, zero_points=zero_points, **form))
    assert ops_of(loaded) == ["gather"] * form.get("shuffled", 0) + ["nbits_dense"]


def test_matmul_nbits_lowers_precision_only_as_far_as_the_model_asks():
    checked(matmul_nbits(dtype="f2", zero_points="float", bias=True), 1e-3)
    for level in range(5):
        loaded = checked(matmul_nbits(accuracy_level=level), 2e-2 if level == 4 else 1e-5)
        assert ("accuracy_level=4" in loaded.description["nodes"][0]["workload"]) == (level == 4)


def test_matmul_nbits_takes_weights_at_run_time_and_empty_tensors():
    case = matmul_nbits(zero_points="packed", bias=True)
    checked(replace(case, inputs=case.inputs | case.constants, constants={}))
    checked(matmul_nbits(rows=(0, 2)))
    left_out = case.constants | {"b": np.zeros((0, 3, 16), "u1")}
    checked(replace(case, constants=left_out, expected=np.tile(left_out["bias"], (2, 3, 1))))


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize(("dtype", "bits"), [("u4", 4), ("i4", 4), ("u8", 2), ("u8", 4), ("u8", 8)])
def test_gather_block_quantized(dtype, bits, has_zero_points):
    for shape in [(9, 48), (5, 3, 32), (7, 36 if dtype == "u8" else 35)]:
        ops = ops_of(checked(gather_block_quantized(dtype, shape, bits, has_zero_points)))
        assert "gather_quantized" in ops


@pytest.mark.parametrize("axes", [(1, 0), (0, 0), (1, 1), (-1, 1), (0, 2)])
def test_gather_block_quantized_on_other_axes(axes):
    checked(gather_block_quantized("i4", (17, 19, 5), axes=axes))


def test_gather_block_quantized_gives_zeros_for_an_index_out_of_range():
    case = gather_block_quantized("u4")
    expected = np.stack([0 * case.real_weights[0], case.real_weights[8], case.real_weights[0]])[[0, 1, 2, 0]]
    checked(replace(case, inputs={"ids": np.int32([9, 8, -9, -10])}, expected=expected))


def test_the_cases_mean_the_same_to_onnx_runtime():
    cases = [matmul_nbits(k=75, zero_points=kind, bias=True) for kind in [None, "packed", "float"]]
    cases += [matmul_nbits(shuffled=True), gather_block_quantized("i4", (17, 19, 5), axes=(1, 0))]
    cases += [gather_block_quantized(dtype, has_zero_points=False) for dtype in ["u4", "i4", "u8"]]
    for case in cases:
        session = onnxruntime.InferenceSession(case.model().SerializeToString())
        assert_close(session.run(None, case.inputs)[0], case.expected)


def followed_by(weights, nodes, inputs, expected, **constants):
    return Case([*weights.nodes, *nodes], inputs, weights.constants | constants, expected)


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize("dtype", CODES)
@pytest.mark.parametrize(("axis", "block_size"), [(None, 0), (1, 0), (0, 15), (0, 16), (0, 64)])
def test_a_product_reads_dequantized_weights_as_integers(dtype, axis, block_size, has_zero_points):
    weights, x = dequantized(dtype, (45, 7), axis, block_size, has_zero_points), numbers(2, 3, 45)
    case = followed_by(weights, ["y = MatMul(x, w)"], {"x": x}, x @ weights.expected)
    assert ops_of(checked(case)) == ["nbits_dense"]


@pytest.mark.parametrize(("axis", "block_size"), [(0, 0), (1, 4)])
def test_scales_that_no_kernel_takes_are_applied_as_the_model_loads(axis, block_size):
    weights, x = dequantized("i4", (45, 7), axis, block_size), numbers(3, 45)
    case = followed_by(weights, ["y = MatMul(x, w)"], {"x": x}, x @ weights.expected)
    assert ops_of(checked(case)) == ["dense"]


@pytest.mark.parametrize("bias", [(7,), (1, 7), (), (3, 7)])
@pytest.mark.parametrize(("alpha", "beta", "transposes"), [(1.0, 1.0, 0), (0.3, -2.0, 1)])
def test_gemm_on_dequantized_weights(bias, alpha, beta, transposes):
    weights, x, c = dequantized("u4", (7, 45), 1, 16), numbers(3, 45), numbers(*bias)
    gemm = node("y = Gemm(x, w, c)", alpha=alpha, beta=beta, transA=transposes, transB=1)
    inputs = {"x": x.T.copy() if transposes else x}
    case = followed_by(weights, [gemm], inputs, alpha * x @ weights.expected.T + beta * c, c=c)
    assert ops_of(checked(case)) == ["transpose"] * transposes + ["nbits_dense"]


def test_weights_may_be_reshaped_and_transposed_after_they_are_dequantized():
    weights, x = dequantized("i8", (21, 16), 0), numbers(3, 48)
    nodes = ["rows = Reshape(w, shape)", "columns = Transpose(rows)", "y = MatMul(x, columns)"]
    case = followed_by(
        weights, nodes, {"x": x}, x @ weights.expected.reshape(7, 48).T, shape=np.array([7, 48])
    )
    assert ops_of(checked(case)) == ["nbits_dense"]


@pytest.mark.parametrize("dtype", CODES)
@pytest.mark.parametrize(("axis", "block_size"), [(None, 0), (0, 0), (1, 0), (1, 16)])
def test_a_gather_reads_a_dequantized_table_as_integers(dtype, axis, block_size):
    table, ids = dequantized(dtype, (301, 45), axis, block_size), np.array([[3, -1, 0]])
    loaded = checked(followed_by(table, ["y = Gather(w, ids)"], {"ids": ids}, table.expected[ids]))
    assert loaded.description["weight_bytes"] < 2 * table.expected.size
    checked(followed_by(table, ["y = Gather(w, ids)"], {}, table.expected[ids], ids=ids))


def test_a_quantised_model_holds_a_tied_table_once():
    case, table, ids = matmul_nbits(k=64, n=64), numbers(2000, 64), np.arange(9)
    case.nodes[0].output[0] = "h"
    nodes = ["x = Gather(table, ids)", *case.nodes, "t = Transpose(table)", "y = MatMul(h, t)"]
    expected = table[ids] @ case.real_weights.T @ table.T
    held = checked(Case(nodes, {"ids": ids}, case.constants | {"table": table}, expected)).description
    assert held["weight_bytes"] + held["packed_bytes"] < 1.1 * table.nbytes


def test_quantised_weights_can_be_replaced():
    old, new = (matmul_nbits(k=2080, n=160, zero_points="packed", bias=True, seed=seed) for seed in [1, 2])
    loaded = checked(old)
    for name, value in new.constants.items():
        loaded.set_weight(name, value)
    assert_close(loaded(new.inputs)["y"], new.expected)

    weights, x = dequantized("i4", (45, 7), 1, has_zero_points=False), numbers(3, 45)
    loaded = checked(followed_by(weights, ["y = MatMul(x, w)"], {"x": x}, x @ weights.expected))
    integers = np.arange(315) % 16 - 8
    loaded.set_weight("q", packed(integers))
    assert_close(loaded({"x": x})["y"], x @ integers.reshape(45, 7) * weights.constants["s"])
    with pytest.raises(temper.BadInputError, match="is 315:u8, but 45x7:i4 takes 158 bytes"):
        loaded.set_weight("q", integers.astype("u1"))


def altered(case, constants=(), **attributes):
    for attribute in case.nodes[0].attribute:
        attribute.i = attributes.pop(attribute.name, attribute.i)
    case.nodes[0].attribute.extend(onnx.helper.make_attribute(*item) for item in attributes.items())
    return replace(case, constants=case.constants | dict(constants))


def bad_product(constants=(), **attributes):
    return altered(matmul_nbits(zero_points="packed", shuffled=True, bias=True), constants, **attributes)


def bad_gather(constants=(), **attributes):
    return altered(gather_block_quantized("u8"), constants, **attributes)


MALFORMED = {
    "A is 2x3x96, but K is 128": bad_product(K=128),
    "bias is 7, but N is 8": bad_product(N=8),
    "with a size below 0": bad_product(N=-1),
    "block_size is 0": bad_product(block_size=0),
    "block_size is 4611686018427387904": bad_product(block_size=2**62),
    "B is 7x3x16:u8, .* 7 rows of 64": bad_product(block_size=64),
    "B is 7x3x16:u8, .* 7 rows of 96": bad_product(bits=8),
    "B is 3x7x16:u8": bad_product({"b": np.zeros((3, 7, 16), "u1")}),
    "B is i8, but must be u8": bad_product({"b": np.zeros((7, 3, 16), "i1")}),
    "scales is 20, .* 7 rows of 3": bad_product({"s": numbers(20)}),
    "does not take i32": bad_product({"s": np.zeros(21, "i4")}),
    "zero_points is 11:u8, .* 7 rows of 2": bad_product({"z": np.zeros(11, "u1")}),
    "zero_points is 14, .* 7 rows of 3": bad_product({"z": numbers(14)}),
    "g_idx is 95:i32": bad_product({"g": np.zeros(95, "i4")}),
    "g_idx does not put block_size positions": bad_product({"g": np.arange(96, dtype="i4")}),
    "it has 3 bits": bad_product(bits=3),
    "packed for CUDA": bad_product(weight_prepacked=1),
    "scales is 9x3, .* must be 9x2": bad_gather(block_size=32),
    "zero_points is 9x3:u8, .* must be 9x2": bad_gather({"z": np.zeros((9, 3), "u1")}),
    "zero_points is i8, but data is u8": bad_gather({"z": np.zeros((9, 2), "i1")}),
    "data is f32": bad_gather({"data": numbers(9, 48)}),
    "quantize_axis is 0, but must be the last": bad_gather(quantize_axis=0),
    "gather_axis is 1, but": bad_gather(gather_axis=1),
    "block_size is -16": bad_gather(block_size=-16),
}


@pytest.mark.parametrize("message", MALFORMED)
def test_a_malformed_node_is_refused(message):
    with pytest.raises(temper.BadInputError, match=message):
        load(MALFORMED[message].model())


@pytest.mark.parametrize("field", ["raw_data", "int32_data", "external_data"])
@pytest.mark.parametrize("dtype", ["i4", "u4"])
def test_4_bit_tensors_in_a_file(dtype, field):
    integers = np.arange(15).reshape(3, 5) - (8 if dtype == "i4" else -1)
    case = Case(["t = Transpose(q)", node("y = Cast(t)", to=TensorProto.FLOAT)], {}, {}, integers.T)

    def holding(data):
        tensor = TensorProto(dims=integers.shape, data_type=CODES[dtype])
        if field == "external_data":
            Path("weights").write_bytes(b"???" + data)
            tensor.external_data.add(key="location", value="weights")
            tensor.external_data.add(key="offset", value="3")
        else:
            tensor.MergeFrom(TensorProto(**{field: data if field == "raw_data" else list(data)}))
        return replace(case, constants={"q": tensor})

    data = stored(integers, dtype).raw_data
    checked(holding(data))
    with pytest.raises(temper.BadInputError, match=r"takes 8 bytes, but has 7|lacks 8 bytes"):
        load(holding(data[:-1]).model())


def test_4_bit_constants_are_folded_into_shapes():
    nodes = ["pair = Transpose(q)", node("wide = Cast(pair)", to=TensorProto.INT64), "shape = Squeeze(wide)"]
    x, constants = numbers(6), {"q": stored(np.array([[3], [-1], [1]]), "i4")}
    checked(Case([*nodes, "y = Reshape(x, shape)"], {"x": x}, constants, x.reshape(3, 2, 1)))


def test_4_bit_inputs_and_outputs_are_packed_bytes():
    integers = np.arange(15).reshape(3, 5) - 8
    nodes = [node("y = Cast(q)", to=TensorProto.FLOAT), "t = Transpose(q)", "flat = Flatten(q)"]
    inputs = [declared("q", [3, 5], CODES["i4"])]
    got = load(model(nodes, inputs, outputs=["y", "t", "flat"], opset=21))({"q": packed(integers.ravel())})
    np.testing.assert_array_equal(got["y"], integers)
    np.testing.assert_array_equal(got["t"], packed(integers.T.ravel()))
    np.testing.assert_array_equal(got["flat"], packed(integers.ravel()))
    with pytest.raises(temper.BadInputError, match="temper's add does not take i4"):
        load(model(["y = Add(q, q)"], inputs, opset=21))


def test_a_float_that_4_bits_cannot_hold_is_cast_to_0():
    x = np.float32([-300, -9, -8, -0.9, 1.9, 7, 8, 15, 16, np.nan])
    for dtype, expected in [("i4", [0, 0, -8, 0, 1, 7, 0, 0, 0, 0]), ("u4", [0, 0, 0, 0, 1, 7, 8, 15, 0, 0])]:
        checked(Case([node("y = Cast(x)", to=CODES[dtype])], {"x": x}, {}, packed(np.array(expected))), 0)


def test_a_plan_takes_packed_bytes():
    case = matmul_nbits(k=64, rows=(5,), zero_points="packed")
    x, (w, scales, zero_points) = case.inputs["x"], case.constants.values()
    workload = "nbits_dense {1..8}x64 7x64:u4 7x2 7x2:u4"
    plan = temper.Plan(workload, weights={"w": w, "scales": scales, "zero_points": zero_points})
    assert_close(plan(x), case.expected)
    plan = temper.Plan(workload + " weights=dynamic")
    assert_close(plan(x, w.reshape(7, 32), scales, zero_points), case.expected)
    for bad, message in [
        (np.zeros((7, 64), "u1"), "is 7x64:u8, but 7x64:u4 takes 224 bytes"),
        (np.zeros((7, 64), "i1"), "is i8, but must be u4, or u8 with two elements in each byte"),
        (np.zeros((32, 7), "u1").T, "must be contiguous"),
    ]:
        with pytest.raises(temper.BadInputError, match=message):
            plan(x, bad, scales, zero_points)
    with pytest.raises(temper.BadInputError, match="scales is packed before any call"):
        temper.Plan(workload, weights={"w": w})
    assert temper.Plan("cast 3x4:u8 to=u4")(np.zeros((3, 4), "u1")).shape == (3, 2)
