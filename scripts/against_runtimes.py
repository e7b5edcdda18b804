#!/usr/bin/env python3
"""Races ONNX models on temper against ONNX Runtime's CPU provider and OpenVINO, in Markdown.

It needs `pip install . onnxruntime openvino`. Run nothing else meanwhile. All are called from Python, and
temper uses only its own kernels. Before each turn the others' threads are left to fall asleep.

A second table has each runtime's load time and memory. The exit status is 1 if temper's outputs differ from
ONNX Runtime's by more than 1e-4 of their largest value.

A folder NAME-int8, NAME-int4, NAME-f16 or NAME-bf16 beside a folder NAME is taken to be made from that model.
Its row gives each runtime's distance from the original, and the exit status is 1 if temper's is over a
quarter more than ONNX Runtime's.
"""

import argparse
import multiprocessing
import re
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from racing import (
    Call,
    Tensors,
    difference,
    onnxruntime_session,
    openvino_request,
    print_header,
    print_row,
    race,
    report_amx,
    runtime,
    speed_up,
    turn_off_amx,
)

TOLERANCE = 1e-4
# One rounding that tips the other way changes all that follow, so equally good runs differ by this much.
MOST_EXTRA_DISTANCE = 1.25
DEFAULT_TOKENS = 128


@dataclass
class Problem:
    name: str
    file: Path
    inputs: Tensors
    dims: dict[str, int]  # The sizes of the inputs' named axes.
    original: Path | None  # In f32, if this is quantised or narrower.


def on_onnxruntime(problem: Problem, threads: int) -> Call:
    session = onnxruntime_session(problem.file, threads)
    names = [port.name for port in session.get_outputs()]
    return lambda: dict(zip(names, session.run(None, problem.inputs), strict=True))


def on_openvino(problem: Problem, threads: int) -> Call:
    """It is told the sizes, as temper is."""
    graph = runtime("openvino").Core().read_model(problem.file)
    graph.reshape({name: list(array.shape) for name, array in problem.inputs.items()})
    request = openvino_request(graph, threads)
    return lambda: request.infer(problem.inputs, share_inputs=True, share_outputs=True)


def on_temper(problem: Problem, threads: int, table: Path | None = None) -> Call:
    """Like the others, it writes each result over the last."""
    model = runtime("temper").Model(problem.file, table, dims=problem.dims, threads=threads, no_extern=True)
    outputs: Tensors = {}

    def call() -> Tensors:
        outputs.update(model(problem.inputs, outputs or None))
        return outputs

    return call


LOADERS: dict[str, Callable[[Problem, int], Call]] = {
    "onnxruntime": on_onnxruntime,
    "openvino": on_openvino,
    "temper": on_temper,
}


def made_up_input(port: Any, tokens: int) -> NDArray[Any]:
    """An open first axis is the batch, and any other counts tokens."""
    shape = [size if isinstance(size, int) else tokens if axis else 1 for axis, size in enumerate(port.shape)]
    random = np.random.default_rng(0)
    dtype = port.type.removeprefix("tensor(").removesuffix(")")
    if dtype == "float":
        return random.standard_normal(shape, np.float32)
    if port.name == "input_ids":
        return random.integers(1000, 20000, shape).astype(dtype)
    return np.full(shape, "mask" in port.name, dtype)


def original_of(folder: Path) -> Path | None:
    name = re.sub(r"-(int[48]|b?f16)$", "", folder.name)
    file = folder.parent / name / "model.onnx"
    return file if name != folder.name and file.exists() else None


def problems_of(path: Path, token_counts: list[int] | None) -> Iterator[Problem]:
    file = path / "model.onnx" if path.is_dir() else path
    options = runtime("onnxruntime").SessionOptions()
    options.graph_optimization_level = runtime("onnxruntime").GraphOptimizationLevel.ORT_DISABLE_ALL
    ports = runtime("onnxruntime").InferenceSession(file, options, ["CPUExecutionProvider"]).get_inputs()
    has_tokens = any(not isinstance(size, int) for port in ports for size in port.shape[1:])

    def problem(name: str, inputs: Tensors) -> Problem:
        axes = (pair for port in ports for pair in zip(port.shape, inputs[port.name].shape, strict=True))
        dims = {axis: size for axis, size in axes if isinstance(axis, str)}
        return Problem(name, file, inputs, dims, original_of(path))

    if (path / "inputs.npz").exists() and not (has_tokens and token_counts):
        yield problem(path.name, dict(np.load(path / "inputs.npz")))
        if (path / "prefill.npz").exists():
            yield problem(f"{path.name}, prefill", dict(np.load(path / "prefill.npz")))
        return
    for tokens in token_counts if has_tokens and token_counts else [DEFAULT_TOKENS]:
        name = f"{path.name}, {tokens} tokens" if has_tokens else path.name
        yield problem(name, {port.name: made_up_input(port, tokens) for port in ports})


def judge_difference(problem: Problem, calls: dict[str, Call]) -> tuple[bool, str]:
    """Whether temper is right, and the text of its row's last cell."""
    expected = calls["onnxruntime"]()
    errors = {name: difference(call(), expected) for name, call in calls.items()}
    if errors["openvino"] > TOLERANCE:
        print(f"{problem.name}: OpenVINO differs by {errors['openvino']:.0e}", file=sys.stderr)
    error = max(errors["temper"], errors.get("tuned", 0))
    return error <= TOLERANCE, f"{error:.0e}"


def judge_distance(problem: Problem, original: Path, calls: dict[str, Call]) -> tuple[bool, str]:
    """The same by the first output: the root mean square of its error, as a share of its own."""
    output, expected = next(iter(on_onnxruntime(replace(problem, file=original), 1)().items()))
    distances = {
        name: np.linalg.norm(call()[output].astype(float) - expected) / np.linalg.norm(expected)
        for name, call in calls.items()
    }
    ours = np.max([distances["temper"], distances.get("tuned", 0)])
    texts = [f"{each:.3g}" for each in (distances["onnxruntime"], distances["openvino"], ours)]
    return bool(ours <= MOST_EXTRA_DISTANCE * distances["onnxruntime"]), ", ".join(texts)


def print_speeds(problems: list[Problem], given: argparse.Namespace) -> list[str]:
    """Gives the names of the problems that temper got wrong."""
    titles = ["ONNX Runtime", "OpenVINO", "temper", "Speed-up", "Untuned", "Difference"]
    if any(problem.original for problem in problems):
        titles[-1] = "Distances from f32, in that order"
    print_header("Model", "Threads", *titles)
    wrong = []
    for threads in given.threads:
        speed_ups = defaultdict(list)
        for problem in problems:
            if given.budget != "0":
                flags = {"threads": threads, "budget": given.budget, "no_extern": True}
                runtime("temper").tune(problem.file, table=given.table, dims=problem.dims, **flags)
            calls = {name: load(problem, threads) for name, load in LOADERS.items()}
            if given.table.exists():
                calls["tuned"] = on_temper(problem, threads, given.table)
            is_right, error = (
                judge_distance(problem, problem.original, calls)
                if problem.original
                else judge_difference(problem, calls)
            )
            if not is_right:
                wrong.append(problem.name)

            seconds = race(calls, given.rounds, threads)
            peers = [seconds["onnxruntime"], seconds["openvino"]]
            texts = {"tuned": "-"}
            for name in seconds.keys() & {"tuned", "temper"}:
                ratio, texts[name] = speed_up(min(peers, key=statistics.median), seconds[name])
                speed_ups[name].append(ratio)
            sides = [*peers, seconds.get("tuned", seconds["temper"])]
            times = [f"{1e3 * statistics.median(side):.1f} ms" for side in sides]
            print_row(problem.name, threads, *times, texts["tuned"], texts["temper"], error)
        if len(problems) > 1:
            means = {name: f"{statistics.geometric_mean(each):.2f}" for name, each in speed_ups.items()}
            print_row("Geometric mean", threads, "", "", "", means.get("tuned", "-"), means["temper"], "")
    return wrong


def megabytes(field: str) -> float:
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields[field].removesuffix("kB")) * 1024 / 1e6


def footprint(name: str, problem: Problem, threads: int) -> str:
    """Run it in a new process. What importing the runtime takes is left out."""
    runtime(name)
    before = megabytes("VmRSS")
    start = time.perf_counter()
    call = LOADERS[name](problem, threads)
    seconds = time.perf_counter() - start
    # ONNX Runtime lays out its memory for good in the second call.
    call()
    call()
    return f"{seconds:.2f} s, {megabytes('VmHWM') - before:.0f} MB, {megabytes('VmRSS') - before:.0f} MB"


def print_footprints(problems: list[Problem], threads: int, no_amx: bool) -> None:
    print_header("Load time, peak memory, resident memory", "File", "ONNX Runtime", "OpenVINO", "temper")
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, turn_off_amx if no_amx else None, max_tasks_per_child=1) as processes:
        for problem in problems:
            cells = [processes.submit(footprint, name, problem, threads).result() for name in LOADERS]
            files = problem.file.parent.glob(f"{problem.file.name}*")  # With its external data.
            print_row(problem.name, f"{sum(file.stat().st_size for file in files) / 1e6:.0f} MB", *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("models", type=Path, nargs="+", help="ONNX files, or folders with a model.onnx and an inputs.npz")
    add("--tokens", type=int, nargs="+", help=f"for models that take any number; default: {DEFAULT_TOKENS}")
    add("--threads", type=int, nargs="+", default=[1], help="the first is for the table of memory too")
    add("--rounds", type=int, default=20, help="0 leaves out the race")
    add("--budget", default="15s", help="for tuning each row; with 0, it takes the table as it is, if any")
    add("--table", type=Path, default=Path("temper-table.json"))
    add("--no-memory", action="store_true", help="leave out load times and memory")
    add("--no-amx", action="store_true", help="keep the peers from using AMX, as temper's kernels don't")
    given = parser.parse_args()
    if given.no_amx:
        turn_off_amx()
    for path in given.models:
        if not (path / "model.onnx").is_file() and not path.is_file():
            parser.error(f"{path} is neither a file nor a folder with a model.onnx")

    problems = [problem for path in given.models for problem in problems_of(path, given.tokens)]
    wrong = print_speeds(problems, given) if given.rounds > 0 else []
    if not given.no_memory:
        print()
        print_footprints(problems, given.threads[0], given.no_amx)
    report_amx(given.no_amx)
    if wrong:
        sys.exit(f"temper's outputs are too far from what they should be: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
