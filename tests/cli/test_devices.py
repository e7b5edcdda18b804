"""`--devices`, and runs that share a GPU, against the doubles of the drivers."""

import json
from pathlib import Path

import pytest
from conftest import events, only_cuda, stored_trials

SUITE = "relu {3000,3004}"


def one_point(vendor):
    return [
        "--target",
        vendor,
        "--knobs",
        "width=4,items=1,block=128" + (",overlap=1" if vendor == "cuda" else ""),
    ]


@pytest.fixture(autouse=True)
def three_gpus(monkeypatch):
    monkeypatch.setenv("DOUBLE_DEVICES", "3")


def used():
    return [number for number in range(3) if events(f"device{number}")]


def test_each_gpu_that_is_shown_gets_a_shard(temper, vendor, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES" if vendor == "cuda" else "HIP_VISIBLE_DEVICES", "2,1")
    command = ("tune", SUITE, *one_point(vendor), "--devices")
    result = temper(*command, "all")
    assert used() == [1, 2]
    assert "take turns" not in result.stderr
    assert [entry["workload"] for entry in temper.entries()] == ["relu 3000", "relu 3004"]

    entries = temper.entries()
    report = temper.json(*command, "1,0")
    assert (report["trials"], report["resumed_trials"]) == (0, len(temper.trials()))
    assert temper.entries() == entries
    assert "the driver shows 2 GPUs" in temper(*command, "2", status=2).stderr


@only_cuda
def test_each_model_of_gpu_gets_every_workload(temper, vendor, monkeypatch):
    monkeypatch.setenv("DOUBLE_OTHER", "1")
    flags = (SUITE, *one_point(vendor), "--devices")
    assert "Double H200, cuda sm_90, warm cache" in temper("tune", *flags, "all").stdout
    assert [(entry["device"]["model"], entry["workload"]) for entry in temper.entries()] == [
        (f"Double {model}", f"relu {size}") for model in ("H100", "H200") for size in (3000, 3004)
    ]
    assert "several models" in temper("bench", *flags, "all", status=2).stderr
    timing = ("--repetitions", "1", "--min-time", "1ms")
    rows = temper.json("bench", *flags, "0,2", *timing)["benchmarks"]
    assert [row["real_time"] for row in rows] == pytest.approx([30, 30], rel=1e-2)
    assert temper("bench", *flags, "0,2", *timing, "--peers").stdout.count("x copy") == 2


@only_cuda
def test_a_gpu_is_timed_by_one_run_at_a_time_and_shards_end_with_their_launcher(temper, vendor, monkeypatch):
    temper("tune", SUITE, *one_point(vendor), "--store", "compiles.db", "--table", "compiles.json")
    Path("log").unlink()
    hangs = {"DOUBLE_HANG": "threads = 128;", "XDG_CACHE_HOME": str(temper.folder / "other cache")}
    with monkeypatch.context() as patch:
        for name, value in hangs.items():
            patch.setenv(name, value)
        launcher = temper.start("tune", SUITE, *one_point(vendor), "--devices", "1", "--budget", "1h")
    temper.wait_until(lambda: Path("log").exists() and events("compile"))

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    waiting = temper("tune", "relu 3000", *one_point(vendor), "--budget", "1s", "--json", status=1)
    assert "is timing on the same GPU" in waiting.stderr
    assert json.loads(waiting.stdout)["trials"] == 0
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert "take turns" not in temper("tune", "relu 3000", *one_point(vendor), "--store", "free.db").stderr
    assert stored_trials("free.db")

    launcher.kill()
    temper.wait_until(lambda: not temper.workers(launcher.pid))
