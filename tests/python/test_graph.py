import os
import subprocess
import sys
from pathlib import Path

import encoder
import numpy as np
import onnx
import onnxruntime
import pytest
import temper
from conftest import ROOT, require
from exported import Exported, address, struct_of
from onnx import numpy_helper
from onnx_models import model as onnx_model
from onnx_models import node


def load_encoder(**options):
    onnx.save(encoder.onnx_model(), "model.onnx")
    model = temper.Model("model.onnx", dims={"batch": 1, "length_of_text": range(1, 65)}, **options)
    Path("model.onnx").write_bytes(b"")  # It has no more need of the file.
    return model


def check_lengths(model, lengths, **replaced):
    for ids in map(encoder.some_ids, lengths):
        for name, got in model({"ids": ids}).items():
            encoder.assert_close(got, encoder.expected(ids, **replaced)[name])


def test_every_length_runs_on_at_most_two_packed_copies():
    model = load_encoder()
    check_lengths(model, range(1, 65))
    weights = encoder.weights()
    assert (
        0
        < model.description["packed_bytes"]
        <= 2 * sum(weights[name].nbytes for name in ["query", "key", "up", "bias", "down"])
    )
    assert model.description["weight_bytes"] < 1.5 * sum(array.nbytes for array in weights.values())
    with pytest.raises(temper.BadInputError, match="1x65, which is none of the plan's 64 sizes"):
        model({"ids": encoder.some_ids(65)})
    with pytest.raises(temper.BadInputError, match="index number 0 is 99"):
        model({"ids": np.array([[99]])})


def test_each_weight_can_be_replaced_between_runs():
    model, replaced = load_encoder(), {}
    for name, weight in encoder.weights(seed=1).items():
        model.set_weight(name, weight)
        replaced[name] = weight
        check_lengths(model, [1, 5, 64], **replaced)
    for name, weight, message in [
        ("up", np.zeros((3, 3), "f4"), "is 3x3, but must be 48x80"),
        ("quer", replaced["query"], "did you mean 'query'"),
        ("epsilon", np.float32(1), "built into the model"),
    ]:
        with pytest.raises(temper.BadInputError, match=message):
            model.set_weight(name, weight)
    check_lengths(model, [9], **replaced)


def test_link_params_fixes_the_weights_and_frees_the_packed_ones():
    onnx.save(encoder.onnx_model(), "model.onnx")
    model = temper.Model(
        "model.onnx", dims={"batch": 1, "length_of_text": [16, 40]}, executor="graph -link-params"
    )
    check_lengths(model, [16, 40])
    unpacked = [encoder.weights()[name] for name in ["words", "places", "scale", "shift"]]
    assert model.description["weight_bytes"] == sum(array.nbytes for array in unpacked)
    with pytest.raises(temper.BadInputError, match="link-params"):
        model.set_weight("up", encoder.weights()["up"])


def load_small(nodes, constants, **dims):
    onnx.save(onnx_model(nodes, {"x": list(dims) or [2]}, constants), "model.onnx")
    return temper.Model("model.onnx", dims=dims)


COUNT = [
    "sizes = Shape(x)",
    "n = Squeeze(sizes)",
    "count = Range(zero, n, one)",
    node("real = Cast(count)", to=1),
]


def test_a_weight_that_any_size_has_folded_is_not_replaced():
    constants = {"zero": 0, "one": 1, "slope": np.float32(2)}
    model = load_small(
        [*COUNT, "ramp = Mul(real, slope)", "y = Add(x, ramp)"], constants, n=np.array([65, 64, 65])
    )
    with pytest.raises(temper.BadInputError, match="built into the model"):
        model.set_weight("slope", np.float32(100))
    for n in (64, 65):
        np.testing.assert_array_equal(model({"x": np.zeros(n, "f4")})["y"], 2 * np.arange(n))


def test_a_small_constant_may_come_from_an_op_that_is_not_folded():
    model = load_small(
        [*COUNT, "shares = Softmax(real)", "less = Neg(shares)", "y = Add(x, less)"],
        {"zero": 0, "one": 1},
        n=[1, 2],
    )
    np.testing.assert_allclose(
        model({"x": np.zeros(2, "f4")})["y"], [-1 / (1 + np.e), -np.e / (1 + np.e)], rtol=1e-6
    )
    with pytest.raises(temper.BadInputError, match="no dimension 'm'"):
        temper.Model("model.onnx", dims={"n": 1, "m": 2})


def test_a_refused_weight_changes_nothing():
    model = load_small(
        ["some = Gather(w, i)", "y = Add(x, some)"], {"w": np.arange(3, dtype="f4"), "i": [0, 2]}
    )
    with pytest.raises(temper.BadInputError, match="index number 1 is 99"):
        model.set_weight("i", np.array([0, 99]))
    model.set_weight("w", np.array([5, 6, 7], "f4"))
    assert model({"x": np.zeros(2, "f4")})["y"].tolist() == [5, 7]


def test_large_integers_are_exact():
    model = load_small(["y = Add(a, b)"], {"a": [2**53 + 1], "b": [2]})
    assert model({"x": np.zeros(2, "f4")})["y"].tolist() == [2**53 + 3]
    model = load_small([node("y = Constant()", value_ints=[2**53 + 1])], {})
    assert model({"x": np.zeros(2, "f4")})["y"].tolist() == [2**53 + 1]


def test_onnxs_own_cases_are_right_or_refused():
    passed = 0
    for case in sorted(Path("/usr/share/libonnx-testdata/data").glob("*/test_*/model.onnx")):
        try:
            model = temper.Model(case, threads=1)
        except temper.BadInputError:
            continue
        data = case.parent / "test_data_set_0"
        inputs, outputs = (
            {
                name: numpy_helper.to_array(onnx.load_tensor(data / f"{kind}_{i}.pb"))
                for i, name in enumerate(names)
            }
            for kind, names in [("input", model.inputs), ("output", model.outputs)]
        )
        if "like" in inputs:  # These files have another shape than their models declare.
            inputs["like"] = np.resize(inputs["like"], model.description["inputs"][1]["shape"])
        for name, got in model(inputs).items():
            assert (got.shape, got.dtype) == (outputs[name].shape, outputs[name].dtype), case
            np.testing.assert_allclose(
                got.astype("f8"), outputs[name].astype("f8"), rtol=1e-3, atol=1e-5, err_msg=str(case)
            )
        passed += 1
    assert passed >= 400


@pytest.fixture
def minilm():
    path = os.environ.get("TEMPER_TEST_MINILM")
    require(path, "TEMPER_TEST_MINILM, the file onnx/model.onnx of Xenova/all-MiniLM-L6-v2")
    return path, onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])


def sentence(length):
    """Its last quarter is padding."""
    random = np.random.default_rng(length)
    mask = (np.arange(length) < length - length // 4).astype("i8")[None]
    ids = random.integers(1000, 30000, (1, length)) * mask
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": random.integers(0, 2, (1, length))}


def test_minilm_matches_onnx_runtime_through_graph(minilm):
    path, session = minilm
    table = temper.tune(path, dims={"batch_size": 1, "sequence_length": 16}, budget="10s")
    model = temper.Model(path, table, dims={"batch_size": 1, "sequence_length": "1..512"})
    for length in (1, 4, 5, 16, 77, 128, 512):
        encoder.assert_close(
            model(sentence(length))["last_hidden_state"], session.run(None, sentence(length))[0]
        )

    ids = np.array([[101, 7592, 2088, 102]])
    printed = subprocess.check_output([ROOT / "build/bin/example-model", path, *map(str, ids[0])])
    [wanted] = session.run(None, {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0})
    encoder.assert_close(np.array(printed.split(), "f4"), wanted[0, 0])


def test_minilm_matches_onnx_runtime_through_aot(minilm):
    path, session = minilm
    dims = ["--dim", "batch_size=1", "--dim", "sequence_length=16,128"]
    subprocess.check_call(
        [Path(sys.executable).with_name("temper"), "export", path, *dims, "--name", "minilm", "--out", "out"]
    )
    project = Exported("out", "minilm")
    for length in (16, 128):
        inputs, y = sentence(length), np.zeros((1, length, 384), "f4")
        run = project.library[f"minilm_sequence_length_{length}_run"]
        assert run(struct_of(*inputs.values()), struct_of(y), address(project.workspace)) == 0
        encoder.assert_close(y, session.run(None, inputs)[0])
