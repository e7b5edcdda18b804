#!/usr/bin/env python3
"""Counts the false alarms and misses of `temper check`, in Markdown. Run nothing else meanwhile.

Runs take turns between two suites of 20: a Google Benchmark program, and temper's own `gate`. Each side is a
file of its own. In a slowed run, the next benchmark of a shuffled round does 5% more work on the new side.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import random
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

BIN = Path(__file__).resolve().parents[1] / "build/bin"
PROGRAMS = {"Google Benchmark": "gate-typical", "temper": "temper-slowed"}


@dataclass(frozen=True)
class Setting:
    threads: int
    is_slowed: bool
    has_neighbour: bool


@dataclass(frozen=True)
class Run:
    result: str  # Of the slowed benchmark, or with none of the suite.
    misjudged: bool  # It called a benchmark that was not changed slower, faster or failed.
    has_inconclusive: bool
    seconds: float


def be_a_neighbour(seed: int) -> None:
    """Copies 64 MB over and over for 10 to 400 ms, rests as long on average, and starts again."""
    chance = random.Random(seed)
    source, copy = bytearray(os.urandom(1 << 20) * 64), bytearray(64 << 20)
    while True:
        end = time.monotonic() + chance.uniform(0.01, 0.4)
        while time.monotonic() < end:
            copy[:] = source
        time.sleep(chance.uniform(0.01, 0.4))


def output_of(*command: str | Path) -> list[str]:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()


def victims_in(suite: str) -> list[tuple[str, str]]:
    """Each benchmark's name, and what SLOWED calls it."""
    if suite != "temper":
        return [(name, name) for name in output_of(BIN / PROGRAMS[suite], "--benchmark_list_tests")]
    lines = [line.partition("name=") for line in output_of(BIN / "temper", "list", "gate")]
    return [(name, workload.strip()) for workload, _, name in lines if name]


def write_side(path: Path, suite: str, variables: dict[str, str]) -> None:
    shutil.copy(BIN / PROGRAMS[suite], path.with_suffix(".bin"))
    words = ["env", *(f"{name}={value}" for name, value in variables.items()), f"{path}.bin"]
    path.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    path.chmod(0o755)


def check(suite: str, setting: Setting, victim: tuple[str, str], seed: int) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        variables = {"THREADS": str(setting.threads)}
        write_side(Path(folder, "old"), suite, variables)
        write_side(
            Path(folder, "new"), suite, variables | ({"SLOWED": victim[1]} if setting.is_slowed else {})
        )
        neighbour = multiprocessing.Process(target=be_a_neighbour, args=(seed,), daemon=True)
        if setting.has_neighbour:
            neighbour.start()
        command = [str(BIN / "temper"), "check", "--base=old", "--new=new", "--json"]
        command += [f"--threads={setting.threads}", f"--seed={seed}"]
        start = time.monotonic()
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        seconds = time.monotonic() - start
        if setting.has_neighbour:
            neighbour.kill()
            neighbour.join()
    if not run.stdout:
        print(run.stderr, file=sys.stderr)
        return Run("error", True, False, seconds)
    findings = json.loads(run.stdout)
    odd = {row["name"]: row for row in findings["benchmarks"] if row["verdict"] != "unchanged"}
    print(
        f"{suite}, {setting}: {seconds:.1f} s,",
        f"{sum(row['normal_runs'] for row in findings['benchmarks'])} normal-length runs",
        [(name, row["verdict"], row["ratio"]) for name, row in odd.items()],
        file=sys.stderr,
    )
    result = findings["result"]
    if setting.is_slowed:
        result = "fail" if odd.pop(victim[0], {}).get("verdict") == "slower" else "missed"
    misjudged = any(row["verdict"] != "inconclusive" for row in odd.values())
    return Run(result, misjudged, findings["counts"]["inconclusive"] > 0, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1, help="of the full number of runs")
    parser.add_argument("--rows", type=int, nargs="+", help="of the table, from 1; default: all")
    given = parser.parse_args()
    # Threads, whether one is slowed, and the number of runs, of which half have a neighbour.
    plan = [(1, False, 100), (1, True, 40), (2, False, 20), (2, True, 20)]
    victims = {suite: itertools.cycle(random.Random(0).sample(victims_in(suite), 20)) for suite in PROGRAMS}
    seeds = itertools.count()

    print("| Threads | New side | Neighbour | Runs ", end="")
    print("| Failed | With one inconclusive | With one misjudged ", end="")
    print("".join(f"| Median, {suite} " for suite in PROGRAMS) + "| Longest |")
    print("|---" * 10 + "|")
    rows = list(itertools.product(plan, (False, True)))
    for (threads, is_slowed, count), has_neighbour in [rows[n - 1] for n in given.rows or []] or rows:
        setting = Setting(threads, is_slowed, has_neighbour)
        suites = itertools.islice(itertools.cycle(PROGRAMS), max(2, round(given.share * count / 2)))
        runs = [
            check(suite, setting, next(victims[suite]) if is_slowed else ("", ""), next(seeds))
            for suite in suites
        ]
        seconds = [run.seconds for run in runs]
        cells = [
            threads,
            "One is 5% slower" if is_slowed else "The same",
            "Bursty" if has_neighbour else "None",
            len(runs),
        ]
        cells += [sum(run.result == "fail" for run in runs), sum(run.has_inconclusive for run in runs)]
        cells += [sum(run.misjudged for run in runs)]
        cells += [f"{statistics.median(seconds[i :: len(PROGRAMS)]):.1f} s" for i in range(len(PROGRAMS))]
        cells += [f"{max(seconds):.0f} s"]
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main()
