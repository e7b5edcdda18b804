#!/usr/bin/env python3
"""Races text encoders on temper against ONNX Runtime's CPU provider and OpenVINO, in f32, in Markdown.

It needs `pip install . onnxruntime openvino`. Run nothing else meanwhile. All are called from Python.
Before each turn the others' threads are left to fall asleep, and a call refills the caches.
"""

import argparse
import itertools
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-not-found]
import temper

CALLS_A_TURN = 3


def wait_until_idle() -> None:
    """ONNX Runtime's threads spin for tens of milliseconds after a run."""
    while True:
        used = time.process_time()
        time.sleep(0.005)
        if time.process_time() - used < 0.001:
            return


def turn(call: Callable[[], object]) -> float:
    wait_until_idle()
    call()
    seconds = []
    for _ in range(CALLS_A_TURN):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def race(calls: list[Callable[[], object]], rounds: int) -> list[list[float]]:
    seconds: list[list[float]] = [[] for _ in calls]
    random = np.random.default_rng(0)
    for _ in range(rounds):
        for side in random.permutation(len(calls)):
            seconds[side].append(turn(calls[side]))
    return seconds


def ratio_text(theirs: list[float], ours: list[float]) -> str:
    """The median of the rounds' ratios, with the sign test's 95% interval."""
    ratios = sorted(a / b for a, b in zip(theirs, ours, strict=True))
    outside = max(int((len(ratios) - 1.96 * len(ratios) ** 0.5) / 2) - 1, 0)
    return f"{statistics.median(ratios):.2f} ({ratios[outside]:.2f} to {ratios[-1 - outside]:.2f})"


def openvino_call(model: str, inputs: dict[str, Any], threads: int) -> Callable[[], Any]:
    """It is told the sizes, as temper is. Pinning would bind the thread that all three share."""
    # Without this module, importing OpenVINO sends no usage data.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino  # type: ignore[import-not-found]

    core = openvino.Core()
    graph = core.read_model(model)
    graph.reshape({name: list(array.shape) for name, array in inputs.items()})
    options = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_CPU_PINNING": False,
    }
    request = core.compile_model(graph, "CPU", options).create_infer_request()
    return partial(request.infer, inputs, share_inputs=True, share_outputs=True)


def row(model: str, threads: int, tokens: int, given: argparse.Namespace) -> list[object]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    ports = session.get_inputs()
    dims = dict(zip(ports[0].shape, (1, tokens), strict=True))
    ids = np.random.default_rng(0).integers(1000, 20000, (1, tokens))
    known = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    inputs = {port.name: known[port.name] for port in ports}

    temper.tune(model, table=given.table, dims=dims, threads=threads, budget=given.budget, no_extern=True)
    tuned, untuned = (temper.Model(model, table, dims=dims, threads=threads) for table in (given.table, None))
    difference = np.abs(tuned(inputs)[tuned.outputs[0]] - session.run(None, inputs)[0]).max()
    peer_calls: list[Callable[[], object]] = [
        partial(session.run, None, inputs),
        openvino_call(model, inputs, threads),
    ]
    *peers, ours, plain = race([*peer_calls, partial(tuned, inputs), partial(untuned, inputs)], given.rounds)
    better = min(peers, key=statistics.median)
    times = [f"{1e3 * statistics.median(side):.1f} ms" for side in (*peers, ours)]
    ratios = [ratio_text(better, side) for side in (ours, plain)]
    return [model, threads, tokens, *times, *ratios, f"{difference:.0e}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models", nargs="+", help="whose inputs have two named axes: the batch and the tokens"
    )
    parser.add_argument("--tokens", type=int, nargs="+", default=[128])
    parser.add_argument("--threads", type=int, nargs="+", default=[1])
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--budget", default="15s", help="for tuning each row")
    parser.add_argument("--table", default="temper-table.json")
    given = parser.parse_args()
    print("| Model | Threads | Tokens | ONNX Runtime | OpenVINO | temper | Speed-up | Untuned | Difference |")
    print("|---" * 9 + "|")
    for model, threads, tokens in itertools.product(given.models, given.threads, given.tokens):
        print("| " + " | ".join(map(str, row(model, threads, tokens, given))) + " |", flush=True)


if __name__ == "__main__":
    main()
