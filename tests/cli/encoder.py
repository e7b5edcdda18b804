"""A small transformer, spelt as exporters spell it, and the same in NumPy."""

import numpy as np
from onnx import TensorProto
from onnx_models import declared, model, node
from scipy.special import erf, softmax

WIDTH, HEADS, WORDS, LONGEST = 48, 4, 30, 64


def weights(seed=0):
    random = np.random.default_rng(seed)
    shapes = {"words": (WORDS, WIDTH), "places": (LONGEST, WIDTH), "scale": WIDTH, "shift": WIDTH, "bias": 80}
    shapes |= {"query": (WIDTH, WIDTH), "key": (WIDTH, WIDTH), "up": (WIDTH, 80), "down": (WIDTH, 80)}
    return {name: (0.3 * random.standard_normal(shape)).astype("f4") for name, shape in shapes.items()}


def onnx_model():
    nodes = [
        "sizes = Shape(ids)",
        "length = Slice(sizes, one_at, two_at)",
        "used_places = Slice(places, zero_at, length)",
        "embedded = Gather(words, ids)",
        "x = Add(embedded, used_places)",
        node("mean = ReduceMean(x)", axes=[-1]),
        "centred = Sub(x, mean)",
        "squares = Pow(centred, two)",
        node("variance = ReduceMean(squares)", axes=[-1]),
        "padded = Add(variance, epsilon)",
        "deviation = Sqrt(padded)",
        "unit = Div(centred, deviation)",
        "scaled = Mul(unit, scale)",
        "normal = Add(scaled, shift)",
        "q = MatMul(normal, query)",
        "doubled_key = Add(key, key)",
        "k = MatMul(normal, doubled_key)",
        "q_heads = Reshape(q, by_head)",
        "k_heads = Reshape(k, by_head)",
        node("q_turned = Transpose(q_heads)", perm=[0, 2, 1, 3]),
        node("k_turned = Transpose(k_heads)", perm=[0, 2, 3, 1]),
        "scores = MatMul(q_turned, k_turned)",
        "attention = Softmax(scores)",
        "mixed = MatMul(attention, q_turned)",
        node("mixed_turned = Transpose(mixed)", perm=[0, 2, 1, 3]),
        "joined = Reshape(mixed_turned, by_token)",
        "product = MatMul(joined, up)",
        "h = Add(product, bias)",
        "narrow = Div(h, root_two)",
        "curve = Erf(narrow)",
        "raised = Add(curve, one)",
        "twice = Mul(h, raised)",
        "active = Mul(twice, half)",
        "down_turned = Transpose(down)",
        "lowered = MatMul(active, down_turned)",
        "y = Add(lowered, normal)",
    ]
    numbers = {"one": 1, "two": 2, "half": 0.5, "root_two": 2**0.5, "epsilon": 1e-6}
    constants = {name: np.float32(number) for name, number in numbers.items()} | weights()
    constants |= {
        "zero_at": [0],
        "one_at": [1],
        "two_at": [2],
        "by_head": [0, 0, HEADS, -1],
        "by_token": [0, 0, -1],
    }
    ids = declared("ids", ["batch", "length_of_text"], TensorProto.INT64)
    return model(nodes, [ids], constants, outputs=["y", "attention"])


def expected(ids, **replaced):
    w = {name: array.astype("f8") for name, array in (weights() | replaced).items()}
    x = w["words"][ids] + w["places"][: ids.shape[1]]
    normal = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6) * w["scale"] + w[
        "shift"
    ]
    q, k = ((normal @ m).reshape(*ids.shape, HEADS, -1).swapaxes(1, 2) for m in (w["query"], 2 * w["key"]))
    attention = softmax(q @ k.swapaxes(2, 3), axis=-1)
    h = (attention @ q).swapaxes(1, 2).reshape(x.shape) @ w["up"] + w["bias"]
    return {"y": h * (1 + erf(h / 2**0.5)) / 2 @ w["down"].T + normal, "attention": attention}


def some_ids(length, batch=1):
    return np.random.default_rng(length).integers(0, WORDS, (batch, length))


def assert_close(got, wanted):
    assert got.shape == wanted.shape
    np.testing.assert_allclose(got, wanted, atol=1e-4, rtol=0)
