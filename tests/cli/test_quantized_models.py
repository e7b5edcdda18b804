"""8-bit models: the calls that they become, the fusions that must not happen, and malformed nodes."""

import numpy as np
import onnx
import pytest
from onnx_models import declared, imported, model, node, refusal, run_model
from quantized_models import convolved, dequantized, integers, one_node, quantized

RANDOM = np.random.default_rng(0)
F, U8, I8 = np.float32, np.uint8, np.int8
# By name, a scale and a zero point. `a` is the data's, and `c` makes a Relu needless.
PARAMETERS = {
    "a": (F(2**-5), U8(120)),
    "b": (F(2**-2), U8(131)),
    "c": (F(2**-2), U8(0)),
    "d": (F(0.25), I8(0)),
}
X = RANDOM.standard_normal((3, 16, 6, 5)).astype(F)
W, M = integers(RANDOM, "i1", 16, 16, 3, 3), integers(RANDOM, "i1", 5, 16)
SCALES = (2.0 ** RANDOM.integers(-9, -6, 16)).astype(F)
BIAS = RANDOM.integers(-9999, 9999, 16).astype("i4")
CONSTANTS = {
    **{f"{name}_{part}": pair["sz".index(part)] for name, pair in PARAMETERS.items() for part in "sz"},
    **{"wq": W, "mq": M, "nq": M.T, "scales": SCALES, "five": SCALES[:5], "zeros": np.zeros(16, I8)},
    **{"biasq": BIAS, "bias_scales": SCALES * F(2**-5), "floats": BIAS.astype(F) / 64, "one": SCALES[0]},
    **{"border": [0, 0, 1, 0, 0, 0, 2, 1], "rows": [-1, 5], "halves": [8, 8], "picks": [3, 0, 3]},
    **{"ends": np.where(BIAS < 0, 1 - 2**31, 2**31 - 1).astype("i4")},
    **{"first": [1], "last": [5], "third": [2], "zero": F(0), "six": F(6), "large": F(100)},
}


def q(name, x, by):
    return f"{name} = QuantizeLinear({x}, {by}_s, {by}_z)"


def rounding(name, x, by):
    return [q(name + "q", x, by), f"{name} = DequantizeLinear({name}q, {by}_s, {by}_z)"]


def rounded(x, by):
    return dequantized(quantized(x, *PARAMETERS[by]), *PARAMETERS[by])


def conv(name, x="r", bias="bias"):
    return node(f"{name} = Conv({x}, w, {bias})", pads=[1] * 4)


def dynamic(name, scale="scales"):
    return [
        f"{name}1 = MatMulInteger(xq, mq, xz)",
        node(f"{name}2 = Cast({name}1)", to=onnx.TensorProto.FLOAT),
        f"{name}3 = Mul(xs, {scale})",
        f"{name} = Mul({name}2, {name}3)",
    ]


COMMON = [
    *rounding("r", "x", "a"),
    node("w = DequantizeLinear(wq, scales, zeros)", axis=0),
    node("bias = DequantizeLinear(biasq, bias_scales)", axis=0),
]
R = rounded(X, "a")
WEIGHTS = W * SCALES[:, None, None, None]
SUMS = convolved(R, WEIGHTS, 1)
C = SUMS + (BIAS * SCALES * F(2**-5))[:, None, None]
X_SCALE = (X.max() - X.min()) / F(255)
X_ZERO = U8(np.rint(-X.min() / X_SCALE))
X_INTEGERS = quantized(X, X_SCALE, X_ZERO).astype("i4") - X_ZERO
DYNAMIC = (X_INTEGERS @ M).astype(F) * (X_SCALE * SCALES)
DYNAMICALLY = "xq, xs, xz = DynamicQuantizeLinear(x)"
POOLED = np.maximum(R[:, :, ::2], R[:, :, 1::2])

# The nodes, the ops of each call without their "_linear", and the outputs.
MODELS = {
    "a convolution": (
        [conv("c"), q("y", "c", "b")],
        ["quantize quantized_conv"],
        {"y": quantized(C, *PARAMETERS["b"])},
    ),
    "a residual block": (
        [conv("c"), *rounding("e", "c", "b"), "f = Add(r, e)", "g = Relu(f)", q("y", "g", "c")],
        ["quantize", "quantized_conv dequantize add_quantized quantize"],
        {"y": quantized(np.maximum(rounded(C, "b") + R, 0), *PARAMETERS["c"])},
    ),
    "clamps that the Q does not do": (
        [conv("c"), "e = Relu(c)", q("y", "e", "d"), conv("f"), "g = Clip(f, zero, six)", q("z", "g", "c")],
        ["quantized_conv clip quantize", "quantized_conv relu quantize", "reorder quantize"],
        {"y": quantized(np.maximum(C, 0), *PARAMETERS["d"]), "z": quantized(C.clip(0, 6), *PARAMETERS["c"])},
    ),
    "a clamp that it does": (
        [conv("c"), "e = Clip(c, zero, large)", q("y", "e", "c")],
        ["quantize quantized_conv"],
        {"y": quantized(C, *PARAMETERS["c"])},
    ),
    "a bias with a scale of its own": (
        [node("own = DequantizeLinear(biasq, one)"), conv("c", bias="own"), q("y", "c", "b")],
        ["quantize quantized_conv quantize"],
        {"y": quantized(SUMS + (BIAS * SCALES[0])[:, None, None], *PARAMETERS["b"])},
    ),
    "a bias that would make the sums wrap": (
        [node("own = DequantizeLinear(ends, bias_scales)", axis=0), conv("c", bias="own"), q("y", "c", "b")],
        ["quantize quantized_conv quantize"],
        {"y": np.broadcast_to(np.where(BIAS < 0, 0, 255).astype(U8)[:, None, None], C.shape)},
    ),
    "floats that are wanted too": (
        [conv("c"), q("y", "c", "b")],
        ["quantize", "quantize quantized_conv"],
        {"y": quantized(C, *PARAMETERS["b"]), "c": C},
    ),
    "scales along the input channels": (
        [node("v = DequantizeLinear(wq, scales)", axis=1), "y = Conv(r, v)"],
        ["conv", "quantize dequantize"],
        {"y": convolved(R, W * SCALES[:, None, None])},
    ),
    "a scale for each channel of the data": (
        ["e = QuantizeLinear(x, scales, zeros)", "f = DequantizeLinear(e, scales)", "y = Conv(f, w)"],
        ["conv", "quantize dequantize"],
        {"y": convolved(quantized(X, SCALES[:, None, None], I8(0)) * SCALES[:, None, None], WEIGHTS)},
    ),
    "a border": (
        ["p = Pad(r, border)", *rounding("e", "p", "a"), "y = Conv(e, w)"],
        ["quantize quantized_conv"],
        {"y": convolved(np.pad(R, [(0, 0), (0, 0), (1, 2), (0, 1)]), WEIGHTS)},
    ),
    "a border that is not of zeros": (
        ["p = Pad(r, border, six)", q("y", "p", "b")],
        ["pad quantize", "quantize dequantize"],
        {"y": quantized(np.pad(R, [(0, 0), (0, 0), (1, 2), (0, 1)], constant_values=6), *PARAMETERS["b"])},
    ),
    "moves": (
        [
            node("p = MaxPool(r)", kernel_shape=[2, 1], strides=[2, 1]),
            *rounding("e", "p", "a"),
            "f = Reshape(e, rows)",
            "g = Transpose(f)",
            "h = Gather(g, picks)",
            q("y", "h", "a"),
        ],
        ["gather", "max_pool", "quantize", "transpose"],
        {"y": quantized(POOLED.reshape(-1, 5).T[[3, 0, 3]], *PARAMETERS["a"])},
    ),
    "a move to other parameters": (
        ["e = Slice(r, first, last, third)", q("y", "e", "b")],
        ["dequantize quantize", "quantize", "slice"],
        {"y": quantized(R[:, :, 1:5], *PARAMETERS["b"])},
    ),
    "a concatenation": (
        [conv("c"), *rounding("e", "c", "b"), node("f = Concat(r, e)", axis=1), q("y", "f", "a")],
        ["concat", "quantize", "quantized_conv dequantize quantize"],
        {"y": quantized(np.concatenate([R, rounded(C, "b")], 1), *PARAMETERS["a"])},
    ),
    "a DQ with several readers": (
        ["e = Mul(r, five)", q("y", "e", "b"), node("f = ReduceMax(r)", axes=[3]), q("z", "f", "b")],
        ["dequantize mul quantize", "dequantize reduce_max quantize", "quantize"],
        {
            "y": quantized(R * SCALES[:5], *PARAMETERS["b"]),
            "z": quantized(R.max(3, keepdims=True), *PARAMETERS["b"]),
        },
    ),
    "a DQ whose floats are stored anyway": (
        ["e = Neg(r)", "y = Mul(r, e)"],
        ["neg mul", "quantize dequantize"],
        {"y": -R * R},
    ),
    "a function of one tensor of bytes": (
        [*rounding("e", "x", "d"), "f = Abs(e)", *rounding("g", "f", "a"), "h = Mul(e, g)", q("y", "h", "a")],
        ["gather", "quantize"],
        {"y": quantized(rounded(X, "d") * rounded(abs(rounded(X, "d")), "a"), *PARAMETERS["a"])},
    ),
    "a function of two": (
        [*rounding("e", "x", "d"), "f = Mul(e, r)", q("y", "f", "a")],
        ["quantize dequantize", "quantize dequantize mul quantize"],
        {"y": quantized(rounded(X, "d") * R, *PARAMETERS["a"])},
    ),
    "weights behind a Transpose, and a bias after": (
        [
            node("n = DequantizeLinear(nq, scales)", axis=0),
            "m = Transpose(n)",
            "e = MatMul(r, m)",
            "f = Add(bias, e)",
            q("y", "f", "d"),
        ],
        ["quantize quantized_dense"],
        {"y": quantized(R @ (M * SCALES) + BIAS * SCALES * F(2**-5), *PARAMETERS["d"])},
    ),
    "data by data": (
        [node("t = Transpose(r)", perm=[0, 1, 3, 2]), "e = MatMul(r, t)", q("y", "e", "b")],
        ["quantize", "quantized_dense"],
        {"y": quantized(R @ R.swapaxes(2, 3), *PARAMETERS["b"])},
    ),
    "a dynamic product": (
        [DYNAMICALLY, *dynamic("e"), "f = Add(e, floats)", "y = Relu(f)"],
        ["dynamic_dense relu"],
        {"y": np.maximum(DYNAMIC + BIAS.astype(F) / 64, 0)},
    ),
    "two on one input": (
        [DYNAMICALLY, *dynamic("y"), *dynamic("z", "one")],
        ["dynamic_quantize", "quantized_dense", "quantized_dense"],
        {"y": DYNAMIC, "z": DYNAMIC / SCALES * SCALES[0]},
    ),
    "a scale that is wanted too": (
        [DYNAMICALLY, *dynamic("y")],
        ["dynamic_quantize", "quantized_dense"],
        {"y": DYNAMIC, "xs": X_SCALE},
    ),
    "sums that are wanted too": (
        [DYNAMICALLY, *dynamic("y")],
        ["cast mul", "dynamic_quantize", "integer_dense", "mul"],
        {"y": DYNAMIC, "y1": X_INTEGERS @ M},
    ),
    "sums that are spelt out are rounded as they are written": (
        [DYNAMICALLY, *dynamic("e"), q("y", "e", "b")],
        ["dynamic_dense quantize"],
        {"y": quantized(DYNAMIC, *PARAMETERS["b"])},
    ),
    "a factor that is not for the columns": (
        [
            DYNAMICALLY,
            "e = ConvInteger(xq, wq, xz)",
            node("f = Cast(e)", to=onnx.TensorProto.FLOAT),
            node("three = Slice(five, third, last)"),
            "y = Mul(f, three)",
        ],
        ["cast mul", "dynamic_quantize", "integer_conv"],
        {"y": convolved(X_INTEGERS, W).astype(F) * SCALES[2:5]},
    ),
}


def ops_of(calls):
    names = ([stage.split()[0] for stage in call.split(" then ")] for call in calls.elements())
    return sorted(" ".join(ops).replace("_linear", "") for ops in names)


def source_of(name):
    nodes, _, wanted = MODELS[name]
    return model(
        nodes if nodes[0] == DYNAMICALLY else COMMON + nodes, {"x": X.shape}, CONSTANTS, list(wanted)
    )


@pytest.mark.parametrize("name", MODELS)
def test_a_model_stays_in_integers(temper, name):
    _, calls, wanted = MODELS[name]
    assert ops_of(imported(temper, source_of(name)).calls) == calls
    outputs = run_model(temper, source_of(name), list(wanted), x=X)
    for got, right in zip(outputs, wanted.values(), strict=True):
        assert got.shape == right.shape
        np.testing.assert_allclose(got, right, atol=1e-6 * np.abs(right).max())


def test_a_product_of_floats_too_deep_for_sums_in_i32_does_not_wrap(temper):
    depth = 140_000
    nodes = [*rounding("r", "x", "c"), "w = DequantizeLinear(deep, c_s)", "y = MatMul(r, w)"]
    constants = {"c_s": F(0.25), "c_z": U8(0), "deep": np.full((depth, 2), 127, I8)}
    source = model(nodes, {"x": (1, depth)}, constants, ["y"])
    (y,) = run_model(temper, source, ["y"], x=np.full((1, depth), 32, F))
    np.testing.assert_allclose(y, depth * 32 * 127 / 4, rtol=1e-4)


def test_integers_are_channels_last_from_one_convolution_to_the_next(temper):
    pool = node("p = MaxPool(e)", kernel_shape=[2, 2])
    nodes = [*COMMON, conv("c"), *rounding("e", "c", "a"), pool, *rounding("f", "p", "a"), conv("y", "f")]
    operands = "16x16x3x3:i8 scalar scalar:u8 16"
    assert list(imported(temper, model(nodes, {"x": X.shape}, CONSTANTS)).calls) == [
        "quantize_linear 3x16x6x5 scalar scalar:u8 then "
        f"quantized_conv {operands} scalar scalar:u8 16:i32 out_layout=NHWC pads=1,1,1,1",
        "max_pool 3x6x5x16:u8 kernel_shape=2,2 layout=NHWC",
        f"quantized_conv 3x5x4x16:u8 {operands} 16:i32 layout=NHWC out_layout=NCHW pads=1,1,1,1",
    ]


def test_importing_needs_no_weights(temper):
    onnx.save(
        source_of("a convolution"), "light.onnx", save_as_external_data=True, location="w", size_threshold=0
    )
    (temper.folder / "w").unlink()
    assert ops_of(imported(temper, "light.onnx").calls) == ["quantize quantized_conv quantize"]


def test_a_model_cannot_name_an_op_of_tempers(temper):
    source = model(["r = Relu(x)", "y = temper.relu(r)"], [declared("x", [2])])
    assert imported(temper, source).left_out == {"temper.relu": 1}


A, B, S, Z = np.zeros((2, 3), U8), np.zeros((3, 4), I8), F(1), U8(0)
IMAGE, FILTER = np.zeros((1, 2, 3, 3), U8), np.zeros((4, 2, 1, 1), U8)
MALFORMED = [
    ("DequantizeLinear", [A], {}, "input 2 is missing"),
    ("DequantizeLinear", [A, np.ones(2, F)], {}, "must be one number, or 3 for axis 1"),
    ("DequantizeLinear", [A, np.ones(3, F)], {"axis": 2}, "axis"),
    ("DequantizeLinear", [A, S, I8(0)], {}, "dtypes must match"),
    ("DequantizeLinear", [A, Z], {}, "must give floats"),
    ("DequantizeLinear", [A, np.ones(3, F), Z], {}, "shapes must match"),
    ("DequantizeLinear", [A, np.ones((2, 3), F)], {"block_size": 2}, "must be 2x2"),
    ("QuantizeLinear", [A.astype(F), S], {"block_size": -1}, "must not be negative"),
    ("QuantizeLinear", [A.astype(F), S, Z], {"output_dtype": onnx.TensorProto.INT8}, "they must match"),
    ("MatMulInteger", [A, A], {}, "can't be multiplied"),
    ("MatMulInteger", [A, B, A], {}, "must be one number, or 2x1"),
    ("MatMulInteger", [A, B, Z, np.zeros(3, I8)], {}, "must be one number, or 1x4"),
    ("MatMulInteger", [A, B, Z, Z], {}, "dtypes must match"),
    ("QLinearMatMul", [A, None, Z, B, S, I8(0), S, Z], {}, "input 2 is missing"),
    ("QLinearMatMul", [A, S, Z, B, S, I8(0)], {}, "input 8 is missing"),
    ("QLinearMatMul", [A, Z, Z, B, S, I8(0), S, Z], {}, "a scale must be a float"),
    ("ConvInteger", [IMAGE, FILTER[:, :1]], {}, "don't fit"),
    ("ConvInteger", [IMAGE, FILTER, np.zeros(2, U8)], {}, "must be one number"),
    ("QLinearConv", [IMAGE, S, Z, FILTER, S, Z, S, Z, np.ones(4, F)], {}, "must be i32"),
    ("QLinearConv", [IMAGE, S, Z, FILTER, np.ones(2, F), Z, S, Z], {}, "must be one number, or 4"),
    ("com.microsoft.QGemm", [IMAGE, S, Z, B, S, I8(0)], {}, "must be a matrix"),
    ("com.microsoft.QLinearAdd", [A, np.ones(3, F), Z, A, S, Z, S, Z], {}, "a scale must be one number"),
    ("com.microsoft.QLinearConcat", [S, Z, A, S, Z, A], {"axis": 0}, "input 7 is missing"),
    ("com.microsoft.QLinearGlobalAveragePool", [A, S, Z, S, Z], {"channels_last": 1}, "at least 3 axes"),
]


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"), MALFORMED, ids=[case[0] for case in MALFORMED]
)
def test_a_malformed_node_is_named_with_its_fault(temper, op, inputs, attributes, message):
    error = refusal(temper, one_node(op, *inputs, **attributes)[0])
    assert op in error
    assert message in error
