#!/usr/bin/env python3
"""Times temper on large suites, stores and tables, and on ten times those, in Markdown.

Run nothing else meanwhile. The stores and tables are one real search, copied under other sizes.
"""

import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

TEMPER = Path(__file__).resolve().parents[1] / "build/bin/temper"
FIRST = 1001
ONE_POINT = ("--impl", "x86.simd", "--knobs", "chunk=512,prefetch=0,store=cached,tasks=1,threads=1")
TUNE = ("--threads", "1", "--budget", "1h")

Figures = dict[str, tuple[float, float]]


def measure(*arguments: str) -> tuple[float, float]:
    """Its seconds, and the megabytes of its largest process."""
    start = time.monotonic()
    with Path("errors").open("w") as errors:
        process = subprocess.Popen([TEMPER, *arguments], stdout=subprocess.DEVNULL, stderr=errors)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(Path("errors").read_text())
    return time.monotonic() - start, usage.ru_maxrss / 1000


def copy_search(workloads: int, trials: int) -> None:
    """Makes it the store of that many workloads. It repeats their trials if the search had too few."""
    sizes = f"WITH RECURSIVE sizes(n) AS (SELECT {FIRST} UNION SELECT n + 1 FROM sizes LIMIT {workloads})"
    with closing(sqlite3.connect("temper.db")) as store, store:
        for table, columns in [
            ("trials", "impl, impl_version, knobs, status, seconds, detail, elapsed_seconds, seed"),
            ("finals", "scope, ranking"),
        ]:
            real = store.execute(f"SELECT {columns} FROM {table} ORDER BY id").fetchall()
            rows = (real * trials)[: max(trials, len(real))] if table == "trials" else real[-1:]
            store.execute(f"DELETE FROM {table}")
            store.execute(f"CREATE TEMP TABLE one_{table} ({columns})")
            store.executemany(f"INSERT INTO one_{table} VALUES ({', '.join('?' * len(real[0]))})", rows)
            store.execute(
                f"INSERT INTO {table} (context, workload, {columns}) {sizes} "
                f"SELECT 1, 'relu ' || n, {columns} FROM sizes CROSS JOIN one_{table}"
            )


def copy_entry(path: str, line: str, sizes: range) -> None:
    with Path(path).open("w") as table:
        table.write('{"format":"temper-table","version":1,"entries":[')
        for size in sizes:
            table.write(("\n" if size == sizes[0] else ",\n") + line.replace(f"relu {FIRST}", f"relu {size}"))
        table.write("\n]}\n")


def measure_suite(workloads: int) -> Figures:
    """They differ in an attribute, so that each is as much work as the others."""
    suite = f"leaky_relu 1000 alpha={{1..{workloads}}}"
    own = ("--store", "suite.db", "--table", "suite.json")
    return {
        "Workloads: `tune`, with one candidate each": measure("tune", suite, *TUNE, *ONE_POINT, *own),
        "Workloads: `bench`": measure("bench", suite, *own, "--repetitions", "1", "--min-time", "0.1ms"),
    }


def measure_files(workloads: int) -> Figures:
    suite = f"relu {{{FIRST}..{FIRST + workloads - 1}}}"
    found = {}
    measure("tune", f"relu {FIRST}", *TUNE, "--search", "exhaustive")
    line = Path("temper-table.json").read_text().splitlines()[1]
    Path("temper-table.json").unlink()
    copy_search(workloads, 100)
    found["Trials: `tune`, resuming from all"] = measure("tune", suite, *TUNE)
    found["Trials: `report`"] = measure("report")
    found["Trials: `table merge` into a new store"] = measure(
        "table", "merge", "temper.db", "--store", "new.db"
    )

    copy_entry("a.json", line, range(1, 10 * workloads + 1))
    copy_entry("b.json", line, range(5 * workloads, 15 * workloads))
    table = ("--table", "a.json", "--store", "one.db")
    found["Entries: `explain`"] = measure("explain", "relu 7777777", "--table", "a.json")
    found["Entries: `table diff`"] = measure("table", "diff", "a.json", "b.json")
    found["Entries: `table merge`"] = measure("table", "merge", "a.json", "b.json")
    found["Entries: `tune`, adding one"] = measure("tune", "tanh 1000", *TUNE, *ONE_POINT, *table)
    return found


def main() -> None:
    usual = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    results = []
    for workloads in (usual, 10 * usual):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            results.append(measure_suite(workloads) | measure_files(workloads))
    print("| | Seconds | At ten times | Ratio | MB | At ten times | Ratio |\n|---|---|---|---|---|---|---|")
    for name, (seconds, megabytes) in results[0].items():
        longer, larger = results[1][name]
        times = f"{seconds:.2f} | {longer:.1f} | {longer / seconds:.1f}"
        print(f"| {name} | {times} | {megabytes:.0f} | {larger:.0f} | {larger / megabytes:.1f} |")


if __name__ == "__main__":
    main()
