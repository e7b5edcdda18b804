import json
import platform
import re
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, ROOT

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "temper needs a command"),
        (["tuen"], "did you mean 'tune'?"),
        (["table"], "table needs a command: show"),
        (["tune"], "give a SOURCE"),
        (["tune", "bert-bse"], "did you mean 'bert-base'?"),
        (["tune", "dense", "1x2", "3x2"], "in one quoted argument"),
        (["tune", "no/such file.suite"], "can't read no/such file.suite: No such file or directory"),
        (["tune", "smoke", "--budgt", "5s"], "did you mean '--budget'?"),
        (["tune", "smoke", "--budget", "soon"], "--budget: 'soon' is not a positive duration"),
        (["tune", "smoke", "--threads", "0"], "--threads: '0' is not a whole number from 1 to 512"),
        (["tune", "smoke", "--search", "randm"], "did you mean 'random'?"),
        (["tune", "smoke", "--impl", "genric"], "did you mean 'generic'?"),
        (["tune", "smoke", "--target", "cuda -arch=sm_72"], "--emulate"),
        (["tune", "smoke", "--target", "cuda", "--emulate"], "says nothing of a GPU's"),
        (["bench", "smoke", "--target", "rocm", "--emulate"], "says nothing of a GPU's"),
        (["verify", "smoke", "--emulate"], "--emulate is for a GPU target"),
        (["verify", "smoke", "--compile-only"], "--compile-only is for a GPU target"),
        (["tune", "smoke", "--threads", "1,x"], "--threads: 'x' is not a whole number from 1 to 512"),
        (["bench", "smoke", "--target", "cuda", "--cache", "cod"], "did you mean 'cold'?"),
        (["tune", "smoke", "--table", "no/table.json"], "can't write no/table.json"),
        (["tune", "smoke", "--table", "same", "--store", "./same"], "also uses for --table"),
        (["tune", "smoke", "--table", ""], "--table is empty"),
        (["tune", "relu {1..1000}x{1..1000}"], "past the limit of 100000 workloads"),
        (["explain", "relu 1", "--table", "missing.json"], "can't read missing.json"),
        (["explain", "relu {1,2}"], "is 2 workloads"),
        (["explain", "relu 1", "--knobs", "chunk=3"], "chunk is '3', but must be one of 256|512"),
        (["explain", "relu 1", "--target", "rocm -arch=sm_90"], "must be gfx900 or later"),
        (["run", "add 1 1", "--input", "a.npy", "--output", "y.npy"], "takes 2 inputs (1, 1)"),
        (["list", "sofmax"], "did you mean 'softmax'?"),
    ],
)
def test_bad_usage_exits_2_with_the_cause_and_leaves_no_file(temper, arguments, message):
    result = temper(*arguments, status=2)
    assert message in result.stderr
    assert result.stdout == ""
    assert list(Path().iterdir()) == []


def test_a_bad_suite_names_its_file_and_line(temper):
    Path("my model.txt").write_bytes(b"\xef\xbb\xbf# mine\r\n\r\nRELU\t4X4:FP32\r\nsoftmax 4x4 axsi=0\r\n")
    message = temper("verify", "my model.txt", status=2).stderr
    assert "my model.txt:4: softmax: unknown attribute 'axsi'; did you mean 'axis'?" in message


def test_every_listed_suite_prints_as_a_suite(temper):
    names = [suite["name"] for suite in temper.json("list", "suites")]
    models = ["bert-base", "vit-b16", "gpt2-decode", "llama-7b-decode", "resnet50", "mobilenet-v2", "dlrm"]
    assert names[:10] == [*models, "bert-base-f16", "llama-7b-decode-bf16", "models"]
    Path("copy").write_text(temper("list", "smoke").stdout)
    assert temper.json("verify", "copy", "--samples", "1") == temper.json("verify", "smoke", "--samples", "1")


def test_the_op_reference_in_the_docs_is_current(temper):
    assert temper("list", "ops").stdout in (ROOT / "docs/op-reference.md").read_text()


def test_bench_writes_google_benchmarks_json(temper):
    Path("s").write_text('relu 100 name=a/b\nrelu 100 name=a/b\nrelu 0 name="<x>\\y"\nsoftmax 4x8 axis=1\n')
    temper("bench", "s", "--out", "out.json", "--repetitions", "2", "--min-time", "1ms")
    document = json.loads(Path("out.json").read_text(), parse_constant=pytest.fail)
    rows = [row for row in document["benchmarks"] if row["run_type"] == "iteration"]
    assert [row["run_name"].split("/")[0] for row in rows[::2]] == ["a_b", "a_b_2", "<x>\\y", "softmax 4x8"]
    assert all(row["real_time"] > 0 for row in rows)
    assert document["context"]["temper_device"]


@on_x86
def test_explain_says_why_each_candidate_lost(temper):
    def explained(rows):
        return temper.json("explain", f"dense {rows}x64 64x64", "--target", "x86 -isa=avx512")

    assert explained(1)["chosen"]["impl"] == "x86.streaming"
    assert [(row["impl"], row["applies"], row["reason"]) for row in explained(128)["candidates"][1:3]] == [
        ("x86.streaming", False, "needs at most 4 rows, but M is 128"),
        ("x86.packed", True, "the highest plevel that applies"),
    ]
    reasons = {row["impl"]: row["reason"] for row in explained(128)["candidates"]}
    assert reasons["generic"] == "x86.packed has a higher plevel"
    assert reasons["x86.bf16"] == "needs bf16 on both sides"


@on_x86
def test_installed_libraries_compete(temper):
    temper("tune", "dense 20x64 48x64", "--budget", "2s")
    assert {("onednn", "ok"), ("cblas", "ok"), ("eigen", "ok")} <= set(temper.trials("impl, status"))


def test_explain_says_what_is_fused(temper):
    chain = "dense 8x16 32x16 then add 32 then relu then transpose"
    assert [row["ops"] for row in temper.json("explain", chain)["passes"]] == [
        ["dense", "add", "relu"],
        ["transpose"],
    ]
    assert "a separate pass, since only elementwise ops run inside dense" in temper("explain", chain).stdout


def test_threads_default_to_the_cpus_that_may_be_used(temper):
    command = ["taskset", "1", temper.binary, "explain", "dense 512x512 512x512", "--json"]
    assert json.loads(subprocess.check_output(command))["chosen"]["knobs"]["threads"] == 1


@on_x86
def test_a_processor_without_avx2_runs_the_generic_target(temper):
    emulated = ["qemu-x86_64", "-cpu", "Nehalem", temper.binary]
    report = json.loads(subprocess.check_output([*emulated, "bench", "smoke", "--min-time", "1ms", "--json"]))
    assert report["context"]["temper_target"].startswith("generic")
    refused = subprocess.run(
        [*emulated, "bench", "smoke", "--target", "x86"], capture_output=True, check=False
    )
    assert refused.returncode == 2
    assert b"can't run avx2" in refused.stderr


@on_x86
@pytest.mark.parametrize("isa", ["avx2", "avx512"])
def test_no_function_built_for_an_instruction_set_can_stand_in_for_another(isa):
    objects = list(BUILD.glob(f"kernels/CMakeFiles/temper_*_{isa}.dir/**/*.o"))
    assert objects
    symbols = subprocess.check_output(["nm", "--defined-only", *objects], text=True)
    functions = re.findall(r" [TW] (\S+)", symbols)
    assert functions
    assert [name for name in functions if isa not in name] == []
    assert "_GLOBAL__sub_I" not in symbols
