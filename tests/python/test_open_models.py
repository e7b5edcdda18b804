"""A model with open sizes: its weights, its table, its file, and callers in several threads."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import encoder
import numpy as np
import onnx
import pytest
import temper
from onnx_models import declared, node
from onnx_models import model as onnx_model


def load(source=None, *arguments, **options):
    onnx.save(source or encoder.onnx_model(), "model.onnx")
    return temper.Model("model.onnx", *arguments, **options)


def check(model, length, batch=1, **replaced):
    ids = encoder.some_ids(length, batch)
    for name, got in model({"ids": ids}).items():
        encoder.assert_close(got, encoder.expected(ids, **replaced)[name])


def test_only_a_new_kind_of_size_needs_the_file():
    model = load()
    check(model, 30)
    Path("model.onnx").write_bytes(b"")
    for length in (17, 29, 31, 47, 63):
        check(model, length)
    with pytest.raises(temper.BadInputError, match="has changed since"):
        check(model, 9, batch=4)
    check(model, 30)


def test_a_replaced_weight_serves_old_and_new_sizes():
    model, replaced = load(), {}
    for batch, (name, weight) in enumerate(encoder.weights(seed=1).items(), 1):
        check(model, 20, **replaced)
        model.set_weight(name, weight)
        replaced[name] = weight
        check(model, 20, **replaced)
        check(model, batch, batch, **replaced)
    with pytest.raises(temper.BadInputError, match="built into the model"):
        model.set_weight("epsilon", np.float32(1))


def test_a_replaced_weight_is_never_built_in_with_its_old_values():
    nodes = ["n = Shape(x)", "twice = Add(n, extra)", "y = Expand(one, twice)"]
    source = onnx_model(nodes, {"x": ["n"]}, {"extra": [3], "one": np.float32(1)})
    model = load(source)
    with pytest.raises(temper.BadInputError, match="built into the model"):
        model.set_weight("extra", np.array([5]))
    assert model({"x": np.zeros(4, "f4")})["y"].tolist() == [1] * 7


def test_threads_may_bring_new_sizes_at_once():
    model = load(threads=2)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: check(model, 1 + i * 7 % 64, 1 + i % 3), range(200)))


def test_very_many_declared_sizes_load_and_are_held_to():
    model = load(dims={"batch": range(1, 201), "length_of_text": "2..40,64"})
    assert model.description["sizes"] == 200 * 40
    assert [model.description["inputs"][0][end] for end in ("first_shape", "shape")] == [[1, 2], [200, 64]]
    workspace = np.empty(model.workspace_bytes, np.uint8)
    for batch, length in [(1, 2), (200, 64), (7, 33)]:
        ids = encoder.some_ids(length, batch)
        for name, got in model({"ids": ids}, workspace=workspace).items():
            encoder.assert_close(got, encoder.expected(ids)[name])
    with pytest.raises(temper.BadInputError, match="1x41, which is none of the plan's sizes"):
        check(model, 41)


def test_an_op_that_temper_lacks_is_refused_as_the_model_loads():
    with pytest.raises(temper.BadInputError, match="can't run these ops: Det"):
        load(onnx_model(["y = Det(x)"], {"x": ["batch", 3, 3]}))


def test_misses_are_logged_by_range_and_an_entry_serves_its_range():
    source = onnx_model([node("y = Softmax(x)", axis=-1)], {"x": ["rows", 40]})
    model = load(source, threads=1, log_misses="misses.suite")
    for rows in (97, 100, 128):
        model({"x": np.zeros((rows, 40), "f4")})
    assert "softmax 128x40 count=1" in Path("misses.suite").read_text().splitlines()

    Path("misses.suite").write_text("softmax 128x40\n")
    temper.tune("misses.suite", table="table.json", threads=1, budget="1s")
    assert len(json.loads(Path("table.json").read_text())["entries"]) == 1
    model = load(source, "table.json", threads=1, log_misses="later.suite")
    model({"x": np.zeros((100, 40), "f4")})
    assert "softmax 128x40" not in Path("later.suite").read_text()


def test_a_step_may_read_a_view_of_its_own_past():
    source = onnx_model([node("y = Concat(past, x)", axis=1)], {"past": [1, "n", 4], "x": [1, 1, 4]})
    model, y = load(source), np.ones((1, 2, 4), "f4")
    for _ in range(3):
        y = model({"past": y, "x": y[:, -1:]})["y"]
    np.testing.assert_array_equal(y, np.ones((1, 5, 4)))


def test_a_position_past_the_present_is_refused_though_it_is_in_the_room():
    inputs = [declared("past", [1, 2, "n", 4]), declared("x", [1, 2, 1, 4]), declared("at", [1], 7)]
    model = load(onnx_model(["y = TensorScatter(past, x, at)"], inputs, opset=24), in_place=False)
    room = np.zeros((1, 2, 10, 4), "f4")
    given = {"past": room[:, :, :4], "x": np.ones((1, 2, 1, 4), "f4"), "at": np.array([7])}
    with pytest.raises(temper.BadInputError, match="is 7, but must be at most 3"):
        model(given, {"y": room[:, :, :4]})
    assert not room.any()
