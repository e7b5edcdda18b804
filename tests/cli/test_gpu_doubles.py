"""The real host code, against doubles of the vendors' libraries. See tests/doubles/fake_gpu.h."""

import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, events, only_cuda

RELU = "relu 3000"


def few_knobs(vendor):
    """They leave a space of five points, the sizes of a block."""
    return ["--target", vendor, "--knobs", "width=4,items=1" + (",overlap=1" if vendor == "cuda" else "")]


def block_sizes(temper, vendor):
    """The default, and the other four."""
    default = temper.json("explain", RELU, *few_knobs(vendor))["chosen"]["knobs"]["block"]
    return default, [size for size in (64, 128, 256, 512, 1024) if size != default]


def statuses(temper):
    return {json.loads(knobs)["block"]: status for knobs, status in temper.trials("knobs, status")}


def test_check_compares_two_tables_by_the_clock_of_the_gpu(temper, vendor, monkeypatch):
    _, [fast, *_] = block_sizes(temper, vendor)
    monkeypatch.setenv("DOUBLE_FAST", f"threads = {fast};")
    temper("tune", RELU, *few_knobs(vendor), "--table", "tuned.json")
    Path("empty.json").write_text('{"format":"temper-table","version":1,"entries":[]}')
    sides = ("--base", "tuned.json", "--new", "empty.json")
    [row] = temper.json("check", *sides, "--target", vendor, status=1)["benchmarks"]
    assert (row["verdict"], row["ratio"]) == ("slower", pytest.approx(10, rel=1e-2))


def test_tune_finds_the_fast_kernel_and_times_it_without_the_launch(temper, vendor, monkeypatch):
    _, [fast, *_] = block_sizes(temper, vendor)
    monkeypatch.setenv("DOUBLE_FAST", f"threads = {fast};")
    temper("tune", RELU, *few_knobs(vendor), "--threads", "2")
    [entry] = temper.entries()
    assert entry["knobs"]["block"] == fast
    # Queueing a launch takes the double's host 5 us.
    assert (entry["time_ns"], entry["default"]["time_ns"]) == pytest.approx((3000, 30000), rel=1e-3)
    assert entry["device"]["arch"] == {"cuda": "sm_90", "rocm": "gfx90a"}[vendor]
    assert (entry["threads"], entry["cache"]) == (1, "warm")
    assert temper.json("explain", RELU, "--target", vendor, "--threads", "7")["source"] == "table"

    # Two workers compiled, neither had the device open, and nothing is compiled twice.
    compiled = events("compile")
    assert (len(compiled), len(set(compiled))) == (len(temper.trials()), 2)
    assert not set(compiled) & set(events("open"))
    temper("tune", RELU, *few_knobs(vendor), "--fresh")
    assert events("compile") == compiled


def test_each_fault_costs_one_trial(temper, vendor, monkeypatch):
    default, sizes = block_sizes(temper, vendor)
    faults = dict(zip(["STICKY", "SPILL", "ABORT", "REFUSE"], sizes, strict=True))
    for fault, size in faults.items():
        monkeypatch.setenv(f"DOUBLE_{fault}", f"threads = {size};")
    result = temper("tune", RELU, *few_knobs(vendor))
    expected = dict(zip(sizes, ["crashed", "pruned", "crashed", "rejected"], strict=True))
    assert statuses(temper) == {default: "ok"} | expected
    assert temper.entries()[0]["knobs"]["block"] == default
    for cause in ("error 700", "in the compiler, signal 6", "planted refusal"):
        assert cause in result.stderr
    assert "pruned" not in result.stderr
    # The parent, which asks for the free memory, the first worker, and the one after the sticky error.
    assert len(set(events("open"))) == 3


@only_cuda
def test_wrong_and_hung_kernels_do_not_win_and_a_default_may_spill(temper, vendor, monkeypatch):
    default, [wrong, hung, *_] = block_sizes(temper, vendor)
    for fault, size in {"WRONG": wrong, "FAST": wrong, "HANG": hung, "SPILL": default}.items():
        monkeypatch.setenv(f"DOUBLE_{fault}", f"threads = {size};")
    temper("tune", RELU, *few_knobs(vendor))
    found = statuses(temper)
    assert (found[default], found[wrong], found[hung]) == ("ok", "wrong", "timed_out")
    assert temper.entries()[0]["knobs"]["block"] == default


@only_cuda
def test_cublaslts_algorithms_are_knobs(temper, vendor):
    temper("tune", "dense 20x16 24x16 24", "--target", vendor, "--impl", "cublas,cublaslt")
    [entry] = temper.entries()
    assert (entry["impl"], entry["knobs"]) == ("cublaslt", {"algorithm": 1})
    assert "CUDA driver 12.4" in entry["toolchain"]


def test_the_libraries_get_every_layout_right(temper, vendor):
    Path("s").write_text("""
        dense 5x{k=7,1} 9x{k} 9
        dense 7x5:f16 7x9:f16 9:f16 transpose_a=true transpose_b=false
        dense 5x8:bf16 9x8:bf16 9 out_dtype=f32 x_strides=11,1 w_strides=16,1
        dense 5x8 9x8 then cast to=f16
        batch_matmul 2x3x5x7 2x3x7x4 transpose_b=false then relu
        batch_matmul 3x5x7 4x7
    """)
    libraries = {"cuda": "cublas,cublaslt", "rocm": "rocblas"}[vendor]
    report = temper.json("verify", "s", "--target", vendor, "--impl", libraries, "--samples", "1")
    assert (report["passed"], report["failed"]) == ({"cuda": 21, "rocm": 5}[vendor], 0)


def test_peers_has_a_row_for_every_implementation(temper, vendor):
    dense = "dense 3x16:f16 24x16:f16 name=d"
    text = temper(
        "bench", dense, "--target", vendor, "--peers", "--min-time", "1ms", "--out", "out.json"
    ).stdout
    applying = [
        c["impl"] for c in temper.json("explain", dense, "--target", vendor)["candidates"] if c["applies"]
    ]
    raced = [line.split()[1] for line in text.splitlines()[1:]]
    assert (raced[0], sorted(raced)) == (applying[0], sorted([*applying, "copy"]))
    rows = json.loads(Path("out.json").read_text())["benchmarks"]
    tiled = [
        row for row in rows if row["run_name"].startswith("d/gpu.tiled/") and row["run_type"] == "iteration"
    ]
    assert len(tiled) == 5
    measured = [tiled[0][name] for name in ("real_time", "over_library", "over_copy")]
    assert measured == pytest.approx([30, 20 / 30, 15 / 30], rel=1e-3)


@only_cuda
def test_cold_entries_are_kept_apart(temper, vendor):
    temper("tune", "relu 100", *few_knobs(vendor))
    assert not events("evict")
    assert temper.json("explain", "relu 100", "--target", vendor, "--cache", "cold")["source"] == "plevel"
    temper("tune", "relu 100", *few_knobs(vendor), "--cache", "cold")
    assert events("evict")
    assert [entry["cache"] for entry in temper.entries()] == ["cold", "warm"]


def test_run_and_its_errors(temper, vendor, monkeypatch):
    np.save("x.npy", np.arange(-3, 3, dtype=np.float32))
    run = ["run", "relu 6", "--input", "x.npy", "--output", "y.npy", "--target"]
    temper(*run, vendor)
    assert np.load("y.npy").tolist() == [0, 0, 0, 0, 1, 2]
    other = {"cuda": "cuda -arch=sm_80", "rocm": "rocm -arch=gfx1030"}[vendor]
    assert "but this GPU, Double" in temper(*run, other, status=2).stderr
    for variable, value, status, message in [
        ("ABORT", "temper_kernel", 1, "in the compiler, signal 6"),
        ("MEMORY", "16", 1, "memory"),
        ("DEVICES", "0", 2, "the driver finds no device"),
    ]:
        shutil.rmtree("cache", ignore_errors=True)
        monkeypatch.setenv(f"DOUBLE_{variable}", value)
        assert message in temper(*run, vendor, status=status).stderr
        monkeypatch.delenv(f"DOUBLE_{variable}")


@only_cuda
def test_the_bundle_runs_gpu_check_from_anywhere(temper, vendor, monkeypatch):
    subprocess.run([ROOT / "scripts/bundle", "b.tar.gz"], check=True)
    assert Path("b.tar.gz").stat().st_size < 40e6
    with tarfile.open("b.tar.gz") as archive:
        archive.extractall("a node")
    bundle = Path("a node/temper").resolve()
    libraries = subprocess.check_output(["ldd", bundle / "bin/temper"], text=True).splitlines()
    outside = {
        line.split()[0].partition(".")[0] for line in libraries if "=>" in line and str(bundle) not in line
    }
    assert outside <= {"libc", "libm", "libstdc++", "libgcc_s"}

    # A stand-in, which reports a race when it is told to.
    Path("compute-sanitizer").write_text('#!/bin/sh\nshift 4\necho "========= $REPORT"\nexec "$@"\n')
    Path("compute-sanitizer").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    Path("s").write_text("dense 20x16 24x16 name=one.dense\nrelu 50 name=two")
    check = [bundle / "scripts/gpu-check", "--suite", "s", "--target", vendor, "--seconds", "50"]
    subprocess.run(check, check=True)
    summary = Path("results/double-h100/summary.txt").read_text()
    assert "racecheck: 4 passed, 0 failed, 0 reports" in summary
    assert ["two", "1", "-", "-", "0.50", "(0.50)"] in [line.split() for line in summary.splitlines()]
    assert "cublaslt" in Path("results/double-h100/suite.txt").read_text()
    temper("table", "show", "results/double-h100/table.json")

    monkeypatch.setenv("REPORT", "Error: Race reported")
    assert subprocess.run(check, check=False).returncode == 1
    assert "FAILED in" in Path("results/double-h100/summary.txt").read_text()
