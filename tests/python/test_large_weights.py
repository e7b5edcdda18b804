"""The weights of a decoder: too large for the caches, and multiplied by one row as well as by many."""

import numpy as np
import onnx
import pytest
import temper
from onnx_models import model

K, N = 1100, 421
RANDOM = np.random.default_rng(0)


def numbers(*shape):
    return RANDOM.standard_normal(shape, "f4")


def as_bf16(array):
    return (array.view("u4") & 0xFFFF0000).view("f4")


def load(w, bias, threads=1):
    nodes = ["p = MatMul(x, w)", "s = Add(p, bias)", "y = Relu(s)"]
    onnx.save(model(nodes, {"x": ["rows", K]}, {"w": w, "bias": bias}), "model.onnx")
    return temper.Model("model.onnx", dims={"rows": [1, 2, 3, 12, 40]}, threads=threads)


def check(loaded, w, bias):
    for rows in (1, 2, 3, 12, 40):
        x = numbers(rows, K)
        expected = np.maximum(x.astype("f8") @ w + bias, 0)
        np.testing.assert_allclose(loaded({"x": x})["y"], expected, rtol=0, atol=2e-4)


def copies_of(w, loaded):
    return (loaded.description["weight_bytes"] + loaded.description["packed_bytes"]) / w.nbytes


@pytest.mark.parametrize("threads", [1, 2])
def test_one_copy_serves_any_number_of_rows(threads):
    w, bias = numbers(K, N), numbers(N)
    loaded = load(w, bias, threads)
    check(loaded, w, bias)
    assert 1 <= copies_of(w, loaded) < 1.1


def test_weights_are_held_in_16_bits_only_while_that_loses_nothing():
    w, bias = numbers(K, N), numbers(N)
    all_but_the_last = as_bf16(w)
    all_but_the_last[-1, -1] = 1 + 2**-8 + 2**-12
    loaded = load(w, bias)
    for values, copies in [
        (as_bf16(w), 0.5),
        (all_but_the_last, 1),
        (w.astype("f2").astype("f4"), 0.5),
        (w, 1),
    ]:
        loaded.set_weight("w", values)
        check(loaded, values, bias)
        assert copies_of(w, load(values, bias)) == pytest.approx(copies, abs=0.05)
