"""What `bench` leaves behind: its file, as compare.py and Bencher read it, and its run in the store."""

import json
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from conftest import require

QUICK = ("--min-time", "1ms", "--repetitions", "3", "--threads", "1")
COMPARE = Path("/usr/share/benchmark/compare.py")
DENSE = "dense 8x16 16x16 name=d"


def stored(query):
    with closing(sqlite3.connect("temper.db")) as store:
        return store.execute(query).fetchall()


def compare(old, new):
    require(COMPARE.exists(), "libbenchmark-tools")
    command = ["/usr/bin/python3", COMPARE, "--dump_to_json", "diff.json", "benchmarks", old, new]
    subprocess.run(command, check=True, capture_output=True)
    return {row["name"]: row for row in json.loads(Path("diff.json").read_text())}


def test_compare_py_tests_the_repetitions_and_takes_no_failure_for_a_gain(planted):
    planted("bench", DENSE, *QUICK, "--no-extern", "--out", "good.json")
    planted("bench", DENSE, *QUICK, "--impl", "planted.slow", "--out", "slow.json")
    planted("bench", DENSE, *QUICK, "--impl", "planted.zeros", "--out", "wrong.json", status=1)
    slower = compare("good.json", "slow.json")
    assert slower["d/manual_time"]["utest"]["nr_of_repetitions"] == 3
    medians = [seconds for (seconds,) in stored("SELECT seconds FROM bench_results ORDER BY id")]
    [change] = slower["d/manual_time_median"]["measurements"]
    assert change["time"] == pytest.approx(medians[1] / medians[0] - 1)
    assert "OVERALL_GEOMEAN" in slower
    assert compare("good.json", "wrong.json") == {}


@pytest.mark.parametrize("flags", [(), ("--peers",)])
def test_a_file_has_what_benchers_cpp_google_adapter_requires(temper, flags):
    """The adapter is strict JSON, and one row that lacks a field or has too long a name fails the file."""
    lines = [f"relu 9 name={'é' * 600}{end}" for end in "ab"]
    lines += [
        "relu 8 name=DISABLED_x",
        "dense 1000000x1000000 1000000x1000000 name=huge",
        "transpose 3x4 name=t",
    ]
    Path("s").write_text("\n".join(lines))
    temper("bench", "s", *QUICK, *flags, "--out", "out.json", status=1)
    document = json.loads(Path("out.json").read_text(), parse_constant=pytest.fail)
    assert all(isinstance(cache, dict) for cache in document["context"]["caches"])
    run_names = {}
    for row in document["benchmarks"]:
        assert 0 < len(row["name"].encode()) <= 1024
        assert run_names.setdefault(row["name"], row["run_name"]) == row["run_name"]
        assert (row["time_unit"], type(row["real_time"])) == ("us", float)
        assert row["run_type"] == "iteration" or row["aggregate_name"] in ("mean", "median")
        is_huge = row["run_name"].startswith("huge/")
        assert row.get("error_occurred", False) == row["name"].endswith("_failed") == is_huge
        assert (row["real_time"] == 0) == is_huge
    assert len({name.split("/")[0] for name in run_names.values()}) == len(lines)
    assert document["context"]["temper_workloads"][2] == {
        "label": "DISABLED_x",
        "workload": "relu 8",
        "cache": "warm",
        "count": 1,
        "flops": 8,
        "bytes": 64,
    }


def test_runs_are_kept_by_commit_and_machine(temper, tmp_path, monkeypatch):
    def git(*arguments):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
        return subprocess.check_output(["git", *identity, *arguments], text=True).strip()

    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    Path("s").write_text("relu 8 count=5 cache=cold\n")
    device = temper.json("bench", "s", *QUICK)["context"]["temper_device"]
    for command in ("init -q", "add s", "commit -qm one", "tag -am tag v1"):
        git(*command.split())
    head = git("rev-parse", "HEAD")
    assert temper.json("bench", "s", *QUICK)["context"]["temper_commit"] == head
    Path("s").write_text("relu 8\n")
    temper("bench", "s", *QUICK)
    temper("bench", "s", *QUICK, "--commit", "v2")
    temper("bench", "s", *QUICK, "--store", "/dev/null")
    assert stored("SELECT commit_id, dirty FROM bench_runs") == [("", 0), (head, 0), (head, 1), ("v2", 0)]
    assert stored("SELECT DISTINCT device, threads FROM bench_runs") == [(device, 1)]
    assert stored("SELECT workload, count, cache FROM bench_results")[1:3] == [
        ("relu 8", 5, "cold"),
        ("relu 8", 1, "warm"),
    ]
    temper("tune", "relu 8", "--threads", "1", "--budget", "300ms")
    assert temper.trials()


@pytest.mark.parametrize(("store", "message"), [("notes", "damaged"), ("no/temper.db", "can't write")])
def test_a_store_that_cannot_be_written_loses_nothing_else(temper, store, message):
    Path("notes").write_text("these are my notes, and not a database")
    result = temper("bench", "relu 8", *QUICK, "--store", store, "--out", "out.json", status=2)
    assert "the run is not in the store" in result.stderr
    assert message in result.stderr
    assert "relu 8" in result.stdout
    assert json.loads(Path("out.json").read_text())["benchmarks"]
    assert Path("notes").read_text() == "these are my notes, and not a database"


@pytest.mark.parametrize(
    "flags", [("--out", "temper.db"), ("--out", "./s"), ("--store", "temper-table.json")]
)
def test_no_output_takes_the_place_of_another_file(temper, flags):
    Path("s").write_text("relu 8\n")
    assert "which this command also uses" in temper("bench", "s", *flags, status=2).stderr
    assert [path.name for path in Path().iterdir()] == ["s"]
