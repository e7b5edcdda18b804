"""bench --peers, cold caches and lists of thread counts, on a CPU."""

import ctypes.util
import platform
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT, require

QUICK = ["--repetitions", "2", "--min-time", "1ms"]


def raced(temper, *arguments):
    """The first repetition of each row, by workload and implementation."""
    rows = {}
    for row in temper.json("bench", *arguments, "--peers", *QUICK)["benchmarks"]:
        label, name = row["run_name"].split("/")[:2]
        assert not row.get("error_occurred"), row
        rows.setdefault(label, {}).setdefault(name, row)
    return rows


def test_every_implementation_has_a_row_and_the_choice_comes_first(temper):
    dense = "dense 3x40 50x40 name=d"
    applying = [c["impl"] for c in temper.json("explain", dense)["candidates"] if c["applies"]]
    rows = raced(temper, dense)["d"]
    assert next(iter(rows)) == applying[0]
    assert {*applying, "ceiling:memory", "ceiling:fma"} - {"onednn.primitive"} <= set(rows)
    assert rows[applying[0]]["of_roofline"] > 0


@pytest.mark.parametrize(
    ("workload", "peers"),
    [
        ("dense 35x13 24x13 24", "onednn:conv onednn:matmul onednn:inner_product cblas:sgemm eigen"),
        ("dense 35x13 24x13 24 then relu", "onednn:conv temper:apart"),
        ("dense 1x64 24x64", "cblas:sgemv"),
        ("dense 1x64 24x64:i8 24", "temper:f32"),
        ("batch_matmul 3x9x16 3x16x5 transpose_b=false", "onednn:matmul cblas:sgemm"),
        ("softmax 9x35", "onednn:softmax eigen:plain"),
        ("max_pool 1x19x9x9 kernel_shape=3,3 strides=2,2 pads=1,1,1,1", "onednn:pooling"),
        ("average_pool 1x9x9x19 kernel_shape=3,3 pads=1,1,1,1 layout=NHWC", "onednn:pooling"),
        ("global_average_pool 1x19x7x7", "cblas:sgemv eigen:plain"),
        ("reduce_max 9x35 axes=1", "onednn:reduction eigen:plain"),
        ("add 9x35 35", "onednn:binary eigen"),
        ("gelu 300", "onednn:eltwise eigen:plain"),
        ("lrn 1x19x5x5 size=5", "onednn:lrn"),
        ("layer_normalization 9x35 35 35", "onednn:layer_normalization"),
        ("binary_dense 3x5:u32 7x5:u32", "scalar:popcnt"),
    ],
)
def test_each_peer_passes_its_check(temper, workload, peers):
    require(platform.machine() == "x86_64", "an x86 processor")
    require(ctypes.util.find_library("dnnl") and ctypes.util.find_library("openblas"), "oneDNN and OpenBLAS")
    rows = raced(temper, f"{workload} name=w", "--no-extern")["w"]
    assert set(peers.split()) <= set(rows)


def test_an_op_that_reads_part_of_its_input_has_no_roofline(temper):
    rows = raced(temper, "slice 512x1024 starts=0 ends=1 axes=0 name=w")["w"]
    assert not any("of_roofline" in row for row in rows.values())


def test_the_text_says_each_rows_cache_mode_and_the_means_by_family(temper):
    Path("s").write_text("relu 100 name=f.a\nrelu 200 name=f.b cache=cold\n")
    lines = [line.split() for line in temper("bench", "s", "--peers", *QUICK).stdout.splitlines()]
    assert {(line[0], line[3]) for line in lines if line[2:3] == ["plevel"]} == {
        ("f.a", "warm"),
        ("f.b", "cold"),
    }
    assert lines[-1][:2] == ["f", "2"]


def test_tune_fills_an_entry_for_each_thread_count_and_cache_mode(temper):
    Path("s").write_text("relu 100\nrelu 200 cache=cold\n")
    temper(
        "tune",
        "s",
        "--threads",
        "1,2",
        "--impl",
        "generic",
        "--knobs",
        "chunk=512,prefetch=0,store=cached,tasks=1",
    )
    keys = {(entry["workload"], entry["threads"], entry["cache"]) for entry in temper.entries()}
    assert keys == {(w, n, c) for w, c in [("relu 100", "warm"), ("relu 200", "cold")] for n in (1, 2)}
    assert temper.json("explain", "relu 200", "--threads", "1")["entry"] == "relu 100"
    assert temper.json("explain", "relu 200", "--threads", "1", "--cache", "cold")["source"] == "table"


def test_the_decode_suites_are_cold(temper):
    for suite in ["gpt2-decode", "llama-7b-decode"]:
        assert "cache=cold" in temper("list", suite).stdout


def test_the_ratios_in_the_docs_are_those_of_the_results():
    for folder in (ROOT / "results").iterdir():
        tables = subprocess.run(
            [ROOT / "scripts/kernel_ratios.py", *sorted(folder.glob("kernels-*.csv"))],
            capture_output=True,
            text=True,
            check=True,
        ).stdout
        assert tables in (ROOT / "docs/performance.md").read_text()
