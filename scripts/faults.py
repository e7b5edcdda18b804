#!/usr/bin/env python3
"""Kills `tune`, starves it and runs it twice at once, and counts what goes wrong, in Markdown.

It needs the build that scripts/test makes, and `unshare`, since its full and read-only disks are mounts of
its own. The exit status is 1 if anything went wrong.
"""

import argparse
import itertools
import json
import os
import pty
import random
import re
import resource
import select
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

BIN = Path(os.environ.get("TEMPER_BUILD", Path(__file__).resolve().parents[1] / "build")) / "bin"
TEMPER, PLANTED = BIN / "temper", BIN / "temper-planted"
TABLE, STORE = Path("temper-table.json"), Path("temper.db")
DENSE = "dense 7x4096 17x4096"
BRIEF = (TEMPER, "tune", "relu 100", "--threads", "1")  # Its search ends by itself.

# A fault gives, for each of its runs, what went wrong in it.
Runs = Iterator[list[str]]


def run(*command: str | Path, before: Callable[[], None] | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, check=False, preexec_fn=before)


def unless(holds: object, complaint: str) -> list[str]:
    return [] if holds else [complaint]


def entries() -> set[str]:
    return (
        {entry["workload"] for entry in json.loads(TABLE.read_text())["entries"]} if TABLE.exists() else set()
    )


def trials() -> list[object]:
    with closing(sqlite3.connect(f"file:{STORE}?mode=ro", uri=True)) as store:
        return store.execute("SELECT * FROM trials ORDER BY id").fetchall()


def both_open() -> list[str]:
    """`report` reads all of both."""
    report = run(TEMPER, "report", "--out", "/dev/null")
    return unless(report.returncode == 0, f"they don't open: {report.stderr}")


def shared_memory() -> set[str]:
    return {*map(str, Path("/dev/shm").iterdir()), *Path("/proc/sysvipc/shm").read_text().splitlines()}


def survivors(session: int) -> list[str]:
    """The processes of a session that are still alive after five seconds."""
    for _ in range(500):
        alive = []
        for status in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                state, _, _, owner = status.read_text().rpartition(")")[2].split()[:4]
                alive += [status.parent.name] if int(owner) == session and state != "Z" else []
        if not alive:
            break
        time.sleep(0.01)
    return alive


def kill_after(seconds: float, *arguments: str) -> tuple[int, int, bool]:
    """Gives its session, the trials that its progress bar had counted, and whether it was still running."""
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [TEMPER, *arguments], stdout=theirs, stderr=theirs, start_new_session=True, env={"TERM": "xterm"}
    )
    shown = b""
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        if select.select([ours], [], [], left)[0]:
            shown += os.read(ours, 65536)
    process.kill()
    was_running = process.wait() < 0
    os.close(ours)
    os.close(theirs)
    return process.pid, max(map(int, re.findall(rb"s, (\d+) trial", shown)), default=0), was_running


def kills(count: int) -> Runs:
    """One run in ten starts with no files. The others have a table that takes a while to write."""
    chance = random.Random(0)
    run(*BRIEF)
    [line] = TABLE.read_text().splitlines()[1:-1]
    lines = [line.replace("relu 100", f"relu {size}") for size in range(1, 2000)]
    large = '{"format":"temper-table","version":1,"entries":[\n' + ",\n".join(lines) + "\n]}\n"
    memory = shared_memory()
    done = 0
    while done < count:
        is_new = done % 10 == 0
        for path in Path().iterdir() if is_new else ():
            path.unlink()
        if done % 10 == 1:
            TABLE.write_text(large)
        old_trials, old_entries = [] if is_new else trials(), entries()
        sources = (f"dense {chance.randrange(1, 99)}x256 256x256", f"softmax {chance.randrange(1, 99)}x512")
        moment = chance.uniform(0, 0.15 if is_new else 1.3)
        session, counted, was_running = kill_after(
            moment, "tune", *sources, "--budget", "1s", "--threads", "1,2"
        )
        wrong = unless(not survivors(session), "a process is left")
        wrong += unless(shared_memory() <= memory, "shared memory is left")
        wrong += unless(old_entries <= entries(), "an entry is lost")
        if is_new:
            wrong += unless(run(*BRIEF).returncode == 0, "it can't go on")
        wrong += both_open()
        now = trials()
        wrong += unless(now[: len(old_trials)] == old_trials, "a stored trial is lost")
        wrong += unless(len(now) >= len(old_trials) + counted, "a trial that it counted is lost")
        if was_running:
            done += 1
            yield wrong
    run(*BRIEF)
    if left := set(Path().iterdir()) - {TABLE, STORE}:
        yield [f"the next run leaves {left}"]


@contextmanager
def small_disk() -> Iterator[Path]:
    """The working folder, with a table and a store."""
    home, disk = Path.cwd(), Path("disk").absolute()
    disk.mkdir(exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk], check=True)
    os.chdir(disk)
    try:
        run(*BRIEF)
        yield disk
    finally:
        os.chdir(home)
        subprocess.run(["umount", disk], check=True)


def refused(result: subprocess.CompletedProcess[str], cause: str, table: bytes) -> list[str]:
    said = result.stdout + result.stderr
    wrong = unless(result.returncode in (1, 2), f"exit status {result.returncode}")
    wrong += unless(re.search(cause, said), f"the cause is not named: {said}")
    return wrong + unless(TABLE.read_bytes() == table, "the table has changed")


def full_disks(count: int) -> Runs:
    """With room for nothing, and then for more and more of the store. Last, the store is on another disk."""
    for room, store in [*((4096 * i * i, STORE) for i in range(count - 1)), (0, Path("../elsewhere.db"))]:
        with small_disk() as disk:
            table, before = TABLE.read_bytes(), trials()
            free = os.statvfs(disk)
            Path("filler").write_bytes(bytes(free.f_bavail * free.f_frsize - room))
            budget = "1m" if store == STORE else "500ms"
            result = run(TEMPER, "tune", "dense {9..30}x256 256x256", "--budget", budget, "--store", store)
            wrong = refused(result, r"(temper\.db|temper-table\.json).*(No space left|disk is full)", table)
            Path("filler").unlink()
            yield wrong + both_open() + unless(trials()[: len(before)] == before, "a trial is lost")


def read_only_folders() -> Runs:
    with small_disk() as disk:
        table = TABLE.read_bytes()
        subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
        for flags in [(), ("--store", "../elsewhere.db"), ("--table", "../elsewhere.json")]:
            yield (
                refused(run(TEMPER, "tune", "relu 200", *flags), "Read-only file system", table) + both_open()
            )


def workers_out_of_memory() -> Runs:
    """One is refused its memory. One is killed, as Linux would, whenever it runs the table's choice."""
    many = "dense 32x2048 2048x2048 2048 then add 32x2048 then mul 32x2048"
    command = (TEMPER, "tune", many, "--threads", "1", "--fresh", "--budget")
    run(*command, "2s")
    table = TABLE.read_bytes()
    result = run(
        *command, "30s", before=lambda: resource.setrlimit(resource.RLIMIT_AS, (500 << 20, 500 << 20))
    )
    yield refused(result, "out of memory", table) + unless(entries(), "there was no entry")

    command = (PLANTED, "tune", DENSE, "--impl", "planted.watched", "--fresh", "--budget")
    run(*command, "2s")
    table = TABLE.read_bytes()
    result = run("env", "PLANTED_KILLED=1", *command, "30s")
    yield refused(result, "lack of memory", table) + unless(DENSE in entries(), "there was no entry")


def overlaps_of_a_pair(cpus: tuple[set[int], set[int]], first_size: int) -> tuple[int, list[str]]:
    """How many calls of a kernel began while the other run's was in one."""
    log = Path("calls")
    log.unlink(missing_ok=True)
    before, processes = entries(), []
    for size, own in enumerate(cpus, first_size):
        command = [
            "taskset",
            "-c",
            ",".join(map(str, own)),
            "env",
            f"PLANTED_CALLS={log}",
            str(PLANTED),
            "tune",
        ]
        command += [f"dense {size}x64 {{1..3}}x64", "--impl", "planted.watched", "--threads", "1"]
        processes.append(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
    wrong = unless([process.wait() for process in processes] == [0, 0], "a run failed")
    wrong += (
        unless(before <= entries() and len(entries()) == len(before) + 6, "an entry is lost") + both_open()
    )
    calls = sorted(tuple(map(float, line.split())) for line in log.read_text().splitlines())
    return sum(later[0] < earlier[1] for earlier, later in itertools.pairwise(calls)), wrong


def pairs_on_the_same_cores(count: int) -> Runs:
    cpus = os.sched_getaffinity(0)
    for i in range(count):
        overlaps, wrong = overlaps_of_a_pair((cpus, {max(cpus)} if i % 2 else cpus), 1 + 2 * i)
        yield wrong + unless(overlaps == 0, f"{overlaps} calls overlapped")


def pair_on_separate_cores() -> Runs:
    """This also shows that overlapping calls are seen."""
    cores = {
        Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text(): cpu
        for cpu in os.sched_getaffinity(0)
    }
    for first, second in list(itertools.pairwise(cores.values()))[:1]:
        overlaps, wrong = overlaps_of_a_pair(({first}, {second}), 1)
        yield wrong + unless(overlaps > 0, "they took turns for nothing")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a few runs of each")
    parser.add_argument("--unshared", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if not given.unshared:
        apart = ["unshare", "--mount", "--ipc", *(["--map-root-user"] if os.getuid() != 0 else [])]
        os.execvp(apart[0], [*apart, sys.executable, *sys.argv, "--unshared"])
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/dev/shm"], check=True)

    faults = {
        "`kill -9` at a random moment": kills(4 if given.quick else 200),
        "A full disk": full_disks(3 if given.quick else 12),
        "A read-only folder": read_only_folders(),
        "A worker out of memory": workers_out_of_memory(),
        "Two runs on the same cores": pairs_on_the_same_cores(2 if given.quick else 20),
        "Two runs on separate cores": pair_on_separate_cores(),
    }
    print("| Fault | Runs | Went wrong |\n|---|---|---|")
    status = 0
    for name, runs in faults.items():
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            outcomes = list(runs)
        print(f"| {name} | {len(outcomes)} | {sum(map(bool, outcomes))} |", flush=True)
        for complaint in itertools.chain(*outcomes):
            print(f"{name}: {complaint}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
