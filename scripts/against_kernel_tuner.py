#!/usr/bin/env python3
"""Compares temper with Kernel Tuner on examples/kernels/stencil.json, in Markdown.

It needs `pip install kernel_tuner`. Both get the same source, space, options and wall time, and check every
variant. Run nothing else meanwhile.
"""

import argparse
import ctypes
import importlib
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
DESCRIPTION = json.loads((ROOT / "examples/kernels/stencil.json").read_text())
SOURCE = (ROOT / "examples/kernels/stencil.cpp").read_text()
OPTIONS = DESCRIPTION["KernelSpecification"]["CompilerOptions"] + ["-falign-functions=64", "-falign-loops=32"]
WIDTH, HEIGHT = DESCRIPTION["KernelSpecification"]["ProblemSize"]
PARAMETERS = DESCRIPTION["ConfigurationSpace"]["TuningParameters"]
DEFAULT = {parameter["Name"]: parameter["Default"] for parameter in PARAMETERS}
FAULTS = {
    "crashes": "*(volatile int*)0 = 0;",
    "hangs": "for (volatile int i = 1; i;) {}",
    "is wrong": "height -= 2;",
}

# Kernel Tuner's C kernels time themselves.
TIMER = """
#include <time.h>
extern "C" float timed(float* out, const float* in, const float* weights, int width, int height) {
  timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  stencil(out, in, weights, width, height);
  clock_gettime(CLOCK_MONOTONIC, &end);
  return (end.tv_sec - start.tv_sec) * 1e3f + (end.tv_nsec - start.tv_nsec) * 1e-6f;
}
"""


def aligned(values: Any) -> Any:
    """On a cache line, as temper's are."""
    room = np.zeros(values.size + 16, np.float32)
    start = -room.ctypes.data % 64 // 4
    room[start : start + values.size] = values.ravel()
    return room[start : start + values.size]


def arguments_and_answer() -> tuple[list[Any], Any]:
    x, weights = (np.random.default_rng(0).random(shape) for shape in ((HEIGHT + 4, WIDTH + 4), (5, 5)))
    answer = np.einsum("yxij,ij->yx", np.lib.stride_tricks.sliding_window_view(x, (5, 5)), weights)
    return [aligned(0 * answer), aligned(x), aligned(weights), np.int32(WIDTH), np.int32(HEIGHT)], aligned(
        answer
    )


def be_kernel_tuner(strategy: str, seconds: float, seed: int) -> None:
    """Tunes stencil.json in this folder, and prints the count of its trials and the best point."""
    random.seed(seed)
    np.random.seed(seed)
    space = json.loads(Path("stencil.json").read_text())["ConfigurationSpace"]
    arguments, answer = arguments_and_answer()
    results, _ = importlib.import_module("kernel_tuner").tune_kernel(
        "timed",
        Path("stencil.cpp").read_text() + TIMER,
        1,
        arguments,
        {row["Name"]: eval(row["Values"]) for row in space["TuningParameters"]},
        restrictions=[row["Expression"] for row in space["Conditions"]],
        answer=[answer, None, None, None, None],
        lang="C",
        compiler_options=OPTIONS,
        strategy=strategy,
        strategy_options={} if strategy == "brute_force" else {"time_limit": seconds, "max_fevals": 10**6},
        quiet=True,
    )
    best = min((row for row in results if isinstance(row.get("time"), float)), key=lambda row: row["time"])
    print(json.dumps([len(results), {name: int(best[name]) for name in DEFAULT}]))


def tune(tuner: str, seconds: float, seed: int, fault: str = "") -> tuple[int, dict[str, int], float] | str:
    """The count of trials, the best point and the wall time, or else what happened."""
    description = json.loads(json.dumps(DESCRIPTION))
    for row in description["ConfigurationSpace"]["TuningParameters"] if fault else []:
        row["Values"] = "[1, 2, 4]" if row["Name"] == "ROWS" else f"[{row['Default']}]"
    command = [
        sys.executable,
        __file__,
        f"--as-kernel-tuner={tuner}",
        f"--seconds={seconds}",
        f"--seeds={seed}",
    ]
    if tuner == "temper":
        command = [
            str(ROOT / "build/bin/temper"),
            "tune",
            "stencil.json",
            f"--budget={seconds}",
            f"--seed={seed}",
        ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "stencil.json").write_text(json.dumps(description))
        Path(folder, "stencil.cpp").write_text(
            SOURCE.replace("int height) {", f"int height) {{ if (ROWS == 2) {{ {fault} }}")
        )
        start = time.monotonic()
        try:
            run = subprocess.run(
                command,
                cwd=folder,
                env=os.environ | {"XDG_CACHE_HOME": folder},
                capture_output=True,
                text=True,
                timeout=2 * seconds + 10,
                check=False,
            )
        except subprocess.TimeoutExpired as error:
            return f"Killed after {error.timeout:.0f} s, with no result"
        elapsed = time.monotonic() - start
        if run.returncode != 0:
            last_words = run.stderr.strip().rpartition("\n")[2][:90]
            return f"Exits with {run.returncode}, with no result. {last_words}"
        if tuner != "temper":
            trials, best = json.loads(run.stdout.splitlines()[-1])
            return trials, best, elapsed
        results = json.loads(Path(folder, "stencil.results.json").read_text())
        return len(results["results"]), results["metadata"]["winner"]["configuration"], elapsed


def race(points: list[dict[str, int]]) -> list[float]:
    """Each point's median time over the first's, in shuffled rounds on new arrays."""
    functions = []
    with tempfile.TemporaryDirectory() as folder:
        for i, point in enumerate(points):
            defines = [f"-D{name}={value}" for name, value in point.items()]
            command = ["g++", "-shared", "-fPIC", *OPTIONS, *defines, "-xc++", "-", "-o", f"{folder}/{i}.so"]
            subprocess.run(command, input=SOURCE + TIMER, text=True, check=True)
            functions.append(ctypes.CDLL(f"{folder}/{i}.so").timed)
            functions[-1].restype = ctypes.c_float
    rounds = []
    for _ in range(100):
        arguments = [array.ctypes for array in arguments_and_answer()[0][:3]]
        order = random.sample(range(len(points)), len(points))
        times = {i: min(functions[i](*arguments, WIDTH, HEIGHT) for _ in range(6)) for i in order}
        rounds.append([times[i] / times[0] for i in range(len(points))])
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--strategies", nargs="+", default=["genetic_algorithm", "bayes_opt"])
    parser.add_argument("--as-kernel-tuner", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.as_kernel_tuner:
        return be_kernel_tuner(given.as_kernel_tuner, given.seconds, given.seeds)

    tuners = ["temper", *given.strategies]
    runs = []
    for seed in range(given.seeds):
        for tuner in tuners:
            outcome = tune(tuner, given.seconds, seed)
            if isinstance(outcome, str):
                sys.exit(f"{tuner}: {outcome}")
            runs.append((tuner, *outcome))
    ratios = race([DEFAULT, *(best for _, _, best, _ in runs)])[1:]
    print("| Tuner | Trials | Wall time, s | Its winner's speed-up over the default |\n|---|---|---|---|")
    for tuner in tuners:
        own = [
            (f"{run[1]}", f"{run[3]:.0f}", f"{1 / ratio:.2f}")
            for run, ratio in zip(runs, ratios, strict=True)
            if run[0] == tuner
        ]
        print(f"| {tuner} | " + " | ".join(map(", ".join, zip(*own, strict=True))) + " |")

    print("\n| The second of three variants | temper | Kernel Tuner |\n|---|---|---|")
    for name, fault in FAULTS.items():
        outcomes = [tune(tuner, 8, 0, fault) for tuner in ("temper", "brute_force")]
        cells = [
            one if isinstance(one, str) else f"{one[0]} trials, and ROWS={one[1]['ROWS']} wins"
            for one in outcomes
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return None


if __name__ == "__main__":
    main()
