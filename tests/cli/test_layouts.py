"""Images in other layouts than NCHW: the reorder op, pools, and the layouts that a model's edges get."""

import numpy as np
import pytest
from onnx_models import imported, model, node, run_model

RANDOM = np.random.default_rng(0)
GPU = ["--target", "cuda -arch=sm_90", "--emulate"]


def floats(*shape):
    return RANDOM.standard_normal(shape).astype("f4")


def stored(image, block):
    """An NCHW image in blocks of that many channels. None is NHWC, and 1 is NCHW."""
    if block is None:
        return np.moveaxis(image, 1, -1)
    blocks = image.reshape(len(image), -1, block, *image.shape[2:])
    return image if block == 1 else np.moveaxis(blocks, 2, -1)


def layout(block):
    return {None: "NHWC", 1: "NCHW"}.get(block, "NCHWc")


def pooled(image, how):
    n, c, h, w = image.shape
    return how(image.reshape(n, c, h // 2, 2, w // 2, 2), axis=(3, 5))


def result(temper, op, x, attributes):
    np.save("x", np.ascontiguousarray(x))
    temper("run", f"{op} {'x'.join(map(str, x.shape))} {attributes}", "--input", "x.npy", "--output", "y.npy")
    return np.load("y.npy")


@pytest.mark.parametrize(
    ("given", "wanted"), [(1, None), (None, 1), (1, 4), (4, 1), (None, 6), (3, None), (2, 6), (6, 2), (4, 4)]
)
def test_reorder_moves_the_channels(temper, given, wanted):
    image = floats(2, 12, 3, 5)
    attributes = f"layout={layout(given)} out_layout={layout(wanted)}"
    attributes += f" block={wanted}" if layout(wanted) == "NCHWc" else ""
    np.testing.assert_array_equal(
        result(temper, "reorder", stored(image, given), attributes), stored(image, wanted)
    )


@pytest.mark.parametrize("block", [None, 4])
def test_pools_take_any_layout(temper, block):
    image = floats(2, 12, 4, 6)
    x, named = stored(image, block), f"layout={layout(block)}"
    maxima = result(temper, "max_pool", x, f"kernel_shape=2,2 strides=2,2 {named}")
    np.testing.assert_array_equal(maxima, stored(pooled(image, np.max), block))
    maxima = result(temper, "global_max_pool", x, named)
    np.testing.assert_array_equal(maxima, stored(image.max((2, 3), keepdims=True), block))


def pool(text):
    return node(text, kernel_shape=[2, 2], strides=[2, 2])


def to_nchw(text):
    return node(text, perm=[0, 3, 1, 2])


def to_nhwc(text):
    return node(text, perm=[0, 2, 3, 1])


START = [to_nchw("image = Transpose(x)"), pool("a = MaxPool(image)")]
X, Z = floats(2, 8, 12, 32), floats(2, 32, 4, 6)
SHIFT, FULL = floats(32, 1, 1), floats(32, 4, 6)
IMAGE = X.transpose(0, 3, 1, 2)
A = pooled(IMAGE, np.max)

# The nodes after START, the anchors of the calls, and the outputs.
MODELS = {
    "no copies": (
        ["b = Add(a, shift)", "c = Relu(b)", pool("d = AveragePool(c)"), to_nhwc("y = Transpose(d)")],
        ["average_pool", "max_pool"],
        {"y": stored(pooled(np.maximum(A + SHIFT, 0), np.mean), None)},
    ),
    "a constant image is reordered as the model loads": (
        ["b = Identity(a)", "c = Mul(full, b)", to_nhwc("d = Transpose(c)"), "y = Flatten(d)"],
        ["max_pool"],
        {"y": stored(A * FULL, None).reshape(2, -1)},
    ),
    "an output in NCHW": (
        [pool("b = MaxPool(a)"), to_nhwc("y = Transpose(b)")],
        ["max_pool", "max_pool", "reorder"],
        {"y": stored(pooled(A, np.max), None), "b": pooled(A, np.max)},
    ),
    "an input in NCHW": (
        ["b = Sub(z, a)", to_nhwc("y = Transpose(b)")],
        ["max_pool", "reorder"],
        {"y": stored(Z - A, None)},
    ),
    "a global pool is the same in both layouts": (
        ["b = GlobalAveragePool(a)", "c = Mul(a, b)", to_nhwc("y = Transpose(c)"), "means = Flatten(b)"],
        ["global_average_pool", "max_pool", "mul"],
        {"y": stored(A * A.mean((2, 3), keepdims=True), None), "means": A.mean((2, 3))},
    ),
    "the Transpose is read anyway": (
        ["y = Relu(a)"],
        ["max_pool", "transpose"],
        {"y": np.maximum(A, 0), "image": IMAGE},
    ),
}


def check_model(temper, name, flags=()):
    nodes, anchors, wanted = MODELS[name]
    source = model(START + nodes, {"x": X.shape, "z": Z.shape}, {"shift": SHIFT, "full": FULL}, list(wanted))
    assert sorted(call.split()[0] for call in imported(temper, source).calls.elements()) == anchors
    for got, right in zip(
        run_model(temper, source, list(wanted), flags, x=X, z=Z), wanted.values(), strict=True
    ):
        assert got.shape == right.shape
        np.testing.assert_allclose(got, right, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_stays_channels_last(temper, name):
    check_model(temper, name)


def test_a_model_stays_channels_last_on_a_gpu(temper):
    check_model(temper, "an input in NCHW", GPU)


def test_two_channels_are_too_few_for_vectors(temper):
    nodes = [*START, "b = Add(a, shift)", to_nhwc("y = Transpose(b)")]
    with_shift = model(nodes, {"x": (1, 8, 8, 2)}, {"shift": floats(2, 1, 1)})
    assert not any("NHWC" in call for call in imported(temper, with_shift).calls)
