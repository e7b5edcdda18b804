import importlib.util
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import temper
from conftest import ROOT, require


def numbers(*shape):
    return np.random.default_rng(sum(shape)).integers(-3, 4, shape).astype("f4")


def test_the_package_is_installed_with_its_command():
    assert not Path(temper.__file__).is_relative_to(ROOT)
    assert Path(temper.__file__).with_name("py.typed").exists()
    assert [name for name in dir(temper) if not name.startswith("_")] == temper.__all__
    assert temper.__version__ in subprocess.check_output(
        [Path(sys.executable).with_name("temper"), "--version"], text=True
    )


def test_a_plan_with_several_outputs_gives_a_tuple():
    plan, x = temper.Plan("top_k 3x9 k=2"), numbers(3, 9)
    assert plan.outputs == ["y", "indices"]
    values, indices = plan(x)
    np.testing.assert_array_equal(indices, np.argsort(-x, kind="stable")[:, :2])
    out = np.zeros_like(values), np.zeros_like(indices)
    plan(x, out=out)
    np.testing.assert_array_equal(out[0], np.take_along_axis(x, indices, 1))
    with pytest.raises(temper.BadInputError, match="each of y, indices"):
        plan(x, out=values)


def test_a_list_of_plugins_is_loaded_one_by_one():
    panels = ROOT / "build/plugins/libpanels.so"
    explained = temper.explain("dense 9x20 13x20", plugin=[panels, panels], impl=["example.panels"])
    assert explained["chosen"]["impl"] == "example.panels"


def test_the_example_tunes_and_then_plans_use_its_table():
    printed = subprocess.check_output([sys.executable, ROOT / "examples/library/layer.py"], text=True)
    assert [line[: line.index(".") + 4] for line in printed.splitlines()] == [
        "(8, 3072) 1.954",
        "(50, 3072) 1.954",
    ]
    workload, table = "dense 8x768 3072x768 3072 then gelu", temper.Table()
    explained = temper.explain(workload, table, no_extern=True)
    [node] = temper.Plan(workload, table, weights={"w": numbers(3072, 768)}, no_extern=True).description[
        "nodes"
    ]
    assert (node["source"], node["chosen"]) == ("table", explained["chosen"])
    temper.Plan("relu 7", table, log_misses="misses.suite")
    assert "relu 7 count=1" in Path("misses.suite").read_text()


def test_numpy_arrays_are_read_and_written_where_they_lie():
    x, w, out = numbers(5, 8), numbers(3, 8), np.zeros((5, 3), "f4")
    x.flags.writeable = False
    plan = temper.Plan("dense {1..9}x8 3x8 then add 3", weights={"w": w}, attributes={"alpha": 2.0})
    assert plan.inputs == ["x", "b"]
    assert plan(x, b=w[0, :3], out=out) is out
    np.testing.assert_array_equal(out, 2 * x @ w.T + w[0, :3])
    np.testing.assert_array_equal(
        plan(x[1:3], w[0, :3], workspace=np.empty(plan.workspace_bytes, "u1")), out[1:3]
    )

    cache = numbers(2, 9, 4)
    scores = temper.Plan("batch_matmul 2x1x4 2x{1..9}x4", attributes={"b_strides": (36, 4, 1)})
    np.testing.assert_array_equal(
        scores(cache[:, :1].copy(), cache[:, :6]), cache[:, :1] @ cache[:, :6].swapaxes(1, 2)
    )
    assert temper.Plan("less 2 scalar")(np.array([1, 3], "f4"), np.float32(2)).tolist() == [True, False]
    assert temper.Plan("cast 1:bf16 to=f16")(np.array([0x3FC0], "u2")).tolist() == [1.5]
    assert temper.Plan("relu 0x3")(np.zeros((0, 3), "f4")).shape == (0, 3)


def test_pytorch_tensors_give_pytorch_tensors():
    require(importlib.util.find_spec("torch"), "PyTorch")
    import torch

    layer, x = torch.nn.Linear(8, 3), torch.randn(6, 8)
    plan = temper.Plan("dense 5x8 3x8 3", weights={"w": layer.weight, "bias": layer.bias})
    torch.testing.assert_close(plan(x[1:]), layer(x[1:]))
    narrow = x.bfloat16()
    temper.Plan("relu 6x8:bf16")(narrow, out=narrow)
    assert torch.equal(narrow, x.bfloat16().relu())
    with pytest.raises(temper.BadInputError, match="strides"):
        plan(torch.randn(8, 5).T)
    with pytest.raises(temper.BadInputError, match="negatives"):
        temper.Plan("relu 1")(torch.tensor([1 + 1j]).conj().imag)
    assert torch.equal(temper.Plan("not 6x8:bool")(x > 0), x <= 0)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros((2, 3)), "is f64, but must be f32"),
        (np.zeros((3, 2), "f4").T, "has the strides 1,2"),
        (np.zeros((2, 3), "f4")[::-1], "has the strides -3,1"),
        (np.zeros((2, 3), ">f4"), "no dtype"),
        (np.zeros((2, 4), "f4"), "is 2x4, but must be 2x3"),
        ([[0.0] * 3] * 2, "a list is not a tensor"),
    ],
)
def test_a_wrong_tensor_is_refused(x, message):
    with pytest.raises(temper.BadInputError, match=message):
        temper.Plan("relu 2x3")(x)


def test_other_mistakes_name_their_cause():
    x = numbers(4)
    for mistake, message in [
        (lambda: temper.Plan("relu 4")(x, out=np.broadcast_to(x, 4)), "read-only"),
        (lambda: temper.Plan("add 4 4")(x), "it takes a, b, but was given 1 by position"),
        (lambda: temper.Plan("rleu 4"), "relu"),
        (lambda: temper.Plan("relu 4\0 then neg"), "null character"),
        (lambda: temper.Table("missing.json"), "missing.json"),
        (lambda: temper.tune("--help"), "unknown suite or file"),
        (lambda: temper.explain("relu 4", target="arm"), "unknown target"),
    ]:
        with pytest.raises(temper.BadInputError, match=message):
            mistake()


def test_a_plan_over_thousands_of_sizes_is_right_at_the_ends_of_its_ranges():
    w = numbers(40, 16)
    plan = temper.Plan("dense {m=1..2048}x16 40x16 then add {m}x40 then relu", weights={"w": w})
    assert plan.description["sizes"] == 2048
    ends = {halves * 2**power + past for halves in (2, 3) for power in range(10) for past in (0, 1)}
    for rows in {*range(1, 17), *ends, 2047, 2048}:
        x, b = numbers(rows, 16), numbers(rows, 40)
        np.testing.assert_array_equal(plan(x, b), np.maximum(x @ w.T + b, 0))
    with pytest.raises(temper.BadInputError, match="none of the plan's 2048 sizes"):
        plan(numbers(2049, 16), numbers(2049, 40))


def test_threads_share_a_plan():
    w = numbers(40, 16)
    plan = temper.Plan("dense {1..50}x16 40x16 then reduce_sum axes=1", weights={"w": w})
    inputs = [numbers(rows, 16) for rows in range(1, 51)] * 4
    with ThreadPoolExecutor(4) as pool:
        for x, y in zip(inputs, pool.map(plan, inputs), strict=True):
            np.testing.assert_array_equal(y, (x @ w.T).sum(1, keepdims=True))


@pytest.mark.parametrize(
    ("target", "driver", "device"), [("cuda", "libcuda.so.1", 2), ("rocm", "libamdhip64.so.7", 10)]
)
def test_gpu_plans_work_beside_a_program_that_uses_the_gpu_too(target, driver, device):
    doubles = ROOT / "build/doubles"
    require((doubles / driver).exists(), f"the headers for {target}")
    command = [sys.executable, Path(__file__).with_name("on_a_double.py"), target, str(device)]
    found = json.loads(subprocess.check_output(command, env={**os.environ, "LD_LIBRARY_PATH": str(doubles)}))
    assert found["y"] == [[0.25] * 4] * 3
    assert f"the plan runs on {target}" in found["refusal"]
    assert (found["late_weights"], found["current"]) == ([[16] * 4] * 3, 1)
    # A bad index is reported once, by the same plan's next synchronisation or call.
    assert [i for i, error in enumerate(found["indices"]) if error] == [2, 4]
    assert "it is -6, but must be from -5 to 4" in found["indices"][2]
