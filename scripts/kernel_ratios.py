#!/usr/bin/env python3
"""Turns `temper bench --peers` on the suites `kernels`, `convolutions`, `int8`, `int4` and `bf16` into the
figures of results/ and the tables of docs/performance.md.

kernel_ratios.py RUN.json    prints a run as CSV, with a line for each workload
kernel_ratios.py RUN.csv...  prints the tables, with a column for each run, and on stderr the missed targets

A CSV file is named after its suite and then its column, as in convolutions-2-threads.csv.
"""

import csv
import json
import re
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

COUNTERS = ["over_library", "over_library_low", "over_library_high", "over_baseline", "over_default"]
COUNTERS += ["of_roofline", "of_fma_peak"]

# What a row is called, the start of its workloads' labels, its figure, and its target.
TARGETS = [
    ("dense, M > 16", "dense.", "over_library", 1.0),
    ("dense, M 2 to 16", "dense_few.", "over_library", 1.05),
    ("dense, M 2 to 16, without oneDNN's convolution as a peer", "dense_few.", "over_gemm", 1.5),
    ("dense, M = 1", "dense_row.", "over_library", 1.03),
    ("dense with bf16 or f16 weights, over f32 weights", "dense_16_bit.", "over_baseline", 1.7),
    ("dense with i8 weights, over f32 weights", "dense_i8.", "over_baseline", 3.0),
    ("batch_matmul", "batch_matmul.", "over_library", 1.1),
    ("softmax", "softmax.", "over_library", 2.0),
    ("pool, NCHW", "pool_nchw.", "over_library", 2.5),
    ("pool, NHWC", "pool_nhwc.", "over_library", 1.1),
    ("global pool", "global_pool.", "over_library", 1.4),
    ("reduce", "reduce.", "over_library", 1.15),
    ("add, mul, relu, in cache", "arithmetic.", "over_library", 1.05),
    ("add, mul, relu, from DRAM", "arithmetic_dram.", "over_library", 1.4),
    ("gelu", "gelu.", "over_library", 1.2),
    ("tanh", "tanh.", "over_library", 1.2),
    ("lrn", "lrn.", "over_library", 1.2),
    ("layer normalisation", "layer_norm.", "over_library", 1.2),
    ("three fused ops, over running them one by one", "chain.", "over_baseline", 2.0),
    ("binary_dense, over scalar popcnt", "binary_dense.", "over_baseline", 1.5),
]

# What a class of convolutions is called, the start of its labels, and its target over oneDNN 3.
CONVOLUTIONS = [
    ("3x3, stride 1", "3x3.", 1.35),
    ("1x1", "1x1.", 1.05),
    ("Strided", "strided.", 1.05),
    ("Depthwise", "depthwise.", 1.05),
    ("Grouped", "grouped.", 0),
    ("First layers and patches", "first.", 1.05),
    ("NCHW", "nchw.", 0),
]

# The classes of the suites of narrow dtypes, as in TARGETS.
NARROW_CLASSES = {
    "int8": [
        ("Dense, dynamic", "dynamic.", "over_library", 1.05),
        ("Dense, static", "dense.", "over_library", 1.05),
        ("3x3", "3x3.", "over_library", 1.05),
        ("1x1", "1x1.", "over_library", 1.05),
        ("Depthwise", "depthwise.", "over_library", 1.05),
        ("First layer", "first.", "over_library", 1.05),
    ],
    "int4": [
        ("1 row, cold: share of the memory ceiling", "row.", "of_roofline", 0.9),
        ("The same with x kept in f32: share of the roofline", "row_f32.", "of_roofline", 0),
        ("128 rows: share of the int8 peak", "prompt.", "of_fma_peak", 0),
        ("128 rows with x kept in f32, over oneDNN", "prompt_f32.", "over_library", 0),
    ],
    "bf16": [
        ("Dense", "dense.", "over_library", 1.05),
        ("Dense, 1 row, cold", "row.", "over_library", 0),
        ("3x3", "3x3.", "over_library", 1.05),
        ("1x1", "1x1.", "over_library", 1.05),
    ],
}

# Figures over the fastest of some of the libraries: those whose names and knobs match.
SUBSETS = {
    "over_gemm": r"(?!onednn\S*:conv)",
    "over_onednn_2": r"onednn.*version=2\.",
    "over_onednn_3": r"onednn.*version=3\.",
    "over_onednn_3_reorders": r"onednn\S*\+reorders .*version=3\.",
}

Row = dict[str, str]
Runs = dict[str, list[Row]]  # By the title of its column.


def figures(label: str, rows: dict[str, list[dict[str, Any]]]) -> Row:
    """`rows` has the runs of each implementation. The first is what temper chose."""
    chosen = next(iter(rows.values()))
    row = {"workload": label, "choice": chosen[0]["label"]}
    row["microseconds"] = f"{median(run['real_time'] for run in chosen):.4g}"
    row |= {name: f"{chosen[0][name]:.3f}" for name in COUNTERS if name in chosen[0]}
    labels = [runs[0] for runs in rows.values() if runs[0]["label"].endswith("(library)")]
    speeds = {run["label"]: run["over_library"] for run in labels}
    if speeds:
        best = max(speeds, key=lambda label: speeds[label])
        row["best_peer"] = " ".join(
            [re.sub(r"-[\d.]+:", ":", best.split()[0]), *re.findall(r"version=([\d.]+)", best)]
        )
    for figure, pattern in SUBSETS.items():
        if among := [speed for label, speed in speeds.items() if re.match(pattern, label)]:
            row[figure] = f"{chosen[0]['over_library'] / max(among):.3f}"
    return row


def as_text(label: str) -> str:
    """With an apostrophe before it, if a spreadsheet would take it for a formula."""
    return "'" + label if label.startswith(("=", "+", "-", "@")) else label


def print_csv(path: Path) -> None:
    workloads: dict[str, dict[str, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    for run in json.loads(path.read_text())["benchmarks"]:
        if run.get("error_occurred"):
            sys.exit(f"{path}: {run['run_name']} failed, so its ratios would mislead: {run['error_message']}")
        if run["run_type"] == "iteration":
            label, _, rest = run["run_name"].partition("/")
            workloads[label][rest.removesuffix("/manual_time")].append(run)
    columns = ["workload", "microseconds", "best_peer", *COUNTERS, *SUBSETS, "choice"]
    writer = csv.DictWriter(sys.stdout, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(figures(as_text(label), rows) for label, rows in workloads.items())


def mean_of(rows: list[Row], prefix: str, figure: str) -> float:
    return geometric_mean(float(row[figure]) for row in rows if row["workload"].startswith(prefix))


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |")


def print_header(*titles: str) -> None:
    print_row(*titles)
    print("|---" * len(titles) + "|")


def has_figure(runs: Runs, figure: str) -> bool:
    return all(any(row.get(figure) for row in rows) for rows in runs.values())


def print_defaults(runs: Runs) -> None:
    """Only if they were tuned."""
    if not all(any(row["choice"].endswith("(table)") for row in rows) for rows in runs.values()):
        return
    shares = [f"{1 / mean_of(rows, '', 'over_default'):.0%}" for rows in runs.values()]
    print_row("Defaults' share of tuned speed", *shares)
    worst = [max(rows, key=lambda row: float(row["over_default"])) for rows in runs.values()]
    print_row("The same, at worst", *(f"{1 / float(r['over_default']):.0%}, {r['workload']}" for r in worst))


def mean_and_worst(rows: list[Row], prefix: str, figure: str) -> str:
    ratio, label = min((float(r[figure]), r["workload"]) for r in rows if r["workload"].startswith(prefix))
    return f"{mean_of(rows, prefix, figure):.2f} (at worst {ratio:.2f}, {label.removeprefix(prefix)})"


def print_convolution_tables(runs: Runs) -> None:
    if not has_figure(runs, "over_onednn_3"):
        sys.exit("these runs have no rows of oneDNN 3; docs/peers.md says how to race it")

    def print_class(title: str, prefix: str, figure: str) -> None:
        print_row(title, *(mean_and_worst(rows, prefix, figure) for rows in runs.values()))

    print_header("Over oneDNN 3", *runs)
    for title, prefix, target in CONVOLUTIONS:
        print_class(title, prefix, "over_onednn_3")
        if min(round(mean_of(rows, prefix, "over_onednn_3"), 2) for rows in runs.values()) < target:
            print(f"{title}: under its target of {target:.2f}", file=sys.stderr)
    print_class("NCHW, with oneDNN's reorders timed", "nchw.", "over_onednn_3_reorders")
    print_defaults(runs)
    if has_figure(runs, "over_onednn_2"):
        print()
        print_header("Over the faster of oneDNN 2 and 3", *runs)
        for title, prefix, _ in CONVOLUTIONS:
            print_class(title, prefix, "over_library")


def print_kernel_tables(by_name: Runs) -> None:
    runs = by_name.values()
    print_header("Family", *by_name)
    for title, prefix, figure, target in TARGETS:
        means = [round(mean_of(rows, prefix, figure), 2) for rows in runs]
        print_row(title, *(f"{mean:.2f}" for mean in means))
        if min(means) < target:
            print(f"{title}: under its target of {target:.2f}", file=sys.stderr)
    print()
    print_header("Over all workloads", *by_name)
    for bound in (0.95, 1):
        behind = [
            [r["workload"] for r in rows if float(r["over_library_high"] or 1) < bound] for rows in runs
        ]
        print_row(
            f"Interval wholly below {bound} of the best peer", *(", ".join(b) or "none" for b in behind)
        )
    print_defaults(by_name)
    print_row(
        "Share of the FMA peak, dense with M > 16",
        *(f"{mean_of(r, 'dense.', 'of_fma_peak'):.0%}" for r in runs),
    )
    for version in "23" if has_figure(by_name, "over_onednn_3") else "":
        figure = f"over_onednn_{version}"
        if has_figure(by_name, figure):
            means = [mean_of([row for row in rows if row[figure]], "", figure) for rows in runs]
            print_row(f"Over oneDNN {version} alone, where it has a primitive", *(f"{m:.2f}" for m in means))


def print_narrow_table(suite: str, runs: Runs) -> None:
    if not has_figure(runs, "over_onednn_3"):
        sys.exit("these runs have no rows of oneDNN 3; docs/peers.md says how to race it")
    print_header(suite, *runs)
    for title, prefix, figure, target in NARROW_CLASSES[suite]:
        print_row(title, *(mean_and_worst(rows, prefix, figure) for rows in runs.values()))
        if min(round(mean_of(rows, prefix, figure), 2) for rows in runs.values()) < target:
            print(f"{suite}, {title}: under its target of {target:.2f}", file=sys.stderr)
    print_defaults(runs)


def print_tables(paths: list[Path]) -> None:
    printers: dict[str, Callable[[Runs], None]] = {
        "kernels": print_kernel_tables,
        "convolutions": print_convolution_tables,
    }
    printers |= {suite: partial(print_narrow_table, suite) for suite in NARROW_CLASSES}
    suites: dict[str, Runs] = defaultdict(dict)
    for path in paths:
        suite, _, column = path.stem.partition("-")
        if suite not in printers:
            sys.exit(f"{path}: its name must start with {' or '.join(printers)}, and a hyphen")
        suites[suite][column.replace("-", " ")] = list(csv.DictReader(path.read_text().splitlines()))
    for index, (suite, runs) in enumerate(suites.items()):
        print(end="\n" if index else "")
        printers[suite](runs)


def main() -> None:
    paths = [Path(name) for name in sys.argv[1:]]
    if not paths:
        sys.exit(__doc__)
    if paths[0].suffix == ".json":
        print_csv(paths[0])
    else:
        print_tables(paths)


if __name__ == "__main__":
    main()
