import json
import os
import pty
import resource
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest
from conftest import stored_trials

DENSE = "dense 64x256 128x256"


def test_a_new_process_picks_the_table_up(temper):
    assert temper.json("explain", DENSE)["source"] == "plevel"
    result = temper("tune", DENSE, "--budget", "2s")
    assert {"implementation", "default", "tuned", "speed-up", "GFLOP/s"} <= set(result.stdout.split())
    assert "\r" not in result.stderr
    [entry] = temper.entries()
    chosen = {"impl": entry["impl"], "knobs": entry["knobs"]}

    explained = temper.json("explain", "DENSE 64X256:float32 128x256 weights=const")
    assert (explained["workload"], explained["source"], explained["chosen"]) == (DENSE, "table", chosen)
    assert all(set(row) == {"impl", "plevel", "applies", "reason"} for row in explained["candidates"])

    np.save("x.npy", np.ones((64, 256), "f4"))
    np.save("w.npy", np.ones((128, 256), "f4"))
    ran = temper.json("run", DENSE, "--input", "x.npy", "w.npy", "--output", "y.npy")
    assert (ran["source"], ran["chosen"]) == ("table", chosen)
    assert (np.load("y.npy") == 256).all()

    assert temper.json("bench", DENSE, "--min-time", "1ms")["benchmarks"][0]["label"].endswith("(table)")
    assert entry["impl"] in temper("table", "show").stdout
    assert temper.json("table", "show", "temper-table.json")["entries"] == [entry]
    assert sorted(path.name for path in Path().glob("temper*")) == ["temper-table.json", "temper.db"]


def test_more_workloads_and_other_devices_keep_the_other_entries(temper):
    temper("tune", "relu 100", "--threads", "1")
    [first] = temper.entries()
    temper("tune", "relu 200", "--threads", "1")
    temper("tune", "relu 100", "--threads", "1", "--target", "generic", "--store", "other.db")
    assert first in temper.entries()
    assert {(entry["workload"], entry["device"]["kind"]) for entry in temper.entries()} == {
        ("relu 100", first["device"]["kind"]),
        ("relu 200", first["device"]["kind"]),
        ("relu 100", "generic"),
    }


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_the_same_command_resumes_without_repeating_work(temper, stop):
    command = ("tune", DENSE, "softmax 64x64", "--budget", "1h", "--json")
    for _ in range(2):
        before = temper.trials()
        process = temper.start(*command)
        temper.wait_until(lambda known=before: len(temper.trials()) > len(known) + 30)
        os.killpg(process.pid, stop)
        output, _ = process.communicate()
        temper.wait_until(lambda session=process.pid: not temper.workers(session))
        assert temper.trials()[: len(before)] == before
        if stop == signal.SIGINT:
            assert process.returncode == 130
            undisturbed = temper.trials("under_load")[: len(before)].count((0,))
            assert undisturbed <= json.loads(output)["resumed_trials"] <= len(before)
            assert len(temper.entries()) == 2
    assert temper.repeated_trials() == []
    assert set(temper.trials("status")) == {("ok",)}


def test_a_finished_search_is_not_repeated_unless_fresh(temper):
    command = ("tune", "relu 100", "--threads", "1", "--search", "exhaustive")
    trials = temper.json(*command)["trials"]
    assert temper.json(*command)["trials"] == 0
    assert temper.json(*command, "--fresh")["trials"] == trials > 0


def test_two_runs_at_once_share_a_store_and_a_table(temper):
    processes = [temper.start("tune", f"relu {size}", "--threads", "1") for size in (100, 200)]
    assert [process.wait() for process in processes] == [0, 0]
    assert [entry["workload"] for entry in temper.entries()] == ["relu 100", "relu 200"]


def test_many_unreached_workloads_are_counted(temper):
    result = temper("tune", "dense {1..3000}x512 512x512", "--budget", "1s")
    assert f"{3000 - len(temper.entries())} workloads untuned" in result.stdout
    assert not [line for line in result.stdout.splitlines() if line.endswith("untuned")]


@pytest.mark.parametrize("command", ["tune", "verify", "bench"])
def test_a_workload_too_large_for_memory_fails_alone(temper, command):
    Path("my.suite").write_text("dense 1000000x1000000 1000000x1000000 name=huge\nrelu 100 name=small\n")
    result = temper(command, "my.suite", "--threads", "1", status=1)
    assert "huge: does not fit in memory" in result.stdout + result.stderr
    [row] = [line for line in result.stdout.splitlines() if line.startswith("small")][:1]
    assert ("ok" if command == "verify" else "GB/s") in row


def test_a_terminal_gets_a_bar(temper):
    ours, theirs = pty.openpty()
    process = temper.start("tune", DENSE, "--budget", "1s", stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # Reading ends this way once the other side has closed.
        while chunk := os.read(ours, 4096):
            shown += chunk
    assert process.wait() == 0
    assert b"\r[---" in shown


def test_damaged_and_newer_files_are_reported_and_left_alone(temper):
    temper("tune", "relu 100", "--threads", "1")
    with closing(sqlite3.connect("temper.db")) as store:
        store.execute("PRAGMA user_version = 99")
    Path("cut.json").write_text(Path("temper-table.json").read_text()[:100])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "temper.db: the store has format version 99" in temper("tune", "relu 200", status=2).stderr
    for command in ("tune", "explain", "bench"):
        assert (
            "cut.json: the table is damaged"
            in temper(command, "relu 1", "--table", "cut.json", status=2).stderr
        )
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_narrowed_run_does_not_replace_a_faster_entry(temper):
    temper("tune", DENSE, "--budget", "1s")
    entries = temper.entries()
    result = temper("tune", DENSE, "--impl", "generic", "--knobs", "mr=1,nr=4,threads=1", "--budget", "1s")
    assert "was not shown to be faster" in result.stderr
    assert temper.entries() == entries


def test_a_suspended_run_holds_up_no_other(temper):
    first = temper.start(
        "tune", DENSE, "--budget", "1h", "--search", "random", "--store", "a.db", "--table", "a.json"
    )
    temper.wait_until(lambda: stored_trials("a.db"))
    first.send_signal(signal.SIGSTOP)
    assert temper.json("tune", "relu 100", "--threads", "1")["workloads"][0]["finished"]
    temper("bench", "relu 100", "--min-time", "1ms")
    before = len(stored_trials("a.db"))
    first.send_signal(signal.SIGCONT)
    temper.wait_until(lambda: len(stored_trials("a.db")) > before + 2)


def test_a_suspended_holder_of_the_stores_lock_is_named(temper):
    code = """import fcntl, signal
fcntl.flock(lock := open("temper.db.lock", "w"), fcntl.LOCK_EX)
signal.raise_signal(signal.SIGSTOP)"""
    with subprocess.Popen([sys.executable, "-c", code]) as holder:
        try:
            os.waitpid(holder.pid, os.WUNTRACED)
            assert (
                f"process {holder.pid} holds it, and is suspended"
                in temper("tune", "relu 9", status=1).stderr
            )
        finally:
            holder.kill()


def test_a_budget_too_short_for_any_trial_is_no_failure(temper):
    assert temper.json("tune", DENSE, "--budget", "1ms")["workloads"][0]["status"] == "untuned"


def test_a_long_suite_is_tuned_in_part_and_all_of_it_is_reported(temper):
    report = temper.json(
        "tune", "relu {1..20000}", "gelu 9 count=1000000", "--threads", "1", "--budget", "2s"
    )
    rows = {row["workload"]: row for row in report["workloads"]}
    assert len(rows) == len(report["workloads"]) == 20001
    assert rows["gelu 9"]["trials"] > 0
    assert 0 < report["unreached"] <= sum(row["status"] == "untuned" for row in rows.values())


def test_running_out_of_memory_is_not_held_against_a_kernel(temper):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (1500 << 20, 1500 << 20))

    # Each tensor takes 32 MB of address space for its fences. The small one's finals fit the limit.
    many = "concat" + " 4x64" * 60 + " axis=0"
    command = ("tune", many, "relu 100", "--threads", "1", "--budget", "30s")
    output, _ = temper.start(*command, "--json", preexec_fn=limit).communicate()
    assert set(temper.trials("status")) <= {("ok",)}
    large, small = json.loads(output)["workloads"]
    assert "out of memory" in large["error"]
    assert "error" not in small
