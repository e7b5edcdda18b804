"""`--slurm`, against a real Slurm."""

import json
import os
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from cluster import running_cluster
from conftest import run, stored_trials

SMALL = "relu {100,200,300,400}"
LONG = "dense {100,200}x256 256x256"


@pytest.fixture(scope="module")
def slurm():
    with pytest.MonkeyPatch.context() as monkeypatch, running_cluster(monkeypatch) as cluster:
        yield cluster


@pytest.fixture
def temper(temper, slurm, monkeypatch):
    """In a folder whose name means something to a shell and to sbatch."""
    temper.folder /= "it's 100%a $HOME"
    temper.folder.mkdir()
    monkeypatch.chdir(temper.folder)
    temper.prefix = slurm.enter
    yield temper
    slurm("scancel", "--partition=both")
    temper.wait_until(lambda: not slurm.tasks("pending,running,completing"))


def shard_trials(number):
    return [
        trial for store in Path().glob(f"temper-shards/*/{number}/store.db") for trial in stored_trials(store)
    ]


def test_shards_are_merged_and_keyed_by_where_they_ran(temper, slurm):
    temper("tune", "relu 7", "--threads", "1", "--budget", "1s")
    [earlier] = temper.entries()
    Path("my.suite").write_text(f'{SMALL} name="a; touch {{1}} b"\n')
    options = "--partition=both --comment='two words' -c 1"
    command = ("tune", "my.suite", "--slurm", options, "--jobs", "2", "--budget", "2s")
    report = temper.json(*command)
    assert [row["workload"] for row in report["workloads"]] == [f"relu {n}" for n in (100, 200, 300, 400)]
    assert sorted(path.name for path in Path().iterdir()) == ["my.suite", "temper-table.json", "temper.db"]
    assert "Comment=two words" in slurm("scontrol", "show", "job", str(slurm.tasks()[-1][0]))

    entries = [entry for entry in temper.entries() if entry != earlier]
    assert len(temper.entries()) == 5
    assert {(e["workload"], e["threads"]) for e in entries} == {
        (row["workload"], row["threads"]) for row in report["workloads"]
    }
    assert {entry["threads"] for entry in entries} == {1, len(os.sched_getaffinity(0))}
    assert len([trial for trial in temper.trials() if trial[0] != "relu 7"]) == report["trials"]


def test_a_killed_shard_alone_runs_again_and_repeats_no_trial(temper, slurm):
    def command(options):
        return (
            "tune",
            LONG,
            "--slurm",
            options,
            "--jobs",
            "2",
            "--budget",
            "6s",
            "--threads",
            "1",
            "--fresh",
        )

    launcher = temper.start(*command(""))
    kept = temper.wait_until(lambda: shard_trials(2))
    job = slurm.tasks()[-1][0]
    [folder] = Path().glob("temper-shards/*/2")
    run("pkill", "-KILL", "--full", f"as-shard .*{folder} ")
    _, errors = launcher.communicate()
    assert launcher.returncode == 1
    assert "shard 2 died on node" in errors
    assert "1 of 2 shards did not finish" in errors
    [first] = temper.entries()
    assert set(kept) <= set(temper.trials())

    report = temper.json(*command("--time=10"))
    assert [task for later, task in slurm.tasks() if later > job] == [2]
    assert report["resumed_trials"] >= len(kept)
    assert first in temper.entries()
    assert len(temper.entries()) == len(report["workloads"]) == 2
    assert temper.repeated_trials() == []
    assert not Path("temper-shards").exists()


def test_a_launcher_takes_up_the_jobs_of_one_that_was_killed_and_ctrl_c_cancels_them(
    temper, slurm, monkeypatch
):
    monkeypatch.setenv("SQUEUE_PARTITION", "elsewhere")
    command = ("tune", "dense {100,200,300}x256 256x256", "--slurm", "", "--jobs", "3", "--budget", "1h")
    command += ("--search", "random")
    first = temper.start(*command)
    temper.wait_until(lambda: shard_trials(1) and shard_trials(2))
    assert "the same command is running already" in temper(*command, status=2).stderr
    first.kill()
    first.wait()

    second = temper.start(*command)
    assert "has finished 0 and has 3 under way" in second.stderr.readline()
    assert "1 pending" in second.stderr.readline()
    os.killpg(second.pid, signal.SIGINT)
    second.communicate()
    assert second.returncode == 130
    monkeypatch.delenv("SQUEUE_PARTITION")
    assert slurm.tasks("pending,running,completing") == []
    assert len(temper.entries()) == 2


def test_bench_gives_one_file_and_a_run_for_each_kind_of_node(temper):
    timing = ("--min-time", "1ms", "--repetitions", "2", "--commit", "abc")
    result = temper("bench", SMALL, "--slurm", "", "--jobs", "2", "--out", "out.json", *timing)
    assert "total, by count" in result.stdout
    rows = [
        row for row in json.loads(Path("out.json").read_text())["benchmarks"] if "repetition_index" in row
    ]
    assert [(row["family_index"], row["run_name"]) for row in rows[::2]] == [
        (i, f"relu {i + 1}00/manual_time") for i in range(4)
    ]
    with closing(sqlite3.connect("temper.db")) as store:
        stored = store.execute(
            "SELECT threads, commit_id FROM bench_results JOIN bench_runs r ON run = r.id"
        ).fetchall()
    assert sorted(stored) == [(1, "abc")] * 2 + [(len(os.sched_getaffinity(0)), "abc")] * 2
    temper("report", "out.json")


def held(temper, slurm, *command):
    launcher = temper.start(*command, "--slurm", "--hold")
    temper.wait_until(lambda: slurm.tasks("pending"))
    return launcher


def test_what_is_deleted_or_damaged_between_runs_is_made_again(temper, slurm, monkeypatch):
    monkeypatch.setenv("SBATCH_WAIT", "1")
    command = ("tune", "relu {100,200}", "--threads", "1")
    temper(*command)
    launcher = held(temper, slurm, *command, "--jobs", "2")
    launcher.terminate()
    assert launcher.wait() == 143
    for name in ("temper-table.json", "temper.db"):
        Path(name).unlink()
    [second] = Path().glob("temper-shards/*/2")
    os.truncate(second / "store.db", 9000)

    again = (*command, "--jobs", "2", "--slurm", "")
    assert "to run shard 2 again, delete" in temper(*again, status=2).stderr
    assert [entry["workload"] for entry in temper.entries()] == ["relu 200"]
    shutil.rmtree(second)
    temper(*again)
    assert [entry["workload"] for entry in temper.entries()] == ["relu 100", "relu 200"]


def test_bench_keeps_to_the_table_that_it_began_with_and_passes_on_notes(temper, slurm):
    temper("tune", "relu 100", "--threads", "1")
    table = Path("temper-table.json")
    table.write_text(table.read_text().replace(temper.entries()[0]["toolchain"], "an older compiler"))
    launcher = held(temper, slurm, "bench", "relu 100", "--threads", "1", "--min-time", "1ms", "--json")
    table.unlink()
    slurm("scontrol", "release", str(slurm.tasks("pending")[0][0]))
    output, errors = launcher.communicate()
    assert json.loads(output)["benchmarks"][0]["label"].endswith("(table)")
    assert "note: stale entries are serving" in errors


def test_errors_of_sbatch_and_of_a_node_are_passed_on(temper):
    assert "Invalid partition" in temper("tune", SMALL, "--slurm", "-p nowhere", status=2).stderr
    assert "no job's number" in temper("tune", SMALL, "--slurm", "--version", status=2).stderr
    assert list(Path().iterdir()) == []
    errors = temper("tune", SMALL, "--slurm", "", "--target", "cuda", status=1).stderr
    assert "which says: temper: no NVIDIA GPU can be used" in errors
