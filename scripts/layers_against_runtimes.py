#!/usr/bin/env python3
"""Races the workloads of a suite, such as int8, int4 or bf16, against ONNX Runtime and OpenVINO, in Markdown.

It needs `pip install . onnx onnxruntime openvino`. Each runtime gets the workload as a small ONNX model, with
its inputs and its output bound beforehand. All are called from Python, and each one's time for a call that
does next to nothing is taken off. So is the share of a peer's convolution that its profiler puts down to
changes of layout, which a whole model would not need. Caches are warm, whatever the suite says.

ONNX Runtime has no bf16 kernels for x86, so it runs those workloads in f32. The exit status is 1 if temper's
result differs from ONNX Runtime's by more than 2% of its largest value. That result comes from a run whose
8-bit sums don't saturate. The peers are timed with their defaults, and stderr says where those differ too.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from onnx_layers import Array, Layer, UnknownLayerError, aligned, widened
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
    seconds_of,
    speed_up,
    turn_off_amx,
)

# Rounding x to 8 bits, or the result to bf16, is well within this. A model that is spelt wrongly is not.
TOLERANCE = 0.02
TURN_SECONDS = 0.002
PROFILED_CALLS = 20
PEERS = {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}


def suite_text(suite: str) -> str:
    if Path(suite).is_file():
        return Path(suite).read_text()
    command = [str(Path(runtime("temper").__file__).parent / "bin/temper"), "list", suite]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result.stdout


def workloads_of(suites: list[str]) -> dict[str, str]:
    """By their labels. With several suites, those start with the suite's name."""
    workloads = {}
    lines = [(suite, line.partition("#")[0]) for suite in suites for line in suite_text(suite).splitlines()]
    for suite, line in lines:
        workload = " ".join(
            word for word in line.split() if not word.startswith(("name=", "cache=", "count="))
        )
        label = next(iter(re.findall(r"name=(\S+)", line)), workload)
        if workload:
            workloads[f"{suite} {label}" if len(suites) > 1 else label] = workload
    return workloads


@dataclass
class Side:
    call: Call
    output: Array  # Which each call writes.
    layout_share: float = 0  # Of its time, which it spends on moving images to and from a layout of its own.


def layout_share(nodes: Iterable[tuple[str, float]]) -> float:
    """`nodes` are the op and the time of each."""
    times = [(op.startswith(("Transpose", "Reorder")), time) for op, time in nodes]
    return sum(time for moves, time in times if moves) / (sum(time for _, time in times) or 1)


def on_temper(workload: str, layer: Layer, threads: int, table: Path | None) -> Side:
    """All that is constant in the model is among the plan's weights."""
    load = partial(runtime("temper").Plan, workload, table, threads=threads, no_extern=True)
    inputs = list(layer.inputs.values())
    arguments = zip(load(weights=layer.weights).inputs, layer.arguments, strict=True)
    constants = {name: array for name, array in arguments if not any(array is each for each in inputs)}
    plan = load(weights=layer.weights | constants)
    output = aligned(plan(*inputs))
    return Side(lambda: plan(*inputs, out=output), output)


def onnxruntime_layout_share(model: bytes, inputs: Tensors, threads: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        session = onnxruntime_session(model, threads, Path(folder, "profile"))
        for _ in range(PROFILED_CALLS):
            session.run(None, inputs)
        events = json.loads(Path(session.end_profiling()).read_text())
    times = defaultdict(list)
    for event in events:
        if event["name"].endswith("_kernel_time"):
            times[event["args"]["op_name"], event["name"]].append(event["dur"])
    return layout_share((op, statistics.median(each)) for (op, _), each in times.items())


def on_onnxruntime(layer: Layer, like: Array, threads: int) -> Side:
    model = layer.model(like)
    session = onnxruntime_session(model, threads)
    inputs = {name: aligned(widened(array)) for name, array in layer.inputs.items()}
    output = aligned(np.zeros_like(widened(like)))
    binding = session.io_binding()
    value_of = runtime("onnxruntime").OrtValue.ortvalue_from_numpy
    for name, array in inputs.items():
        binding.bind_ortvalue_input(name, value_of(array))
    binding.bind_ortvalue_output(session.get_outputs()[0].name, value_of(output))
    binding.kept_alive = inputs
    share = onnxruntime_layout_share(model, inputs, threads) if layer.is_convolution else 0
    return Side(lambda: session.run_with_iobinding(binding), output, share)


def on_openvino(layer: Layer, like: Array, threads: int) -> Side:
    openvino = runtime("openvino")
    graph = openvino.Core().read_model(layer.model(like))
    options: dict[str, object] = {} if layer.may_quantize_x else {"DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}
    if layer.dtype in {"bf16", "f16"}:
        options["INFERENCE_PRECISION_HINT"] = layer.dtype
        edges = openvino.preprocess.PrePostProcessor(graph)
        for edge in [*map(edges.input, layer.inputs), edges.output()]:
            edge.tensor().set_element_type(getattr(openvino.Type, layer.dtype))
        graph = edges.build()

    def load(is_profiled: bool) -> tuple[Any, Call]:
        request = openvino_request(graph, threads, PERF_COUNT=is_profiled, **options)
        for name, array in layer.inputs.items():
            request.get_tensor(name).data.view(array.dtype)[...] = array
        # The usual method gathers the results in a dictionary, which takes longer than a small layer does.
        return request, partial(openvino._pyopenvino.InferRequest.infer, request, {}, True, False)

    request, call = load(is_profiled=False)
    side = Side(call, request.get_output_tensor().data.view(like.dtype))
    if layer.is_convolution:
        profiled, call = load(is_profiled=True)
        for _ in range(PROFILED_CALLS):
            call()
        nodes = profiled.profiling_info
        side.layout_share = layout_share((node.node_type, node.real_time.total_seconds()) for node in nodes)
    return side


def prepare(workload: str, layer: Layer, threads: int, table: Path | None) -> tuple[dict[str, Side], float]:
    """With the difference between temper's result and ONNX Runtime's."""
    sides = {"temper": on_temper(workload, layer, threads, table)}
    sides["onnxruntime"] = on_onnxruntime(layer, sides["temper"].output, threads)
    sides["openvino"] = on_openvino(layer, sides["temper"].output, threads)
    for side in sides.values():
        side.call()
    exact = onnxruntime_session(layer.model(sides["temper"].output), 1, is_exact=True)
    [result] = exact.run(None, {name: widened(array) for name, array in layer.inputs.items()})
    expected = {"y": result.astype(float)}
    errors = {name: difference({"y": widened(side.output)}, expected) for name, side in sides.items()}
    for name, title in PEERS.items():
        if errors[name] > TOLERANCE:
            print(f"{workload}: {title} differs by {errors[name]:.0e}", file=sys.stderr)
    return sides, errors["temper"]


def net_seconds(sides: dict[str, Side], layer: Layer, rounds: int, threads: int) -> dict[str, list[float]]:
    trivial = "add 1 1" if len(layer.inputs) > 1 else "relu 1"
    idle, _ = prepare(trivial, Layer(trivial, 0), 1, None)
    calls_a_turn = max(3, round(TURN_SECONDS / min(seconds_of(side.call) for side in sides.values())))
    calls = {name: side.call for name, side in sides.items()}
    seconds = race(
        calls | {f"idle {name}": side.call for name, side in idle.items()}, rounds, threads, calls_a_turn
    )
    # A layer that takes far less than a call does can't be timed from Python.
    return {
        name: [
            max(whole - overhead, whole / 10) * (1 - side.layout_share)
            for whole, overhead in zip(seconds[name], seconds[f"idle {name}"], strict=True)
        ]
        for name, side in sides.items()
    }


def print_speeds(workloads: dict[str, str], given: argparse.Namespace) -> list[str]:
    """Gives the labels of the workloads that temper got wrong."""
    print_header(
        "Workload", "Threads", *PEERS.values(), "temper", *(f"Over {peer}" for peer in PEERS.values())
    )
    classes: dict[tuple[str, int], list[list[float]]] = defaultdict(list)
    wrong = []
    for label, workload in workloads.items():
        layer = Layer(workload, given.zero_point)
        for threads in given.threads:
            sides, error = prepare(workload, layer, threads, given.table)
            if error > TOLERANCE:
                wrong.append(label)
            seconds = net_seconds(sides, layer, given.rounds, threads)
            times = [f"{1e6 * statistics.median(seconds[name]):.0f} us" for name in [*PEERS, "temper"]]
            ratios, texts = zip(*(speed_up(seconds[peer], seconds["temper"]) for peer in PEERS), strict=True)
            classes[label.partition(".")[0], threads].append([*ratios, min(ratios)])
            print_row(label, threads, *times, *texts)
    print()
    print_header("Class", "Threads", *(f"Over {peer}" for peer in [*PEERS.values(), "the better"]))
    for key, rows in classes.items():
        print_row(*key, *(f"{statistics.geometric_mean(column):.2f}" for column in zip(*rows, strict=True)))
    return wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("suites", nargs="+", help="built-in suites, or files with a workload on each line")
    add("--only", default="", help="a regular expression that a label must contain")
    add("--threads", type=int, nargs="+", default=[1])
    add("--rounds", type=int, default=20)
    add("--table", type=Path, help="for temper; default: none")
    add(
        "--zero-point",
        type=int,
        default=0,
        help="of u8 activations; 0, as after a relu, suits the peers best",
    )
    add("--no-amx", action="store_true", help="keep the peers from using AMX, as temper's kernels don't")
    given = parser.parse_args()
    if given.no_amx:
        turn_off_amx()
    workloads = {
        label: text for label, text in workloads_of(given.suites).items() if re.search(given.only, label)
    }
    try:
        wrong = print_speeds(workloads, given)
    except UnknownLayerError as error:
        sys.exit(str(error))
    report_amx(given.no_amx)
    if wrong:
        sys.exit(f"temper's results differ from ONNX Runtime's by over {TOLERANCE:.0%}: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
