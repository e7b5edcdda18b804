"""8-bit nodes in all their forms, and random models of them, against their definitions and ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
import temper
from onnx_models import declared, declared_like, node
from onnx_models import model as onnx_model
from quantized_models import convolved, dequantized, integers, one_node, quantized

F, U8, I8 = np.float32, np.uint8, np.int8


def loaded(source, **options):
    onnx.save(source, "model.onnx")
    return temper.Model("model.onnx", threads=1, no_extern=True, **options)


def result_of(op, *inputs, **options):
    source, given = one_node(op, *inputs, **options)
    return loaded(source)(given)["y"]


def by_onnx_runtime(source, given):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    copy = onnx.ModelProto.FromString(source.SerializeToString())
    copy.ir_version = 8
    copy.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    for output in copy.graph.output:
        output.ClearField("type")
    session = onnxruntime.InferenceSession(copy.SerializeToString(), options)
    return dict(zip([port.name for port in session.get_outputs()], session.run(None, given), strict=True))


def assert_identical(got, wanted):
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("dtype", ["u1", "i1"])
@pytest.mark.parametrize(
    ("shape", "attributes"),
    [
        ((), {}),
        ((1,), {}),
        ((5,), {}),
        ((3,), {"axis": -1}),
        ((2, 3, 3), {"block_size": 2}),
        ((2, 1, 3), {"block_size": 1000}),
        ((1, 5, 3), {"block_size": 2, "axis": 0}),
    ],
)
def test_scales_are_shared_in_any_way(dtype, shape, attributes):
    random = np.random.default_rng(0)
    scale, zero_point = random.uniform(0.1, 1, shape).astype(F), integers(random, dtype, *shape)
    axis = attributes.get("axis", 1)
    if "block_size" in attributes:
        blocks = np.arange((2, 5, 3)[axis]) // attributes["block_size"]
        spread = [part.take(blocks, axis) for part in (scale, zero_point)]
    else:
        spread = [part.reshape((-1, 1) if axis == 1 else -1) for part in (scale, zero_point)]
    x = (random.integers(-300, 300, (2, 5, 3)) / 2).astype(F) * spread[0]  # Half of them are near ties.
    y = result_of("QuantizeLinear", x, scale, zero_point, **attributes)
    assert_identical(y, quantized(x, *spread))
    assert_identical(
        result_of("DequantizeLinear", y, scale, zero_point, **attributes), dequantized(y, *spread)
    )


def test_the_dtypes_follow_the_attributes():
    x, scale = np.arange(-2000, 2000, 7).astype("f2"), np.float16(13.7)
    wide, narrow = quantized(x.astype(F), F(scale), I8(0)), quantized(x, scale, I8(0))
    assert (wide != narrow).any()
    assert_identical(result_of("QuantizeLinear", x, scale, output_dtype=3), wide)
    assert_identical(result_of("QuantizeLinear", x, scale, output_dtype=3, opset=23), narrow)
    assert_identical(result_of("QuantizeLinear", x, scale, output_dtype=3, opset=23, precision=1), wide)
    got = result_of("QuantizeLinear", x.astype("i4"), F(scale))
    assert_identical(got, quantized(x.astype(float), np.float64(scale), U8(0)))
    assert_identical(result_of("DequantizeLinear", wide, scale), wide * scale)
    assert_identical(result_of("DequantizeLinear", wide, scale, output_dtype=1), wide.astype(F) * F(scale))
    assert_identical(result_of("DequantizeLinear", x.astype("i4") << 18, F(0.5)), x.astype(F) * F(2**17))


# The shapes of a, of b, of a's parameters, and of b's.
PRODUCTS = [
    ((3, 7), (7, 4), (), ()),
    ((3, 7), (7, 4), (1,), (4,)),
    ((4, 7), (7, 4), (4,), (4,)),
    ((7,), (2, 7, 4), (), (2, 1, 4)),
    ((2, 3, 7), (7,), (2, 3, 1), ()),
    ((7,), (7,), (), ()),
    ((2, 3, 7), (1, 1, 7, 4), (), (1, 1, 1, 4)),
    ((2, 1, 3, 7), (5, 7, 4), (2, 1, 3, 1), (5, 1, 4)),
    ((3, 0), (0, 4), (3,), ()),
    ((0, 7), (7, 4), (), ()),
]


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize("case", range(len(PRODUCTS)))
def test_products_are_exact(case, constant):
    random = np.random.default_rng(case)
    dtypes = [["u1", "i1"][case % 2], ["u1", "i1"][constant]] * 2
    a, b, a_zero, b_zero = (
        integers(random, dtype, *shape) for dtype, shape in zip(dtypes, PRODUCTS[case], strict=True)
    )
    a_scale, b_scale = (random.uniform(0.01, 0.02, part.shape).astype(F) for part in (a_zero, b_zero))

    def by_row(part):
        return part[:, None] if part.ndim == 1 else part

    left = np.atleast_2d(a).astype("i4") - by_row(a_zero)
    sums = left @ ((b[:, None] if b.ndim == 1 else b).astype("i4") - b_zero)
    shape = np.shape(a @ b)
    got = result_of("MatMulInteger", a, b, a_zero, b_zero, constant=[1, 2, 3] * constant)
    assert_identical(got, sums.reshape(shape))
    inputs = [a, a_scale, a_zero, b, b_scale, b_zero, F(0.07), I8(-3)]
    wanted = quantized(sums.astype(F) * (by_row(a_scale) * b_scale / F(0.07)), F(1), I8(-3))
    assert_identical(
        result_of("QLinearMatMul", *inputs, constant=[*range(1, 8)] * constant), wanted.reshape(shape)
    )


@pytest.mark.parametrize("constant", [False, True])
def test_convolutions_are_exact(constant):
    random = np.random.default_rng(1)
    x, w, w_zero = (
        integers(random, "i1", 2, 3, 5, 4),
        integers(random, "u1", 6, 3, 3, 3),
        integers(random, "u1", 6),
    )
    centred = w.astype("i4") - w_zero[:, None, None, None]
    got = result_of("ConvInteger", x, w, None, w_zero, constant=[1, 3] * constant)
    assert_identical(got, convolved(x.astype("i4"), centred))
    w_scale, bias = random.uniform(0.01, 0.02, 6).astype(F), random.integers(-9999, 9999, 6).astype("i4")
    sums = convolved(x.astype("i4") - 9, centred, 1) + bias[:, None, None]
    wanted = quantized(sums.astype(F) * (F(0.03) * w_scale / F(0.3))[:, None, None], F(1), U8(100))
    inputs = [x, F(0.03), I8(9), w, w_scale, w_zero, F(0.3), U8(100), bias]
    got = result_of("QLinearConv", *inputs, auto_pad="SAME_UPPER", constant=[*range(1, 9)] * constant)
    assert_identical(got, wanted)


def test_an_empty_tensor_has_a_scale():
    source = onnx_model(["y, s, z = DynamicQuantizeLinear(x)"], {"x": [0, 3]}, outputs=["y", "s", "z"])
    got = loaded(source)({"x": np.zeros((0, 3), F)})
    assert (got["y"].shape, got["s"], got["z"]) == ((0, 3), 1, 0)


def contrib_cases():
    random = np.random.default_rng(2)
    # Without VNNI, ONNX Runtime saturates unless both operands of a product are unsigned.
    x, other, a, b = (integers(random, "u1", *shape) for shape in [(2, 4, 5, 6), (5, 1), (3, 7), (7, 4)])
    first, second, result = (F(0.02), U8(120)), (F(0.03), U8(90)), (F(0.04), U8(110))
    columns = random.uniform(0.01, 0.02, 4).astype(F), integers(random, "u1", 4)
    bias, window = (
        random.integers(-9999, 9999, 4).astype("i4"),
        {"kernel_shape": [2, 3], "pads": [1, 1, 0, 1]},
    )
    return [
        ("QuantizeLinear", [a.astype(F) / 50, *first], {}),
        ("DequantizeLinear", [b, *columns], {"axis": 1}),
        ("QLinearAdd", [other, *first, x, *second, *result], {}),
        ("QLinearMul", [x, *first, other, F(0.003), U8(0), F(0.01)], {}),
        ("QLinearSigmoid", [x, *first, F(1 / 256), U8(0)], {}),
        ("QLinearLeakyRelu", [x.view(I8), F(0.02), None, F(0.03), None], {"alpha": 0.2}),
        ("QLinearSoftmax", [x, *first, F(1 / 256), U8(0)], {"axis": 1, "opset": 13}),
        ("QLinearSoftmax", [x, *first, F(1 / 256), U8(0)], {"axis": 2, "opset": 11}),
        ("QLinearWhere", [x > 99, x, *first, other, *second, *result], {}),
        ("QLinearConcat", [*first, x, *first, x[:, :, :2].copy(), *second], {"axis": -2}),
        ("QLinearGlobalAveragePool", [x, *first, *result], {}),
        ("QLinearGlobalAveragePool", [x, *first, *result], {"channels_last": 1}),
        ("QLinearAveragePool", [x, *first, *result], {**window, "count_include_pad": 1}),
        ("QLinearAveragePool", [x, *first, *result], {**window, "channels_last": 1}),
        ("NhwcMaxPool", [x], window),
        (
            "QLinearConv",
            # ONNX Runtime 1.22 wants the same zero point for all of a convolution's channels.
            [x, *first, integers(random, "u1", 4, 3, 2, 3), columns[0], np.full(4, 140, U8), *result, bias],
            {**window, "channels_last": 1, "group": 2},
        ),
        ("QGemm", [a, *first, b, *columns, bias, *result], {}),
        ("QGemm", [a, *first, b, *columns, bias[0]], {}),
        (
            "QGemm",
            [a.T.copy(), *first, b.T.copy(), *columns, bias[:3, None], *result],
            {"transA": 1, "transB": 1, "alpha": 0.7},
        ),
        ("MatMulIntegerToFloat", [a, b, first[0], columns[0], first[1], columns[1], bias.astype(F)], {}),
        ("DynamicQuantizeMatMul", [a.astype(F) / 7 - 9, b, *columns, bias.astype(F)], {}),
    ]


@pytest.mark.parametrize("case", contrib_cases(), ids=lambda case: case[0])
def test_onnx_runtimes_ops_give_its_results(case):
    op, inputs, attributes = case
    source, given = one_node(f"com.microsoft.{op}", *inputs, constant=range(1, len(inputs)), opset=17)
    source.graph.node[0].attribute.extend(onnx.helper.make_attribute(*item) for item in attributes.items())
    got, wanted = loaded(source)(given)["y"], by_onnx_runtime(source, given)["y"]
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    # It rounds in another order, so a tie may go the other way.
    np.testing.assert_allclose(got, wanted.astype(F), rtol=1e-6, atol=1e-5 if got.dtype == F else 1)
    assert got.dtype == F or (got != wanted).mean() < 0.1


def test_a_quantized_mean():
    x = integers(np.random.default_rng(3), "u1", 3, 4, 2)
    got = result_of(
        "com.microsoft.QLinearReduceMean", x, F(0.5), U8(99), F(0.25), U8(7), axes=[1], keepdims=0
    )
    assert_identical(got, quantized(dequantized(x, F(0.5), U8(99)).mean(1), F(0.25), U8(7)))


class RandomModel:
    """Ops on images, most with a Q and a DQ after them. No float is rounded, so all runtimes agree."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.constants = [], {}
        self.shapes = {"x": [2, self.pick(3, 16), 6, 6]}
        self.x = self.random.standard_normal(self.shapes["x"]).astype(F)
        self.scales = {}  # Of the images that are dequantised, with their zero points.
        self.images = [self.rounded("x")]
        ops = [name for name in dir(self) if name.startswith("op_")] + ["op_conv"] * 4
        outputs = set()
        for _ in range(10):
            x = self.pick(*self.images[-2:], self.images[-1])
            op = self.pick(*ops)
            y = getattr(self, op)(x)
            if self.pick(*[False] * 9, True):
                outputs.add(y)
            for move in self.pick([], [], ["op_clamp"], ["op_pool"], ["op_transpose", "op_pad"]):
                y = getattr(self, move)(y)
            self.images.append(self.rounded(y, self.pick(self.scales[x], None)))
        outputs.add(self.pick(self.images[-1], self.nodes[-1].input[0]))
        self.source = onnx_model(
            self.nodes, {"x": ["batch", *self.x.shape[1:]]}, self.constants, sorted(outputs)
        )

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def constant(self, value):
        self.constants[name := f"c{len(self.constants)}"] = np.asarray(value)
        return name

    def add(self, op, inputs, shape=None, **attributes):
        name = f"t{len(self.nodes)}"
        self.nodes.append(node(f"{name} = {op}({', '.join(inputs)})", **attributes))
        self.shapes[name] = list(self.shapes.get(inputs[0], []) if shape is None else shape)
        return name

    def with_size(self, x, axis, size):
        return [size if i == axis else old for i, old in enumerate(self.shapes[x])]

    def rounded(self, x, scale=None):
        scale = scale or (
            F(self.pick(1, 2, 4) / 64),
            self.pick(U8(0), U8(128), U8(97), I8(0), I8(-128), I8(5)),
        )
        parameters = [self.constant(part) for part in scale]
        y = self.add("DequantizeLinear", [self.add("QuantizeLinear", [x, *parameters]), *parameters])
        self.scales[y] = scale
        return y

    def weights(self, shape, axis):
        """And their scales."""
        count = self.pick((), (shape[axis],))
        scale = (2.0 ** self.random.integers(-8, -6, count)).astype(F)
        dtype, middle = self.pick((I8, 0), (I8, 3), (U8, 128))
        values = (self.random.integers(-20, 20, shape) + middle).astype(dtype)
        inputs = map(self.constant, [values, scale, np.full(count, middle, dtype)])
        return self.add("DequantizeLinear", list(inputs), axis=axis), scale

    def bias(self, x, count, scale):
        values = self.random.integers(-999, 999, count).astype("i4")
        scale = self.scales[x][0] * scale * F(self.pick(1, 1, 2))
        return self.add("DequantizeLinear", [self.constant(values), self.constant(scale)], axis=0)

    def op_conv(self, x):
        channels, kernel = self.shapes[x][1], self.pick(1, 3)
        groups, outputs = self.pick((1, 8), (1, 32), (channels, channels))
        w, scale = self.weights((outputs, channels // groups, kernel, kernel), 0)
        inputs = [x, w, self.bias(x, outputs, scale)][: self.pick(2, 3, 3)]
        return self.add("Conv", inputs, self.with_size(x, 1, outputs), pads=[kernel // 2] * 4, group=groups)

    def op_dense(self, x):
        depth = self.shapes[x][3]
        w, scale = self.weights((depth, 6), 1)
        y = self.add("MatMul", [x, w], self.with_size(x, 3, 6))
        return self.add("Add", [y, self.bias(x, 6, scale)])

    def op_square(self, x):
        other = self.add("Transpose", [x], perm=[0, 1, 3, 2])
        return self.add("MatMul", [x, other], self.with_size(x, 3, self.shapes[x][2]))

    def like(self, x):
        return self.pick(*[image for image in self.images if self.shapes[image] == self.shapes[x]])

    def op_arithmetic(self, x):
        return self.add(
            self.pick("Add", "Add", "Mul", "Max"), list(self.random.permutation([x, self.like(x)]))
        )

    def op_concat(self, x):
        shape = self.with_size(x, 1, 2 * self.shapes[x][1])
        return self.add("Concat", [x, self.like(x)], shape, axis=1) if shape[1] <= 64 else self.op_clamp(x)

    def op_clamp(self, x):
        bounds = self.pick([], [0, 100], [0, 1], [-100, 100])
        return self.add("Clip" if bounds else "Relu", [x, *[self.constant(F(bound)) for bound in bounds]])

    def op_gate(self, x):
        return self.add("Mul", [x, self.rounded(self.add(self.pick("Abs", "Neg", "Floor"), [x]))])

    def op_pool(self, x):
        return self.add("MaxPool", [x], kernel_shape=[3, 3], pads=[1] * 4)

    def op_transpose(self, x):
        batch, channels, height, width = self.shapes[x]
        return self.add("Transpose", [x], [batch, channels, width, height], perm=[0, 1, 3, 2])

    def op_pad(self, x):
        pads = self.constant([0, 0, 1, 0, 0, 0, 0, 0])
        shape = self.with_size(x, 2, self.shapes[x][2] + 1)
        return self.add("Pad", [x, pads], shape, mode=self.pick("constant", "edge"))

    def op_split(self, x):
        name, rest = f"t{len(self.nodes)}", self.shapes[x][2] - 1
        if rest < 3:
            return self.op_pad(x)
        self.nodes.append(node(f"{name}, {name}_ = Split({x}, {self.constant([rest, 1])})", axis=2))
        self.shapes[name] = self.with_size(x, 2, rest)
        return self.add("Sub", [name, self.rounded(name + "_", self.scales[x])])

    def op_resize(self, x):
        sizes = ["", self.constant(np.array([1, 1, 1, 2], F))]
        shape = self.with_size(x, 3, 2 * self.shapes[x][3])
        return self.add("Resize", [x, *sizes], shape) if shape[3] <= 12 else self.op_dense(x)


@pytest.mark.parametrize("seed", range(24))
def test_a_random_model_gives_the_same_bits_at_each_size(seed):
    made = RandomModel(seed)
    model = loaded(made.source, dims={"batch": [1, 2]})
    for x in (made.x, made.x[1:]):
        got = model({"x": x})
        for name, wanted in by_onnx_runtime(made.source, {"x": x}).items():
            assert_identical(got[name], wanted)


def test_a_model_of_16_bits_multiplies_integers():
    random = np.random.default_rng(4)
    x, w = integers(random, "u1", 5, 9), integers(random, "i1", 9, 4)
    constants = {
        "s": np.float16(2**-6),
        "z": U8(100),
        "w": w,
        "bias": np.arange(4).astype("f2"),
        "t": np.float16(0.125),
    }
    nodes = ["a = DequantizeLinear(x, s, z)", "b = DequantizeLinear(w, s)", "y = Gemm(a, b, bias)"]
    nodes += ["c = MatMul(a, b)", "q = QuantizeLinear(c, t, z)"]
    ports = [declared_like("x", x)]
    got = loaded(onnx_model(nodes, ports, constants, ["y", "q"], opset=21))({"x": x})
    exact = (x.astype("i4") - 100) @ w / 4096
    assert_identical(got["y"], (exact + np.arange(4)).astype("f2"))
    assert_identical(got["q"], quantized(exact, 0.125, U8(100)))


@pytest.mark.parametrize("target", [None, "generic"])
@pytest.mark.parametrize("zero_point", [U8(99), I8(-7)])
def test_a_table_gives_what_its_ops_would(target, zero_point):
    nodes = ["a = DequantizeLinear(x, s, z)", "b = Sigmoid(a)", "c = QuantizeLinear(b, t)"]
    nodes += ["d = DequantizeLinear(c, t)", "e = Mul(a, d)", "y = QuantizeLinear(e, s, z)"]
    x = np.arange(1279).astype(zero_point.dtype)
    ports = [declared("x", ["n"], onnx.numpy_helper.from_array(x).data_type)]
    source = onnx_model(nodes, ports, {"s": F(0.037), "z": zero_point, "t": F(1 / 255)})
    model = loaded(source, dims={"n": [256, len(x)]}, target=target)  # The few are not worth a table.
    assert_identical(model({"x": x})["y"], np.resize(model({"x": x[:256]})["y"], len(x)))
