"""No planted implementation ends the run or reaches the table, and no fault of the machine loses anything."""

import json
import signal
import subprocess

import pytest
from conftest import ROOT, require, run

DENSE = "dense 7x4096 17x4096"
FAULTS = {
    "planted.crash": "crashed",
    "planted.exit": "crashed",
    "planted.throw": "crashed",
    "planted.hang": "timed_out",
    "planted.write_past": "crashed",
    "planted.write_before": "wrong",
    "planted.write_far": "crashed",
    "planted.write_workspace": "wrong",
    "planted.write_input": "crashed",
    "planted.read_past": "crashed",
    "planted.nothing": "wrong",
    "planted.zeros": "wrong",
    "planted.drop_term": "wrong",
    "planted.drop_column": "wrong",
    "planted.imprecise": "wrong",
    "planted.accumulate": "wrong",
    "planted.first_call_only": "wrong",
}


@pytest.mark.parametrize("plevel", ["0", "99"])
def test_faults_are_stored_and_the_search_goes_on(planted, monkeypatch, plevel):
    monkeypatch.setenv("PLANTED_PLEVEL", plevel)
    sound = ["planted.slow", "planted.chatty"]
    report = planted.json("tune", DENSE, "--impl", ",".join([*FAULTS, *sound]), "--budget", "10m")

    statuses = set(planted.trials("impl, status"))
    assert statuses == set(FAULTS.items()) | {(name, "ok") for name in sound}
    assert [entry.get("narrowed", entry)["impl"] for entry in planted.entries()] == ["planted.chatty"]
    assert report["failed_trials"] == 2 * len(FAULTS)


def test_a_real_kernel_replaces_a_faulty_plevel_choice(planted, monkeypatch):
    monkeypatch.setenv("PLANTED_PLEVEL", "99")
    result = planted("tune", DENSE, "--impl", "planted.zeros,generic", "--budget", "3s")
    assert "the plevel choice, planted.zeros, is unsafe with no table: wrong" in result.stdout
    assert planted.json("explain", DENSE)["chosen"]["impl"] == "generic"


def test_only_the_knobs_that_are_right_can_win(planted):
    planted("tune", DENSE, "--impl", "planted.wrong_off_default")
    assert planted.entries()[0]["narrowed"]["knobs"] == {"variety": 0}
    assert planted.trials("status") == [("ok",), ("wrong",)]


def test_tune_points_out_where_measurement_disagrees_with_plevel(planted):
    result = planted("tune", DENSE, "--impl", "planted.slow,planted.chatty")
    assert "measurement disagrees with plevel: planted.chatty is" in result.stdout
    assert "hello" not in result.stdout


def test_a_workload_with_no_right_candidate_fails_the_run(planted):
    result = planted("tune", DENSE, "--impl", "planted.zeros", status=1)
    assert "none of its 2 candidates passed" in result.stdout
    assert planted.entries() == []


def test_an_entry_that_has_become_wrong_leaves_the_table(planted):
    planted("tune", DENSE, "--impl", "planted.slow")
    table = planted.folder / "temper-table.json"
    table.write_text(table.read_text().replace("planted.slow", "planted.zeros"))
    planted("tune", DENSE, "--impl", "planted.zeros", status=1)
    assert "planted.zeros" not in table.read_text()

    document = json.loads(table.read_text())
    document["entries"][0] |= {"impl": "planted.zeros", "knobs": {"variety": 0}}
    table.write_text(json.dumps(document))
    planted("tune", DENSE, "--impl", "planted.zeros", status=1)
    assert planted.entries() == []


def test_verify_reports_each_fault_with_the_flags_that_repeat_it(planted):
    result = planted("verify", DENSE, "--impl", "planted.wrong_off_default,planted.crash,generic", status=1)
    assert "--impl planted.wrong_off_default --knobs variety=1: wrong" in result.stdout
    assert "10 passed, 3 failed" in result.stdout
    planted("verify", DENSE, "--impl", "planted.wrong_off_default", "--knobs", "variety=0")
    planted("verify", DENSE, "--impl", "planted.wrong_off_default", "--knobs", "variety=1", status=1)


@pytest.mark.parametrize("fault", ["planted.zeros", "planted.crash"])
def test_bench_never_times_a_wrong_result(planted, fault):
    rows = planted.json("bench", DENSE, "--impl", fault, status=1)["benchmarks"]
    assert rows
    assert all(row["error_occurred"] for row in rows)


def test_a_trial_that_the_budget_cuts_short_is_not_blamed(planted):
    report = planted.json("tune", "dense 256x512 512x512", "--impl", "planted.hang", "--budget", "500ms")
    assert report["workloads"][0]["status"] == "untuned"
    assert planted.trials() == []


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_hung_worker_does_not_outlive_its_parent(planted, stop):
    process = planted.start("tune", "dense 2048x2048 2048x2048", "--impl", "planted.hang", "--budget", "1h")
    planted.wait_until(lambda: planted.workers(process.pid))
    process.send_signal(stop)
    process.wait()
    planted.wait_until(lambda: not planted.workers(process.pid))


def test_kills_full_disks_and_runs_at_once_lose_nothing():
    apart = subprocess.run(["unshare", "--map-root-user", "--mount", "true"], check=False)
    require(apart.returncode == 0, "a namespace to mount in")
    assert "| `kill -9` at a random moment | 4 | 0 |" in run(ROOT / "scripts/faults.py", "--quick")
