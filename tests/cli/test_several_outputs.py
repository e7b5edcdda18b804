"""Ops with several outputs against NumPy: by themselves, in chains, in models and in a plugin."""

import numpy as np
import pytest
from conftest import BUILD
from onnx_models import imported, model, node, run_model

TARGETS = {"cpu": [], "cuda": ["--target", "cuda -arch=sm_90", "--emulate"]}
PLUGIN = ("--plugin", BUILD / "plugins/liboutputs.so")


def outputs_of(temper, workload, x, names, flags=()):
    np.save("x.npy", x)
    files = [f"--output={name}={name}.npy" for name in names]
    written = temper.json("run", workload, "--input=x.npy", *files, *flags)["outputs"]
    assert [output["name"] for output in written] == names
    return [np.load(f"{name}.npy") for name in names]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("largest", "wanted"), [(1, [2, 6, 4, 0, 3, 1, 5]), (0, [7, 1, 5, 0, 3, 4, 2])])
def test_top_k_takes_the_earlier_of_equals_and_a_nan_for_the_largest(temper, target, largest, wanted):
    x = np.array([3, -0.0, np.nan, 3, np.inf, 0, -np.nan, -np.inf], "f4")
    workload = f"top_k 8 k=7 largest={largest} sorted=0"
    values, indices = outputs_of(temper, workload, x, ["y", "indices"], TARGETS[target])
    assert indices.tolist() == wanted
    np.testing.assert_array_equal(values, x[wanted])


def test_a_chain_continues_from_the_first_output(temper):
    x = np.random.default_rng(0).standard_normal((4, 11)).astype("f4")
    workload = "split 4x11 axis=1 num_outputs=3 then neg then top_k k=2"
    assert "-> 4x2, 4x4, 4x3, 4x2:i64" in temper("explain", workload).stdout
    got = outputs_of(temper, workload, x, ["y", "y_2", "y_3", "indices"])
    wanted = [-np.sort(x[:, :4])[:, :2], x[:, 4:8], x[:, 8:], np.argsort(x[:, :4])[:, :2]]
    for array, expected in zip(got, wanted, strict=True):
        np.testing.assert_array_equal(array, expected)


@pytest.mark.parametrize(
    ("workload", "cause"),
    [
        ("split 4x6 axis=1 split=2,3", "must add up to 6"),
        ("split 4x6", "either split or num_outputs"),
        ("split 200 num_outputs=200", "at most 128 outputs"),
        ("top_k 4x6 k=7", "has only 6"),
        ("max_pool 1x1x4 kernel_shape=2 outputs=3", "outputs"),
        ("layer_normalization 4x0 outputs=2", "no elements to take the mean of"),
    ],
)
def test_a_bad_workload_is_refused(temper, workload, cause):
    assert cause in temper("explain", workload, status=2).stderr


def test_an_op_is_not_fused_past_a_reader_of_a_further_output(temper):
    nodes = [
        "v, i = TopK(x, k)",
        node("g = GatherElements(w, i)", axis=1),
        "p = Mul(v, g)",
        "y, at = TopK(p, one)",
        "z = Neg(y)",
    ]
    source = model(nodes, {"x": [3, 9], "w": [3, 9]}, {"k": [4], "one": [1]}, ["z", "at"])
    assert list(imported(temper, source).calls) == [
        "top_k 3x9 k=4",
        "gather_elements 3x9 3x4:i64 axis=1 then mul 3x4",
        "top_k 3x4 k=1 then neg",
    ]
    x, w = np.random.default_rng(0).standard_normal((2, 3, 9)).astype("f4")
    z, at = run_model(temper, source, ["z", "at"], x=x, w=w)
    products = np.take_along_axis(x * w, np.argsort(-x)[:, :4], 1)
    np.testing.assert_array_equal(z, -products.max(1, keepdims=True))
    np.testing.assert_array_equal(at[:, 0], products.argmax(1))


def test_a_model_may_read_only_a_further_output_and_split_into_any_number(temper):
    parts = ", ".join(f"p{i}" for i in range(130))
    nodes = [
        node("n, , scale = LayerNormalization(x, s)"),
        "a, b = Split(scale)",
        "product = MatMul(a, one)",
        "y = Sub(product, b)",
        f"{parts} = Split(x)",
        node(f"z = Concat({parts})", axis=1),
    ]
    constants = {"s": np.ones(5, "f4"), "one": np.ones((1, 1), "f4")}
    x = np.random.default_rng(0).standard_normal((130, 5)).astype("f4")
    y, z = run_model(temper, model(nodes, {"x": [130, 5]}, constants, ["y", "z"]), ["y", "z"], x=x)
    scale = 1 / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(y, scale[:65] - scale[65:], atol=1e-5)
    np.testing.assert_array_equal(z, x.reshape(1, -1))


def test_a_plugin_gets_every_output_and_an_optional_one_only_if_it_asks(temper):
    temper("verify", "split 9x5 split=2,0,7 then relu", *PLUGIN, "--impl", "outputs.split")

    def verdict(workload):
        candidates = temper.json("explain", workload, *PLUGIN)["candidates"]
        return next(candidate for candidate in candidates if candidate["impl"] == "outputs.pool")

    assert verdict("max_pool 1x2x5 kernel_shape=1")["applies"]
    assert "does not name outputs" in verdict("max_pool 1x2x5 kernel_shape=1 outputs=2")["reason"]
