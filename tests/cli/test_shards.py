"""`--shard`, and merging by hand."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from conftest import stored_trials

QUICK = ("--repetitions", "1", "--min-time", "1ms", "--threads", "1")


def labels(temper, *arguments):
    return [row["label"] for row in temper.json("bench", *arguments, *QUICK)["context"]["temper_workloads"]]


def test_shards_share_by_cost_whatever_the_machine(temper):
    Path("my.suite").write_text("relu {1..6}\ndense 256x1024 1024x1024 name=large\nrelu 3 name=again\n")
    small = [f"relu {n}" for n in range(1, 7)]
    assert labels(temper, "my.suite", "--shard", "1/2") == ["large"]
    assert labels(temper, "my.suite", "--shard", "2/2", "--target", "generic") == [*small, "again"]
    assert labels(temper, "my.suite", "--shard", "9/9") == []


def test_tables_and_stores_of_shards_merge_into_the_whole(temper):
    for i in (1, 2, 3):
        own = ("--table", f"{i}.json", "--store", f"{i}.db")
        temper("tune", "relu {100,200}", "--shard", f"{i}/3", "--threads", "1", *own)
    temper("bench", "relu 100", "--store", "1.db", *QUICK)
    assert json.loads(Path("3.json").read_text())["entries"] == []
    files = ["1.json", "2.json", "3.json", "1.db", "2.db", "3.db"]
    assert "1.db is a store, so give the --store" in temper("table", "merge", *files, status=2).stderr
    for _ in range(2):
        temper("table", "merge", *files, "--out", "temper-table.json", "--store", "temper.db")
        assert temper.trials() == stored_trials("1.db") + stored_trials("2.db")
    with closing(sqlite3.connect("temper.db")) as store:
        assert store.execute("SELECT label FROM bench_results").fetchall() == [("relu 100",)]
    assert [entry["workload"] for entry in temper.entries()] == ["relu 100", "relu 200"]
    merged = len(temper.trials())
    assert temper.json("tune", "relu {100,200}", "--threads", "1")["resumed_trials"] == merged


def test_a_shard_that_the_flags_leave_nothing_is_no_error(temper):
    sources = ("relu 100", "dense 64x64 64x64", "--impl", "x86.simd,generic", "--knobs", "mr=1,nr=4")
    counts = [len(labels(temper, *sources, "--shard", f"{i}/2")) for i in (1, 2)]
    assert counts == [1, 0]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--shard", "0/4"], "I is 0, but counts from 1 to 4"),
        (["--shard", "5/4"], "I is 5"),
        (["--shard", "2"], "is not I/N"),
        (["--shard", "1/1001"], "from 1 to 1000"),
        (["--jobs", "2"], "--jobs goes with --slurm"),
        (["--shard-dir", "x"], "--shard-dir goes with"),
        (["--devices", "all"], "needs --target cuda"),
        (["--slurm", "", "--devices", "all"], "give each job one GPU"),
        (["--slurm", "-p x --array=1-9"], "can't have --array"),
        (["--slurm", "--err=x"], "can't have --error"),
        (["--slurm", "--comment=it's"], "a quote that is never closed"),
        (["--slurm", "", "--target", "cuda", "--threads", "1,2"], "a GPU's entries have none"),
        (["--slurm", ""], "--slurm needs squeue"),
        (["--shard", "1/2", "--record", "x.csv"], "--record writes the trials of one"),
    ],
)
def test_bad_flags_name_the_cause(temper, monkeypatch, flags, cause):
    monkeypatch.setenv("PATH", "/nowhere")
    assert cause in temper("tune", "relu 100", *flags, status=2).stderr
    assert list(Path().iterdir()) == []
