#!/usr/bin/env python3
"""Races models that are loaded with no dims against ONNX Runtime and OpenVINO, in Markdown.

It needs `pip install . onnxruntime openvino`, and folders from export_models.py. Run nothing else meanwhile.

A decoder is timed on a prompt, and in a loop that feeds its cache back, from pasts of several lengths.
OpenVINO runs it both with a stateful cache and without, and the better counts. Any other model is timed on
its inputs.npz, whose sizes OpenVINO is told, and at 16 tokens. Each round has every runtime and thread count.

The exit status is 1 if temper's first output differs from ONNX Runtime's by more than 2e-4 of its largest
value. A model with `-int` in its name is not judged: against_runtimes.py does that.
"""

import argparse
import itertools
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from racing import (
    Call,
    Tensors,
    difference,
    print_header,
    print_row,
    race,
    report_amx,
    runtime,
    seconds_of,
    speed_up,
    turn_off_amx,
)
from runners import PAST, OnnxRuntime, OpenVino, Runner, StatefulOpenVino, Temper

TOLERANCE = 2e-4
PROMPT_TOKENS, FEW_TOKENS = 128, 16
# Short, so that a call's own noise hides little. temper prepares kernels for each of the first kind, and for
# the second it has those of the length just before them.
NEW_LENGTHS, NEAR_LENGTHS = (5, 9, 17), (18, 19, 20)
POSITIONS = 512  # Positions wrap here, so that a long past needs no longer table of them.
TEMPER, ORT, OPENVINO = "temper", "ONNX Runtime", "OpenVINO"

Side = tuple[str, int]  # A runner's name, and its threads.
Seconds = dict[Side, list[float]]


class Model:
    def __init__(self, folder: Path) -> None:
        self.name, self.file = folder.name, folder / "model.onnx"
        self.inputs: Tensors = dict(np.load(folder / "inputs.npz"))
        self.is_decoder = any(name.startswith(PAST) for name in self.inputs)

    def pasts(self, length: int) -> Tensors:
        random = np.random.default_rng(0)
        return {
            name: (random.random((*past.shape[:2], length, past.shape[3]), np.float32) - 0.5).astype(
                past.dtype
            )
            for name, past in self.inputs.items()
            if name.startswith(PAST)
        }

    def tokens(self, count: int, past: int = 0) -> Tensors:
        positions = np.arange(past, past + count)[None]
        known = {
            "input_ids": 1000 + positions * 7919 % 19000,
            "attention_mask": np.ones((1, past + count), np.int64),
            "position_ids": positions % POSITIONS,
            "token_type_ids": 0 * positions,
        }
        return {name: known[name].astype(like.dtype) for name, like in self.inputs.items() if name in known}

    def whole(self, inputs: Tensors) -> Callable[[Runner], Call]:
        """Calls that each start with no past."""
        empty = self.pasts(0)

        def call(runner: Runner) -> Any:
            runner.start(empty)
            return runner(inputs)

        return lambda runner: partial(call, runner)

    def steps(self, length: int) -> Callable[[Runner], Call]:
        """Calls that each add a token, to a past that starts at that length."""
        pasts = self.pasts(length)

        def loop(runner: Runner) -> Call:
            runner.start(pasts)
            lengths = itertools.count(length)
            return lambda: runner(self.tokens(1, next(lengths)))

        return loop


def load(model: Model, threads: int, table: Path | None) -> tuple[dict[Side, Runner], dict[str, float]]:
    """The runners, and the seconds that each took to load."""
    loaders: dict[str, Callable[[], Runner]] = {
        ORT: lambda: OnnxRuntime(model.file, threads),
        OPENVINO: lambda: OpenVino(model.file, threads, None if model.is_decoder else model.inputs),
        TEMPER: lambda: Temper(model.file, threads, table),
    }
    if model.is_decoder:
        loaders[f"{OPENVINO}, stateful"] = lambda: StatefulOpenVino(model.file, threads, model.pasts(0))
    runners, seconds = {}, {}
    for name, loader in loaders.items():
        start = time.perf_counter()
        try:
            runners[name, threads] = loader()
        except RuntimeError as error:
            if not name.startswith(OPENVINO):
                raise
            print(f"{model.name}: {name} is left out: {str(error).strip()[:200]}", file=sys.stderr)
        seconds[name] = time.perf_counter() - start
    return runners, seconds


def extra_seconds(call: Call) -> float:
    """How much longer it takes the first time."""
    return seconds_of(call) - statistics.median(seconds_of(call) for _ in range(3))


def first_calls(model: Model, runner: Runner) -> list[str]:
    """What a runner that is just loaded adds to its first call, to its first step, and at each new length."""
    if "input_ids" not in model.inputs:
        return [milliseconds(extra_seconds(model.whole(model.inputs)(runner))), "-", "-", "-"]
    first = milliseconds(extra_seconds(model.whole(model.tokens(FEW_TOKENS))(runner)))
    step = milliseconds(extra_seconds(model.steps(FEW_TOKENS)(runner))) if model.is_decoder else "-"
    cells = [first, step]
    for counts in (NEW_LENGTHS, NEAR_LENGTHS):
        extras = [extra_seconds(model.whole(model.tokens(count))(runner)) for count in counts]
        cells.append(milliseconds(statistics.median(extras)))
    return cells


def milliseconds(seconds: float) -> str:
    return f"{1e3 * seconds:.2f} ms"


class Report:
    """The rows of the tables. Those of speeds are printed as they come."""

    def __init__(self, rounds: int) -> None:
        self.rounds = rounds
        self.loads: list[list[object]] = []
        self.gains: list[list[object]] = []
        self.wrong: list[str] = []

    def race(self, title: str, runners: dict[Side, Runner], call_of: Callable[[Runner], Call]) -> None:
        calls, results = {}, {}
        for side, runner in runners.items():
            try:
                call = call_of(runner)
                call()
                results[side], calls[side] = {"first": np.array(call())}, call  # A step reads its own cache.
            except Exception as error:  # ONNX Runtime's have no other base.
                print(f"{title}: {side[0]} is left out: {str(error).strip()[:200]}", file=sys.stderr)
        counts = sorted({threads for name, threads in calls if name == ORT})
        if not counts:
            return
        errors = {side: difference(result, results[ORT, side[1]]) for side, result in results.items()}
        limit = np.inf if "-int" in title else TOLERANCE
        if any((TEMPER, threads) not in calls or errors[TEMPER, threads] > limit for threads in counts):
            self.wrong.append(title)
            return
        for side in [side for side in calls if errors[side] > limit]:
            print(f"{title}: {side[0]} differs by {errors[side]:.0e}", file=sys.stderr)

        by_text = race({str(side): call for side, call in calls.items()}, self.rounds, counts[-1])
        seconds = {side: by_text[str(side)] for side in calls}
        for threads in counts:
            best = [quickest(seconds, name, threads) for name in (ORT, OPENVINO, TEMPER)]
            times = [milliseconds(statistics.median(each)) if each else "-" for each in best]
            ratio = speed_up(min(filter(None, best[:2]), key=statistics.median), best[2])[1]
            print_row(title, threads, *times, ratio, f"{errors[TEMPER, threads]:.0e}")
        for threads in counts[1:]:
            pairs = [
                [quickest(seconds, name, each) for each in (counts[0], threads)]
                for name in (ORT, OPENVINO, TEMPER)
            ]
            self.gains.append([title, threads, *(speed_up(*pair)[1] if all(pair) else "-" for pair in pairs)])


def quickest(seconds: Seconds, runtime_name: str, threads: int) -> list[float]:
    """Of a runtime's runners. It is empty if there is none."""
    own = [each for side, each in seconds.items() if side[0].startswith(runtime_name) and side[1] == threads]
    return min(own, key=statistics.median) if own else []


def measure(model: Model, given: argparse.Namespace, report: Report) -> None:
    runners: dict[Side, Runner] = {}
    for threads in given.threads:
        loaded, seconds = load(model, threads, given.table)
        if not runners:
            for name in (ORT, TEMPER):
                cells = first_calls(model, loaded[name, threads])
                report.loads.append([model.name, name, f"{seconds[name]:.2f} s", *cells])
        runners |= loaded

    if not model.is_decoder:
        report.race(model.name, runners, model.whole(model.inputs))
        if "input_ids" in model.inputs:
            open_runners = {side: runner for side, runner in runners.items() if side[0] != OPENVINO}
            report.race(
                f"{model.name}, {FEW_TOKENS} tokens", open_runners, model.whole(model.tokens(FEW_TOKENS))
            )
        return
    report.race(
        f"{model.name}, prefill of {PROMPT_TOKENS}", runners, model.whole(model.tokens(PROMPT_TOKENS))
    )
    for length in given.pasts:
        report.race(f"{model.name}, a token after {length}", runners, model.steps(length))
        runners = {side: runner for side, runner in runners.items() if side[1] == given.threads[0]}


def print_table(titles: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        print()
        print_header(*titles)
    for row in rows:
        print_row(*row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("models", type=Path, nargs="+", help="folders with a model.onnx and an inputs.npz")
    add("--threads", type=int, nargs="+", default=[1, 2])
    add("--pasts", type=int, nargs="+", default=[256, 1024, 4096], help="only the first at every --threads")
    add("--rounds", type=int, default=7)
    add("--table", type=Path, help="temper's; by default none")
    add("--no-amx", action="store_true", help="keep the peers from using AMX, as temper's kernels don't")
    given = parser.parse_args()
    if given.no_amx:
        turn_off_amx()
    for folder in given.models:
        if not (folder / "model.onnx").is_file() or not (folder / "inputs.npz").is_file():
            parser.error(f"{folder} is not a folder with a model.onnx and an inputs.npz")
    for name in ("temper", "onnxruntime", "openvino"):
        runtime(name)  # So that no load time includes it.

    report = Report(given.rounds)
    print_header("Model", "Threads", ORT, OPENVINO, TEMPER, "Speed-up", "Difference")
    for folder in given.models:
        measure(Model(folder), given, report)
    print_table(
        [f"Speed-up over --threads {given.threads[0]}", "Threads", ORT, OPENVINO, TEMPER], report.gains
    )
    extras = ["Added to the first call", "To the first step", "At a new length", "At one near it"]
    print_table(["Model", "Runtime", "Load", *extras], report.loads)
    report_amx(given.no_amx)
    if report.wrong:
        sys.exit(f"temper failed, or is too far from ONNX Runtime: {'; '.join(report.wrong)}")


if __name__ == "__main__":
    main()
