"""No output of any command takes the place of one of its inputs, or of another output."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from kernel_files import kernel_file, vector
from onnx_models import model

QUICK = ("--threads", "1", "--min-time", "1ms", "--repetitions", "1")
PLUGIN = """#include <temper/plugin.h>
using namespace temper::plugin;
TEMPER_PLUGIN({.name = "idle", .op = "neg", .prepare = [](const Call&) { return Plan{[](const Call&) {}}; }})
"""
RESULTS = '{"context": {}, "benchmarks": [{"name": "a", "run_name": "a", "real_time": 1, "time_unit": "us"}]}'


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(temper, *command):
    before = contents()
    assert "would overwrite" in temper(*command, status=2).stderr
    assert contents() == before


@pytest.fixture
def inputs(temper):
    Path("s.suite").write_text("relu 4\n")
    Path("soft").symlink_to("s.suite")
    Path("dangling").symlink_to("new.json")
    os.link("s.suite", "hard")
    Path("t.lock").write_text("relu 4\n")
    Path("list").write_text("--batch=shapes\n")
    Path("shapes").write_text("3x7:7x5\n")
    Path("run.json").write_text(RESULTS)
    np.save("x.npy", np.ones(4, "f4"))
    onnx.save(
        model(["y = Add(x, w)"], {"x": [4]}, {"w": np.ones(4, "f4")}),
        "m.onnx",
        save_as_external_data=True,
        location="m.data",
        size_threshold=0,
    )
    Path("k.h").write_text("")
    np.ones(64, "f4").tofile("k.bin")
    data = vector("x", "ReadOnly", FillType="BinaryRaw", DataSource="k.bin")
    source = '#include "k.h"\nvoid kernel(const float* x, float* y) {}'
    kernel_file(source, {"A": [1, 2]}, [data, vector("y", "WriteOnly")])


@pytest.mark.usefixtures("inputs")
@pytest.mark.parametrize(
    "command",
    [
        *(f"tune s.suite --record {name}" for name in ("s.suite", "soft", "hard", "./x/../s.suite")),
        "tune soft --table s.suite",
        "tune s.suite --store hard",
        "tune t.lock --table t",
        "tune list --record shapes",
        "tune m.onnx --record m.onnx",
        "tune m.onnx --record m.data",
        "tune s.suite --record temper-table.json",
        "tune s.suite --record temper.db-wal",
        "tune s.suite --table new.json --store dangling",
        *(f"tune k.json --out {name}" for name in ("k.json", "k.cpp", "k.bin", "k.tuned.h")),
        "tune k.json --store k.h",
        "bench s.suite --out hard",
        "bench s.suite --log-misses soft",
        "bench s.suite --log-misses new --out new",
        "bench m.onnx --out m.data",
        "bench m.onnx --end-to-end --input x=x.npy --out x.npy",
        "run relu 4 --input x.npy --output x.npy",
        "run relu 4 --input x.npy --output new --log-misses new",
        "run m.onnx --input x.npy --output m.data",
        "explain relu 4 --log-misses temper-table.json",
        "export s.suite --out new --log-misses new",
        "check --base run.json --new run.json --junit run.json",
        "check --base run.json --new run.json --out new.json --markdown dangling",
        "report run.json --out run.json",
        "report run.json --out temper.db",
    ],
)
def test_an_output_that_is_another_file_of_the_command_is_refused(temper, command):
    assert_refused(temper, *command.split())


def test_a_plugins_source_and_its_headers_are_inputs(temper):
    Path("kernel.h").write_text("// Part of the plugin.\n")
    Path("p.cpp").write_text('#include "kernel.h"\n' + PLUGIN)
    for name in ("p.cpp", "kernel.h"):
        assert_refused(temper, "tune", "relu 4", "--plugin", "p.cpp", "--record", name)


def test_an_export_spares_a_source_that_lies_in_its_folder(temper):
    temper("export", "relu 4", "--out", "out")
    Path("out/weights.bin").write_text("relu 8\n")
    assert_refused(temper, "export", "out/weights.bin", "--out", "out")


def test_a_table_may_be_merged_into_itself(temper):
    Path("a.json").write_text('{"format": "temper-table", "version": 1, "entries": []}')
    shutil.copy("a.json", "b.json")
    temper("table", "merge", "a.json", "b.json", "--out", "a.json")


def test_a_log_of_misses_may_go_to_the_file_that_stderr_goes_to(temper):
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        subprocess.run(
            [temper.binary, "explain", "relu 4", "--log-misses", "/dev/stderr"], stderr=log, check=True
        )
    assert Path("log").read_text().startswith("earlier\n")
    assert Path("log").read_text().endswith("relu 4 count=1\n")


def test_dev_stdout_adds_to_the_file_that_the_shell_opened(temper):
    Path("summary").write_text("earlier\n")
    with Path("summary").open("a") as summary:
        subprocess.run(
            [temper.binary, "bench", "relu 4", *QUICK, "--out", "/dev/stdout"], stdout=summary, check=True
        )
    text = Path("summary").read_text()
    assert text.startswith("earlier\n")
    assert text.index("workload") < text.index('"benchmarks"')
