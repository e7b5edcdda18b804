"""What a release wrote opens whole. The files in tests/formats/ must never be changed, only added to."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from conftest import ROOT

TABLES = ("trials", "finals", "bench_runs", "bench_results")


@pytest.fixture(autouse=True, params=sorted(path.name for path in (ROOT / "tests/formats").iterdir()))
def kept(request, temper):
    folder = ROOT / "tests/formats" / request.param
    shutil.copy(folder / "table.json", "temper-table.json")
    shutil.copy(folder / "store.db", "temper.db")
    return folder


def rows(path):
    """Without their own numbers, or nulls, which is what a column that was added since has in them."""
    with closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as store:
        store.row_factory = sqlite3.Row
        tables = [store.execute(f"SELECT * FROM {name} ORDER BY id").fetchall() for name in TABLES]
    return [
        [{key: cell for key, cell in dict(row).items() if key != "id" and cell is not None} for row in table]
        for table in tables
    ]


def test_every_entry_is_read_and_serves(temper, kept):
    entries = temper.entries()
    assert json.loads(temper("table", "merge", "temper-table.json").stdout)["entries"] == entries
    for entry in entries:
        arch = entry["device"]["arch"]
        target = {"x86": f"x86 -isa={arch}", "cuda": f"cuda -arch={arch}"}[entry["device"]["kind"]]
        flags = ("--target", target, "--threads", str(entry["threads"]), "--cache", entry["cache"])
        found = temper.json("explain", entry["workload"], *flags, "--no-extern")
        winner = entry.get("own", entry)
        assert (found["source"], found["chosen"]["impl"]) == ("table", winner["impl"])
        assert found["chosen"]["knobs"].items() >= winner["knobs"].items()


def test_every_row_of_the_store_is_read(temper, kept):
    temper("table", "merge", "temper.db", "--store", "copy.db")
    assert rows("copy.db") == rows(kept / "store.db")
    assert all(rows("copy.db"))
    temper("report")
    page = Path("report.html").read_text()
    assert all(text in page for text in ("first-release", "softmax 64x128"))


def test_the_suite_means_the_same_and_tuning_it_keeps_what_was_there(temper, kept):
    entries = temper.entries()
    report = temper.json("tune", kept / "workloads.suite", "--target", "generic", "--budget", "1s")
    tuned = {(entry["workload"], entry["cache"]) for entry in entries if entry["device"]["kind"] == "x86"}
    assert {(row["workload"], row["cache"]) for row in report["workloads"]} == tuned
    assert all(entry in temper.entries() for entry in entries)
    for before, after in zip(rows(kept / "store.db"), rows("temper.db"), strict=True):
        assert after[: len(before)] == before
