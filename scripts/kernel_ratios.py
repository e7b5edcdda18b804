#!/usr/bin/env python3
"""Turns `temper bench kernels --peers` into the figures of results/ and the tables of docs/performance.md.

kernel_ratios.py RUN.json    prints a run as CSV, with a line for each workload
kernel_ratios.py RUN.csv...  prints the tables, with a column for each run, and on stderr the missed targets
"""

import csv
import json
import sys
from collections import defaultdict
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

Row = dict[str, str]


def figures(label: str, rows: dict[str, list[dict[str, Any]]]) -> Row:
    """`rows` has the runs of each implementation. The first is what temper chose."""
    chosen = next(iter(rows.values()))
    row = {"workload": label, "choice": chosen[0]["label"]}
    row["microseconds"] = f"{median(run['real_time'] for run in chosen):.4g}"
    row |= {name: f"{chosen[0][name]:.3f}" for name in COUNTERS if name in chosen[0]}
    speeds = {
        name: runs[0]["over_library"] for name, runs in rows.items() if runs[0]["label"].endswith("(library)")
    }
    if speeds:
        row["best_peer"] = max(speeds, key=lambda name: speeds[name])
    if "onednn:conv" in speeds:
        del speeds["onednn:conv"]
        row["over_gemm"] = f"{chosen[0]['over_library'] / max(speeds.values()):.3f}"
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
    columns = ["workload", "microseconds", "best_peer", *COUNTERS, "over_gemm", "choice"]
    writer = csv.DictWriter(sys.stdout, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(figures(as_text(label), rows) for label, rows in workloads.items())


def mean_of(rows: list[Row], prefix: str, figure: str) -> float:
    return geometric_mean(float(row[figure]) for row in rows if row["workload"].startswith(prefix))


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |")


def print_tables(paths: list[Path]) -> None:
    runs = [list(csv.DictReader(path.read_text().splitlines())) for path in paths]
    names = [path.stem.removeprefix("kernels-").replace("-", " ") for path in paths]
    print_row("Family", *names)
    print("|---" * (1 + len(runs)) + "|")
    for title, prefix, figure, target in TARGETS:
        means = [round(mean_of(rows, prefix, figure), 2) for rows in runs]
        print_row(title, *(f"{mean:.2f}" for mean in means))
        if min(means) < target:
            print(f"{title}: under its target of {target:.2f}", file=sys.stderr)
    print()
    print_row("Over all workloads", *names)
    print("|---" * (1 + len(runs)) + "|")
    for bound in (0.95, 1):
        behind = [
            [r["workload"] for r in rows if float(r["over_library_high"] or 1) < bound] for rows in runs
        ]
        print_row(
            f"Interval wholly below {bound} of the best peer", *(", ".join(b) or "none" for b in behind)
        )
    print_row("Defaults' share of tuned speed", *(f"{1 / mean_of(r, '', 'over_default'):.0%}" for r in runs))
    worst = [max(rows, key=lambda row: float(row["over_default"])) for rows in runs]
    print_row("The same, at worst", *(f"{1 / float(r['over_default']):.0%}, {r['workload']}" for r in worst))
    print_row(
        "Share of the FMA peak, dense with M > 16",
        *(f"{mean_of(r, 'dense.', 'of_fma_peak'):.0%}" for r in runs),
    )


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
