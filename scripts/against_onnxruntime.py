#!/usr/bin/env python3
"""Races a BERT-like encoder on temper against ONNX Runtime's CPU provider, in Markdown.

It needs `pip install . onnxruntime`. Run nothing else meanwhile. Both are called from Python, and make their
own outputs. Before each turn the other's threads are left to fall asleep, and a call refills the caches.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--tokens", type=int, nargs="+", default=[16, 128])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--budget", default="4m", help="for tuning; 0 uses the table as it is")
    parser.add_argument("--table", default="temper-table.json")
    given = parser.parse_args()
    if given.budget != "0":
        dims = {"batch_size": 1, "sequence_length": given.tokens}
        temper.tune(
            given.model,
            table=given.table,
            dims=dims,
            threads=given.threads,
            budget=given.budget,
            no_extern=True,
        )

    print(f"ONNX Runtime {onnxruntime.__version__}\n")
    print("| Threads | Tokens | ONNX Runtime | temper | Speed-up | Untuned | Largest difference |")
    print("|---" * 7 + "|")
    for threads in given.threads:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(given.model, options, providers=["CPUExecutionProvider"])
        for tokens in given.tokens:
            load = partial(
                temper.Model, given.model, dims={"batch_size": 1, "sequence_length": tokens}, threads=threads
            )
            tuned, untuned = load(table=given.table), load()
            ids = np.random.default_rng(0).integers(1000, 20000, (1, tokens))
            inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            difference = np.abs(tuned(inputs)[tuned.outputs[0]] - session.run(None, inputs)[0]).max()
            theirs, ours, plain = race(
                [partial(session.run, None, inputs), partial(tuned, inputs), partial(untuned, inputs)],
                given.rounds,
            )
            cells = [threads, tokens, *(f"{1e3 * statistics.median(side):.2f} ms" for side in (theirs, ours))]
            cells += [ratio_text(theirs, ours), ratio_text(theirs, plain), f"{difference:.0e}"]
            print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main()
