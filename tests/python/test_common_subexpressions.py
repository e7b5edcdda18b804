"""What a model works out twice runs once."""

import numpy as np
import onnx
import temper
from onnx_models import model, node

X = np.arange(12, dtype="f4").reshape(3, 4) / 8


def load(nodes, constants=None, outputs=("y",)):
    onnx.save(model(nodes, {"x": list(X.shape)}, constants, outputs), "model.onnx")
    return temper.Model("model.onnx", threads=1)


def calls_of(op, loaded):
    stages = [stage for item in loaded.description["nodes"] for stage in item["workload"].split(" then ")]
    return sum(stage.split()[0] == op for stage in stages)


def layer(name, factor):
    """The cosines of the transposed x, times a constant of its own."""
    return [
        node(f"{name}_factor = Constant()", value_float=factor),
        f"{name}_t = Transpose(x)",
        f"{name}_scaled = Mul({name}_t, {name}_factor)",
        f"{name}_cos = Cos({name}_scaled)",
        f"{name} = Flatten({name}_cos)",
    ]


def test_equal_calls_on_equal_constants_are_one():
    loaded = load(
        [*layer("a", 2.0), *layer("b", 2.0), *layer("c", 3.0), "y = Sum(a, b, c)"], None, ["y", "b"]
    )
    assert [calls_of(op, loaded) for op in ("transpose", "cos")] == [2, 2]
    got = loaded({"x": X})
    np.testing.assert_allclose(got["y"], 2 * np.cos(2 * X.T) + np.cos(3 * X.T), atol=1e-5)
    np.testing.assert_allclose(got["b"], np.cos(2 * X.T), atol=1e-5)


def test_a_further_output_that_only_the_repeat_reads_is_kept():
    nodes = [
        "a, i = TopK(x, k)",
        "b, j = TopK(x, k)",
        node("places = Cast(j)", to=1),
        "y = Sum(a, b, places)",
    ]
    loaded = load(nodes, {"k": [1]})
    assert calls_of("top_k", loaded) == 1
    np.testing.assert_array_equal(loaded({"x": X})["y"], 2 * X[:, 3:] + 3)


def test_other_attributes_and_equal_initializers_stay_apart():
    nodes = [node("a = Softmax(x)", axis=0), node("b = Softmax(x)", axis=1), "y = Sub(a, b)"]
    assert calls_of("softmax", load(nodes)) == 2
    loaded = load(
        ["a = Mul(x, u)", "b = Mul(x, v)", "y = Sub(a, b)"], {"u": np.float32(1), "v": np.float32(1)}
    )
    loaded.set_weight("u", np.float32(2))
    np.testing.assert_array_equal(loaded({"x": X})["y"], X)
