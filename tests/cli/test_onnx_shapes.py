"""A node has the shape that ONNX specifies, whether or not temper can run that use of its op."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx_models import declared, imported, model, node, refusal, run_model, weights

FLOAT, DOUBLE = TensorProto.FLOAT, TensorProto.DOUBLE


def probed(tested, x, dtype=FLOAT, constants=None):
    """`tested` gives r. The model's last call is an expand to its shape."""
    inputs = [declared("x", x, dtype), declared("one", []), declared("data", [], TensorProto.INT64)]
    return model([tested, "s = Shape(r)", "y = Expand(one, s)"], inputs, constants, opset=19)


def shape_in(found):
    return [int(size) for size in list(found.calls)[-1].removeprefix("expand scalar shape=").split(",")]


# The size of the axis, the attributes, and the number of windows.
WINDOWS = {
    "with ceil_mode, the only window may pass the end": (2, {"strides": [2], "ceil_mode": 1}, 1),
    "no window starts in the trailing padding": (4, {"strides": [3], "pads": [0, 2], "ceil_mode": 1}, 2),
    "VALID ignores ceil_mode": (6, {"strides": [2], "auto_pad": "VALID", "ceil_mode": 1}, 2),
    "VALID ignores pads": (6, {"auto_pad": "VALID", "pads": [1, 1]}, 4),
    "SAME": (7, {"strides": [2], "dilations": [2], "auto_pad": "SAME_LOWER"}, 4),
    "a window may hold only padding": (4, {"pads": [3, 0]}, 5),
}


@pytest.mark.parametrize("case", WINDOWS)
def test_every_pool_counts_its_windows_alike(temper, case):
    size, attributes, count = WINDOWS[case]
    for op, dtype in [("MaxPool", FLOAT), ("MaxPool", DOUBLE), ("AveragePool", DOUBLE), ("LpPool", FLOAT)]:
        source = probed(node(f"r = {op}(x)", kernel_shape=[3], **attributes), [1, 2, size], dtype)
        assert shape_in(imported(temper, source)) == [1, 2, count], op


@pytest.mark.parametrize(
    ("attributes", "wanted"),
    [
        ({"auto_pad": "SAME_UPPER"}, [21, 32, 3]),
        ({"auto_pad": "SAME_LOWER"}, [10, 21, 32]),
        ({"auto_pad": "VALID", "pads": [1, 1]}, [21, 32]),
    ],
)
def test_a_convolution_is_padded_as_a_pool_is(temper, attributes, wanted):
    source = model([node("y = Conv(x, w)", **attributes)], {"x": [1, 1, 3]}, {"w": np.float32([[[1, 10]]])})
    assert run_model(temper, source, x=np.float32([[[1, 2, 3]]]))[0].tolist() == [[wanted]]


def test_a_resize_gives_sizes_that_an_f32_would_round(temper):
    odd = 2**24 + 1
    by_sizes = probed("r = Resize(x, , , sizes)", [1, 1, 2, 2], constants={"sizes": [1, 1, 2, odd]})
    by_scales = probed(
        "r = Resize(x, , scales)", [1, 1, 1, odd], constants={"scales": np.float32([1, 1, 2, 1])}
    )
    for source in (by_sizes, by_scales):
        assert shape_in(imported(temper, source)) == [1, 1, 2, odd]


# The node, x, its dtype, the constants, the output's shape, and the reason that it is left out.
LEFT_OUT = [
    (
        "r = Resize(x, , k)",
        [4, 10],
        TensorProto.INT64,
        np.float32([2, 0.7]),
        [8, 7],
        "resize does not take i64",
    ),
    ("r = Pad(x, k)", [2, 3], DOUBLE, [1, -1, 2, 0], [5, 2], "it works on a dtype"),
    (
        node("r = MaxPool(x)", kernel_shape=[2] * 4),
        [1, 2, 3, 3, 3, 3],
        FLOAT,
        0,
        [1, 2, 2, 2, 2, 2],
        "1 to 3 spatial",
    ),
    ("r = GlobalMaxPool(x)", [1, 2, 3, 3, 3, 3], FLOAT, 0, [1, 2, 1, 1, 1, 1], "1 to 3 spatial"),
    (node("r = LRN(x)", size=3, alpha=-1.0), [1, 2, 3], FLOAT, 0, [1, 2, 3], "must not be negative"),
    ("r = CumSum(x, data)", [2, 3], FLOAT, 0, [2, 3], "values that come at run time"),
    ("r = MatMul(x, k)", [2, 3, 4], TensorProto.INT64, np.zeros(4, "i8"), [2, 3], "does not take i64"),
    ("r = MatMulInteger(x, k)", [3, 4], FLOAT, np.zeros((4, 5), "u1"), [3, 5], "integers of 8 bits"),
    (node("r = Cast(x)", to=TensorProto.INT16), [2, 3], FLOAT, 0, [2, 3], "a dtype that temper lacks"),
    ("r = Tile(x, k)", [2] * 5, FLOAT, [3] * 5, [6] * 5, "over 8 axes"),
]


@pytest.mark.parametrize("case", LEFT_OUT, ids=lambda case: case[-1])
def test_shapes_pass_through_a_use_that_no_kernel_takes(temper, case):
    tested, x, dtype, constant, shape, reason = case
    found = imported(temper, probed(tested, x, dtype, {"k": constant}))
    assert shape_in(found) == shape
    assert found.left_out.total() == 1
    assert reason in found.summary


def test_a_node_that_breaks_its_rule_is_refused_in_any_dtype(temper):
    for dtype in (FLOAT, DOUBLE):
        source = probed(node("r = MaxPool(x)", kernel_shape=[5]), [1, 2, 3], dtype)
        assert "window spans 5, but the padded input has only 3" in refusal(temper, source)


def test_doubles_fold_exactly(temper):
    nodes = [node("d = Cast(big)", to=DOUBLE), "e = Expand(d, two)", "c = CumSum(e, zero)"]
    nodes += [node("n = Cast(c)", to=TensorProto.INT64), "s = Sub(n, less)", "y = Expand(x, s)"]
    constants = {"big": 2**40 + 1, "two": [2], "zero": 0, "less": [2**40 - 1, 2**41 - 1]}
    assert shape_in(imported(temper, model(nodes, {"x": []}, constants))) == [2, 3]


def test_a_use_that_is_left_out_is_not_folded_as_another(temper):
    nodes = [node("r = Resize(k, , scales)", mode="lanczos"), "y = Add(x, r)"]
    source = model(nodes, {"x": [1]}, {"k": weights(1, 1, 2, 2), "scales": np.float32([1, 1, 2, 2])})
    (temper.folder / "model.onnx").write_bytes(source.SerializeToString())
    assert "lanczos" in temper("run", "model.onnx", status=2).stderr
