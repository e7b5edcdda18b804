"""Models in f16 and bf16: what stays narrow on a CPU, and that the results are those of exact arithmetic."""

import json
import platform

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_models import declared, declared_like, imported, model, node, run_model
from scipy.special import erf, softmax

RANDOM = np.random.default_rng(0)


def halves(*shape, scale=1.0):
    return (scale * RANDOM.standard_normal(shape)).astype("f2")


def assert_rounded_once(got, exact):
    """Half a unit in the last place of an f16, and what f32 arithmetic adds."""
    assert got.dtype == np.float16
    np.testing.assert_allclose(got, exact, rtol=2**-11, atol=1e-5 * np.abs(exact).max())


def test_an_encoder_has_its_patterns_found_and_is_rounded_only_at_its_end(temper):
    weights = {name: halves(24, 24, scale=0.3) for name in ("wq", "wk", "wv", "wo")}
    numbers = {"root": 24**0.5, "one": 1, "half": 0.5, "two": 2, "sqrt2": 2**0.5, "epsilon": 1e-5}
    constants = weights | {name: np.float16(value) for name, value in numbers.items()}
    constants |= {"table": halves(50, 24), "gain": halves(24)}
    nodes = [
        "x = Gather(table, ids)",
        *(f"{name} = MatMul(x, w{name})" for name in "qkv"),
        node("turned = Transpose(k)", perm=[0, 2, 1]),
        *("scores = MatMul(q, turned)", "scaled = Div(scores, root)", "masked = Add(scaled, mask)"),
        *("shares = Softmax(masked)", "mixed = MatMul(shares, v)", "h = MatMul(mixed, wo)"),
        *("g1 = Div(h, sqrt2)", "g2 = Erf(g1)", "g3 = Add(g2, one)", "g4 = Mul(h, g3)", "g = Mul(g4, half)"),
        "sum = Add(g, x)",
        node("mean = ReduceMean(sum)", axes=[-1]),
        *("centred = Sub(sum, mean)", "squares = Pow(centred, two)"),
        node("variance = ReduceMean(squares)", axes=[-1]),
        *(
            "n1 = Add(variance, epsilon)",
            "n2 = Sqrt(n1)",
            "normal = Div(centred, n2)",
            "y = Mul(normal, gain)",
        ),
    ]
    inputs = {"ids": RANDOM.integers(0, 50, (1, 17)), "mask": halves(17, 17)}
    source = model(nodes, [declared_like(*item) for item in inputs.items()], constants)
    calls = imported(temper, source).calls
    ops = {stage.split()[0] for call in calls for stage in call.split(" then ")}
    assert ops - {"cast", "add", "mul"} == {"gather", "dense", "attention", "gelu", "layer_normalization"}
    assert all(" 24x24:f16 " in call for call in calls if call.startswith("dense"))

    c = {name: value.astype("f8") for name, value in constants.items()}
    x = c["table"][inputs["ids"]]
    scores = x @ c["wq"] @ (x @ c["wk"]).swapaxes(1, 2) / c["root"] + inputs["mask"]
    h = softmax(scores, axis=-1) @ x @ c["wv"] @ c["wo"]
    total = h * (1 + erf(h / 2**0.5)) / 2 + x
    exact = (total - total.mean(-1, keepdims=True)) / np.sqrt(total.var(-1, keepdims=True) + c["epsilon"])
    assert_rounded_once(run_model(temper, source, **inputs)[0], exact * c["gain"])


def convolved(x, w):
    """With pads that keep the size."""
    pad = w.shape[2] // 2
    padded = np.pad(x.astype("f8"), [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, w.shape[2:], (2, 3))
    return np.einsum("nchwij,mcij->nmhw", windows, w.astype("f8"))


# Winograd's filters are transformed in registers, a block at a time, or all at the start of a call.
@pytest.mark.parametrize("side", [7, 12, 25])
def test_a_residual_block_is_rounded_only_at_its_end(temper, side):
    x = halves(1, 20, side, side)
    constants = {"w": halves(20, 20, 3, 3, scale=0.1), "v": halves(20, 20, 1, 1), "k": halves(20, 1, 1)}
    nodes = [
        node("a = Conv(x, w)", pads=[1] * 4),
        "b = Relu(a)",
        "c = Conv(b, v)",
        "d = Mul(c, k)",
        "y = Add(d, x)",
    ]
    [y] = run_model(temper, model(nodes, [declared_like("x", x)], constants), x=x)
    inner = np.maximum(convolved(x, constants["w"]), 0)
    assert_rounded_once(y, convolved(inner, constants["v"]) * constants["k"] + x)


def test_a_cast_that_the_model_asks_for_still_rounds(temper):
    nodes = [node("h = Cast(x)", to=10), "p = MatMul(h, w)", node("y = Cast(p)", to=1)]
    x = np.array([[1 + 2**-12, 2**-12]], "f4")
    [y] = run_model(temper, model(nodes, {"x": [1, 2]}, {"w": np.array([[1], [2]], "f2")}), x=x)
    assert y.tolist() == [[1 + 2**-11]]


def test_a_cache_of_keys_is_never_widened(temper):
    inputs = {"x": halves(2, 1, 8), "past": halves(2, 30, 8)}
    w = halves(8, 8)
    nodes = [
        "q = MatMul(x, w)",
        node("present = Concat(past, q)", axis=1),
        node("turned = Transpose(present)", perm=[0, 2, 1]),
        "y = MatMul(q, turned)",
    ]
    source = model(nodes, [declared_like(*item) for item in inputs.items()], {"w": w}, ["y", "present"])
    words = " ".join(imported(temper, source).calls).split()
    assert {word for word in words if word.startswith(("2x30x8", "2x31x8"))} == {"2x30x8:f16", "2x31x8:f16"}
    y, present = run_model(temper, source, ["y", "present"], **inputs)
    q = inputs["x"].astype("f8") @ w
    assert_rounded_once(present, np.concatenate([inputs["past"], q], 1))
    assert_rounded_once(y, q @ present.swapaxes(1, 2))


def test_outputs_keep_their_dtype_whichever_op_gives_them(temper):
    x, w = halves(4, 6), halves(6, 6)
    nodes = [
        "h = MatMul(x, w)",
        node("a, b = Split(h)", axis=1),
        "top, places = TopK(h, k)",
        "c = CumSum(h, axis)",
    ]
    constants = {"w": w, "k": np.array([2]), "axis": np.array(1)}
    names = ["a", "b", "top", "c"]
    outputs = run_model(temper, model(nodes, [declared_like("x", x)], constants, names), names, x=x)
    h = x.astype("f8") @ w
    for got, exact in zip(outputs, [h[:, :3], h[:, 3:], -np.sort(-h)[:, :2], h.cumsum(1)], strict=True):
        assert_rounded_once(got, exact)


def test_weights_that_a_model_casts_to_f32_are_read_as_they_are_stored(temper):
    source = model(
        [node("w = Cast(stored)", to=1), "y = MatMul(x, w)"], {"x": [9, 8]}, {"stored": halves(8, 5)}
    )
    assert list(imported(temper, source).calls) == ["dense 9x8 8x5:f16 transpose_b=false"]


def test_a_bf16_model_takes_and_gives_bf16(temper):
    def bits(array):
        return (array.astype("f4").view("u4") >> 16).astype("u2")

    x, w, v = (RANDOM.integers(-2, 3, shape) for shape in [(9, 7), (7, 5), (5, 3)])
    nodes = ["h = MatMul(x, w)", "r = Relu(h)", "y = MatMul(r, v)"]
    source = model(nodes, [declared("x", x.shape, TensorProto.BFLOAT16)])
    for name, array in {"w": w, "v": v}.items():
        stored = helper.make_tensor(name, TensorProto.BFLOAT16, array.shape, bits(array).tobytes(), raw=True)
        source.graph.initializer.append(stored)
    [y] = run_model(temper, source, x=bits(x))
    np.testing.assert_array_equal(y, bits(np.maximum(x @ w, 0) @ v))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
@pytest.mark.parametrize(("flag", "chosen"), [("true", "x86.bf16"), ("false", "x86.packed")])
def test_bf16_dot_products_are_the_default_only_where_they_are_faster(temper, flag, chosen):
    target = f"x86 -isa=avx512 -bf16=true -fast-bf16={flag}"
    results = [
        json.loads(
            temper("explain", f"dense {rows}x64:bf16 256x64:bf16", "--target", target, "--json").stdout
        )
        for rows in (1, 9, 128)
    ]
    # So one packed copy serves every number of rows.
    assert {(result["chosen"]["impl"], result["chosen"]["knobs"]["nr"]) for result in results} == {
        (chosen, 64)
    }
