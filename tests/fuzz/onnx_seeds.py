"""Small models: those of the tests, and one for each way in which a node is lowered or folded."""

import numpy as np
import quantized_weights
import test_import_onnx
import test_models
from onnx import TensorProto, helper, numpy_helper
from onnx_models import function, model, node

SHAPES = {"v": [3], "m": [2, 3], "k": [3, 3], "t": [2, 3, 6], "image": [1, 4, 4, 4], "filters": [4, 4, 2, 2]}
SHAPES |= {"qkv": [6, 12], "past": [2, 1, 3, 2]}
CONSTANTS = {
    "one": 1,
    "six": 6,
    "first": [0],
    "second": [1],
    "pair": [2, 3],
    "places": [[0, 1], [1, 0]],
    "borders": [0, 1, 1, 0],
    "sizes": [1, 4, 8, 8],
    "truths": [True, False, True],
    "half": np.float32(0.5),
    "scales": np.float32([1, 1, 2, 2]),
}
WINDOW = {"kernel_shape": [2, 2], "strides": [2, 1], "pads": [0, 1, 1, 0], "dilations": [1, 1]}
NODES = [
    *(f"y = {op}(m)" for op in ["Abs", "Floor", "Identity", "NonZero", "Size", "Sqrt", "Bernoulli", "IsInf"]),
    *(
        f"y = {op}(m, v)"
        for op in ["Add", "Div", "Equal", "Pow", "Max", "Mean", "BitShift", "CastLike", "PRelu"]
    ),
    *(node(f"y = {op}(t)", axis=1) for op in ["ArgMax", "Flatten", "Softmax", "LogSoftmax"]),
    *(
        node(f"y = {op}(t, second)", keepdims=0)
        for op in ["ReduceSum", "ReduceProd", "ReduceL2", "ReduceMax"]
    ),
    *(node(f"y = {op}(image)", ceil_mode=1, **WINDOW) for op in ["MaxPool", "AveragePool", "LpPool"]),
    *(node(f"y = {op}(image, filters)", group=1, **WINDOW) for op in ["Conv", "ConvTranspose"]),
    *(node(f"y = {op}(image)", blocksize=2) for op in ["DepthToSpace", "SpaceToDepth"]),
    *(f"y = {op}(image)" for op in ["GlobalMaxPool", "GlobalLpPool"]),
    *(f"y = {op}(m, pair)" for op in ["Expand", "Reshape", "Tile"]),
    *(f"y = {op}(m, places)" for op in ["GatherElements", "GatherND", "SoftmaxCrossEntropyLoss"]),
    *(f"y = {op}(m, k)" for op in ["MatMul", "MatMulInteger", "com.microsoft.FusedMatMul"]),
    *(f"y = {op}(m, half)" for op in ["Clip", "Dropout", "QuantizeLinear", "DequantizeLinear"]),
    node("y, z = com.microsoft.Attention(t, qkv, , pair)", num_heads=2, unidirectional=1),
    node(
        "y, z = com.microsoft.GroupQueryAttention(t, , , past, past, pair, six)", num_heads=1, kv_num_heads=1
    ),
    node("y, z = com.microsoft.MultiHeadAttention(t, t, t, , pair)", num_heads=2),
    "y, z = com.microsoft.EmbedLayerNormalization(places, , k, m, , v, v, places)",
    "y, z = com.microsoft.SkipLayerNormalization(m, m, v)",
    "y = com.microsoft.RotaryEmbedding(t, first, k, k)",
    "y = TensorScatter(past, past)",
    "y = Where(truths, m, v)",
    "y = Range(one, six, one)",
    "y = Slice(t, first, second, second, second)",
    "y = Pad(m, borders)",
    "y = Unsqueeze(m, second)",
    "y = Squeeze(image, first)",
    "y = Resize(image, , scales)",
    "y = GridSample(image, filters)",
    "y = ScatterND(m, places, v)",
    "y = RoiAlign(image, m)",
    "y, z = TopK(m, second)",
    "y, z = Split(t, )",
    node("y, z = Split(m)", axis=1, split=[1, 2]),
    node("y = Resize(image, , , sizes)", mode="linear", coordinate_transformation_mode="align_corners"),
    node("y = Mod(m, v)", fmod=0),
    node("y = Shape(t)", start=1, end=-1),
    node("y = Cast(m)", to=TensorProto.INT32),
    node("y = Concat(m, k)", axis=0),
    node("y = Gather(t, places)", axis=1),
    node("y = Transpose(t)", perm=[2, 0, 1]),
    node("y = OneHot(places, six, v)", axis=0),
    node("y = Gemm(m, k, v)", transB=1, alpha=0.5, beta=2.0),
    node("y = LRN(image)", size=3),
    node("y = LayerNormalization(m, v, v)", axis=-1, epsilon=0.5),
    node("y = Einsum(t, m)", equation="...ij,ki->...kj"),
    node("y, z = LSTM(t, t, t)", layout=1),
    node("y, z, , s = Attention(past, past, past, k, past, past)", is_causal=1),
    node("y = Constant()", value_ints=[2, 3]),
    node("y = Constant()", value=helper.make_tensor("c", TensorProto.FLOAT16, [2], [1, 2])),
    node("y = ConstantOfShape(pair)", value=numpy_helper.from_array(np.int64([2]))),
]
# A shape is all that asks for a constant's numbers.
FOLDING = [
    "whole = CastLike(y, one)",
    node("most = ReduceMax(whole)", keepdims=0),
    "r = Range(one, most, one)",
]


def around(one_node):
    """With its operands as inputs, and as constants whose result is folded."""
    made = node(one_node) if isinstance(one_node, str) else one_node
    shapes = {name: shape for name, shape in SHAPES.items() if name in made.input}
    constants = {name: value for name, value in CONSTANTS.items() if name in made.input}
    filled = {name: np.ones(shape, np.float32) for name, shape in shapes.items()}
    return [
        model([made, "r = Neg(y)"], shapes, constants, ["r"]),
        model([made, *FOLDING], [], constants | filled | {"one": 1}, ["r"]),
    ]


def models():
    cases = test_import_onnx
    found = [source for source, _ in cases.CALLS.values()]
    found += [source for message, source in cases.BAD_MODELS.items() if "200000" not in message]
    found += [cases.CACHED, cases.branching("n = Size(x)", "c = Equal(n, one)")]

    leaky = node("b = LeakyRelu(a)")
    leaky.attribute.add(name="alpha", ref_attr_name="slope")
    local = function("Leaky", ["a"], ["b"], [leaky])
    found.append(model([node("y = local.Leaky(x)", slope=0.5)], {"x": [2, "a + b"]}, functions=[local]))

    external = model(["y = Add(x, w)"], {"x": [4]}, {"w": np.float32([0, 0, 0, 0])})
    weight = external.graph.initializer[0]
    weight.ClearField("raw_data")
    weight.external_data.add(key="location", value="weights.data")
    weight.external_data.add(key="offset", value="8")
    found.append(external)

    numbers = {name: np.float32(value) for name, value in test_models.NUMBERS.items()}
    for nodes, *_ in test_models.test_an_op_that_is_spelt_out_is_recognised.pytestmark[0].args[1][:6]:
        found.append(model(nodes, {"x": [3, 4, 5]}, numbers))

    found.append(quantized_weights.matmul_nbits(40, 2, zero_points="packed", shuffled=True).model())
    found += [quantized_weights.gather_block_quantized(dtype, (2, 20)).model() for dtype in ["i4", "u8"]]

    found += [source for one_node in NODES for source in around(one_node)]
    return [source.SerializeToString() for source in found]
