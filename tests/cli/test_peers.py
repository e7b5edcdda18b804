"""bench --peers, cold caches and lists of thread counts, on a CPU."""

import csv
import ctypes.util
import json
import os
import platform
import re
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


PEERS = {
    "dense 35x13 24x13 24": "onednn:conv onednn:matmul onednn:inner_product cblas:sgemm eigen",
    "dense 35x13 24x13 24 then relu": "onednn:conv temper:apart",
    "dense 35x13 24x13 then add 35x24 then mul 24": "onednn:conv onednn:matmul",
    "dense 1x64 24x64": "cblas:sgemv",
    "dense 1x64 24x64:i8 24": "temper:f32",
    "batch_matmul 3x9x16 3x16x5 transpose_b=false": "onednn:matmul cblas:sgemm",
    "softmax 9x35": "onednn:softmax eigen:plain",
    "max_pool 1x19x9x9 kernel_shape=3,3 strides=2,2 pads=1,1,1,1": "onednn:pooling",
    "average_pool 1x9x9x19 kernel_shape=3,3 pads=1,1,1,1 layout=NHWC": "onednn:pooling",
    "global_average_pool 1x19x7x7": "cblas:sgemv eigen:plain",
    "reduce_max 9x35 axes=1": "onednn:reduction eigen:plain",
    "add 9x35 35": "onednn:binary eigen",
    "gelu 300": "onednn:eltwise eigen:plain",
    "lrn 1x19x5x5 size=5": "onednn:lrn",
    "layer_normalization 9x35 35 35": "onednn:layer_normalization",
    "binary_dense 3x5:u32 7x5:u32": "scalar:popcnt",
}
CONVOLUTIONS = [
    "conv 1x6x6x16 32x16x3x3 32 pads=1,1,1,1 layout=NHWC then add 1x6x6x32 then relu",
    "conv 2x3x9x8 20x3x3x2 20 strides=2,1 pads=1,0,0,1 out_layout=NHWC then clip min=0 max=6",
    "conv 1x8x11 12x4x3 group=2 dilations=2 weights=dynamic then mul 12x1 then leaky_relu",
    "conv 1x2x3x4x5x8 16x1x2x3x3 16 group=16 layout=NCHWc then hard_swish",
    "conv_transpose 1x8x4x4 8x3x3x3 6 group=2 strides=2,2 pads=1,1,1,1 output_padding=1,1",
]


@pytest.fixture
def _libraries():
    require(platform.machine() == "x86_64", "an x86 processor")
    require(ctypes.util.find_library("dnnl") and ctypes.util.find_library("openblas"), "oneDNN and OpenBLAS")


@pytest.fixture
def _both_onednns(_libraries, monkeypatch):
    require(os.environ.get("ONEDNN_3"), "ONEDNN_3, a folder with oneDNN 3 in its lib/")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{os.environ['ONEDNN_3']}/lib")


@pytest.mark.usefixtures("_libraries")
@pytest.mark.parametrize(("workload", "peers"), PEERS.items())
def test_each_peer_passes_its_check(temper, workload, peers):
    rows = raced(temper, f"{workload} name=w", "--no-extern")["w"]
    assert set(peers.split()) <= set(rows)


@pytest.mark.usefixtures("_both_onednns")
def test_two_versions_of_onednn_race_together_and_pass_their_checks(temper):
    wanted = {workload: peers for workload, peers in PEERS.items() if "onednn:" in peers}
    wanted |= dict.fromkeys(CONVOLUTIONS, "onednn:conv onednn:conv+reorders")
    races = raced(temper, *(f"{each} name=w{i}" for i, each in enumerate(wanted)), "--threads", "1")
    for peers, rows in zip(wanted.values(), races.values(), strict=True):
        for name in (peer for peer in peers.split() if peer.startswith("onednn:")):
            assert "version=3." in rows[name]["label"]
            [older] = [
                row for other, row in rows.items() if re.sub(r"-2\.[\d.]+", "", other) == name != other
            ]
            assert "version=2." in older["label"]


@pytest.mark.usefixtures("_both_onednns")
@pytest.mark.parametrize("version", [2, 3])
def test_the_onednn_that_is_named_is_the_extern_and_the_only_peer(temper, monkeypatch, version):
    monkeypatch.setenv("TEMPER_ONEDNN", f"libdnnl.so.{version}")
    temper("verify", *CONVOLUTIONS[:4], "--impl", "onednn.primitive", "--threads", "1")
    rows = raced(temper, f"{CONVOLUTIONS[0]} name=w", "--threads", "1")["w"]
    assert [name for name in rows if name.startswith("onednn")] == ["onednn:conv", "onednn:conv+reorders"]
    assert f"version={version}." in rows["onednn:conv"]["label"]


BYTES = "scalar scalar:u8 24 scalar scalar:u8 24:i32"
BLOCK_END = (
    "then dequantize_linear scalar scalar:u8 then add_quantized 1x7x7x24:u8 scalar scalar:u8 "
    "then quantize_linear scalar scalar:u8"
)
QUANTIZED_PEERS = {
    f"quantized_dense 35x130:u8 24x130:i8 {BYTES}": "onednn:conv onednn:matmul onednn:inner_product onednn",
    "quantized_dense 9x64:i8 64x24:i8 scalar scalar:i8 scalar 24:i32 transpose_b=false": "onednn:matmul",
    "dynamic_dense 9x64 24x64:i8 scalar 24 then add 9x24": "onednn:matmul onednn ceiling:int8",
    f"quantized_conv 1x7x7x16:u8 24x16x3x3:i8 {BYTES} pads=1,1,1,1 layout=NHWC {BLOCK_END}": "onednn:conv",
    f"quantized_conv 1x3x9x9:u8 24x3x3x3:i8 {BYTES} out_layout=NHWC": "onednn:conv+reorders onednn",
    "nbits_dense 3x128 48x128:u4 48x4 48": "onednn:matmul ceiling:fma",
}


def require_flag(flag):
    if flag not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this processor has no {flag}")


@pytest.mark.usefixtures("_both_onednns")
def test_onednn_races_quantised_workloads_and_passes_its_checks(temper):
    require_flag("avx512_vnni")
    races = raced(temper, *(f"{each} name=w{i}" for i, each in enumerate(QUANTIZED_PEERS)), "--threads", "1")
    for peers, rows in zip(QUANTIZED_PEERS.values(), races.values(), strict=True):
        assert set(peers.split()) <= set(rows)


@pytest.mark.usefixtures("_both_onednns")
@pytest.mark.parametrize("version", [2, 3])
def test_the_8_bit_extern_gives_the_exact_integers(temper, monkeypatch, version):
    """The first has sums past 2^24, which oneDNN would round if it were given the zero points."""
    require_flag("avx512_vnni")
    monkeypatch.setenv("TEMPER_ONEDNN", f"libdnnl.so.{version}")
    workloads = [
        "integer_dense 3x2101:i8 17x2101:u8 scalar:i8 17:u8",
        "dynamic_dense 67x20 20x70:i8 70 70 transpose_b=false then gelu",
        f"quantized_conv 1x7x7x5:u8 24x5x3x3:i8 {BYTES} pads=1,1,1,1 layout=NHWC {BLOCK_END}",
        f"quantized_conv 2x3x19x9:u8 24x3x2x3:i8 {BYTES} strides=2,1 dilations=1,2",
    ]
    temper("verify", *workloads, "--impl", "onednn", "--samples", "1")


@pytest.mark.usefixtures("_libraries")
def test_the_8_bit_extern_is_never_the_default_and_never_saturates(temper, monkeypatch):
    dense = "integer_dense 35x64:u8 24x64:i8"
    names = [candidate["impl"] for candidate in temper.json("explain", dense)["candidates"]]
    assert names.index("x86.packed") < names.index("onednn")
    monkeypatch.setenv("DNNL_MAX_CPU_ISA", "AVX2")
    assert "needs oneDNN to use VNNI" in temper("explain", dense).stdout


@pytest.mark.usefixtures("_libraries")
def test_onednn_takes_bf16_as_an_extern_and_a_peer(temper):
    require_flag("avx512_bf16")
    workloads = [
        "dense 3x32:bf16 24x32:bf16 24:bf16 then gelu",
        "conv 1x3x3x32:bf16 8x32x2x2:bf16 8:bf16 layout=NHWC then add 1x2x2x8:bf16 then relu",
    ]
    for workload in workloads:
        temper("verify", workload, "--impl", "onednn.primitive", "--threads", "1", "--samples", "0")
    assert {"onednn:conv", "ceiling:bf16"} <= set(
        raced(temper, f"{workloads[1]} name=w", "--threads", "1")["w"]
    )


def test_a_named_onednn_that_does_not_load_is_an_error(temper, monkeypatch):
    monkeypatch.setenv("TEMPER_ONEDNN", "./libdnnl.so.9")
    error = temper("bench", "relu 100", "--peers", status=2).stderr
    assert "TEMPER_ONEDNN names ./libdnnl.so.9" in error
    assert "No such file" in error


@pytest.mark.usefixtures("_libraries")
@pytest.mark.parametrize("files", ["", ":libdnnl.so.2:"])
def test_empty_names_of_onednn_are_passed_over(temper, monkeypatch, files):
    monkeypatch.setenv("TEMPER_ONEDNN", files)
    assert "onednn:eltwise" in raced(temper, "relu 100 name=w", "--threads", "1")["w"]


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


def ratios(*files):
    command = [ROOT / "scripts/kernel_ratios.py", *files]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_the_ratios_in_the_docs_are_those_of_the_results():
    for folder in (ROOT / "results").iterdir():
        for suite in {file.name.partition("-")[0] for file in folder.glob("*.csv")}:
            assert (
                ratios(*sorted(folder.glob(f"{suite}-*.csv"))) in (ROOT / "docs/performance.md").read_text()
            )


def test_each_class_of_convolutions_gets_a_mean_and_its_worst_case(temper):
    """The times are made up: temper takes 1, or 4 for a layer of VGG."""
    peers = {
        "onednn:conv version=3.13.4": 2,
        "onednn:conv+reorders version=3.13.4": 3,
        "onednn-2.6.3:conv version=2.6.3": 1.5,
    }
    runs = []
    for name in re.findall(r"name=(\S+)", temper("list", "convolutions").stdout):
        own = {"x86.direct (plevel)": 4 if name.endswith(".vgg") else 1}
        for label, time in (own | {f"{peer} (library)": time for peer, time in peers.items()}).items():
            row = {"label": label, "real_time": time, "over_library": 1.5 / time}
            runs.append({"run_name": f"{name}/{label.split()[0]}", "run_type": "iteration", **row})
    Path("run.json").write_text(json.dumps({"benchmarks": runs}))
    Path("convolutions-1-thread.csv").write_text(ratios("run.json"))
    assert next(csv.DictReader(ratios("run.json").splitlines()))["best_peer"] == "onednn:conv 2.6.3"
    over_3, over_both = ratios("convolutions-1-thread.csv").split("\n\n")
    assert "| 3x3, stride 1 | 1.59 (at worst 0.50, vgg) |" in over_3
    assert "| NCHW, with oneDNN's reorders timed | 3.00 (" in over_3
    assert "| Depthwise | 1.50 (" in over_both


@pytest.mark.parametrize(
    ("suite", "row"),
    [
        ("int8", "| Dense, dynamic | 2.00 (at worst 2.00, bert_ffn_down) |"),
        ("int4", "| 1 row, cold: share of the memory ceiling | 0.50 ("),
        ("bf16", "| 3x3 | 2.00 ("),
    ],
)
def test_each_narrow_suite_gets_a_table(temper, suite, row):
    """The times are made up: temper takes half as long as oneDNN, and twice as long as the ceilings."""
    runs = []
    for name in re.findall(r"name=(\S+)", temper("list", suite).stdout):
        for label, time in {"x86.vnni (plevel)": 1, "onednn:conv version=3.13.4 (library)": 2}.items():
            figures = {"real_time": time, "over_library": 2 / time, "of_roofline": 0.5, "of_fma_peak": 0.5}
            runs.append(
                {"run_name": f"{name}/{label.split()[0]}", "run_type": "iteration", "label": label, **figures}
            )
    Path("run.json").write_text(json.dumps({"benchmarks": runs}))
    Path(f"{suite}-1-thread.csv").write_text(ratios("run.json"))
    assert row in ratios(f"{suite}-1-thread.csv")
