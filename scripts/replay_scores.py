#!/usr/bin/env python3
"""Prints the search's mean score on a folder of recorded spaces, named KERNEL__DEVICE.csv, in Markdown."""

import argparse
import csv
import json
import math
import os
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TRIALS = (10, 25, 50, 100)


def scores(temper: Path, space: Path, options: list[str], repeats: int) -> list[float]:
    """Optimum over best found after each number of trials, worked out here from the rows that were tried."""
    command = [str(temper), "replay", str(space), f"--trials={TRIALS[-1]}", f"--repeats={repeats}", "--json"]
    replay = subprocess.run(command + options, capture_output=True, text=True, check=False)
    if replay.returncode != 0:
        raise SystemExit(replay.stderr)
    runs = json.loads(replay.stdout)["runs"]
    with space.open(newline="") as file:
        times = [float(row["time_ms"] or math.inf) for row in csv.DictReader(file)]
    optimum = min(times)
    return [statistics.mean(optimum / min(times[row] for row in run[:n]) for run in runs) for n in TRIALS]


def priors(space: Path) -> list[str]:
    kernel = space.name.partition("__")[0]
    return [f"--prior={other}" for other in sorted(space.parent.glob(f"{kernel}__*.csv")) if other != space]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--temper", type=Path, default=Path(__file__).resolve().parents[1] / "build/bin/temper"
    )
    given = parser.parse_args()
    spaces = sorted(given.folder.glob("*.csv"))
    if not spaces:
        parser.error(f"{given.folder} has no .csv files")

    print("| Search | " + " | ".join(f"{n} trials" for n in TRIALS) + " |")
    print("|---" * (1 + len(TRIALS)) + "|")
    rows = {
        "Random": [["--search=random"] for _ in spaces],
        "Model": [["--search=model"] for _ in spaces],
        "Model, with the kernel's other devices as priors": [priors(space) for space in spaces],
    }
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for name, options in rows.items():
            jobs = [
                pool.submit(scores, given.temper, space, [*own, f"--seed={given.seed}"], given.repeats)
                for space, own in zip(spaces, options, strict=True)
            ]
            means = [statistics.mean(column) for column in zip(*(job.result() for job in jobs), strict=True)]
            print(f"| {name} | " + " | ".join(f"{mean:.3f}" for mean in means) + " |", flush=True)


if __name__ == "__main__":
    main()
