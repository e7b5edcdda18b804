#!/usr/bin/env python3
"""Races attention against PyTorch's scaled_dot_product_attention and ONNX Runtime's kernels, in Markdown.

It needs `pip install . onnx onnxruntime torch`. ONNX Runtime runs each of its ops that can do the case, in
the layout that the op takes, and the fastest counts: ONNX's Attention, and its own MultiHeadAttention and
GroupQueryAttention. All are called from Python, and each one's time for a call on one token is taken off.

A workload is in f32, with no attribute but is_causal. A mask with a row for each query is causal, and one
with a single row pads the last quarter of the keys. The exit status is 1 if a result differs from PyTorch's.
"""

import argparse
import re
import statistics
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from layers_against_runtimes import TURN_SECONDS, workloads_of
from onnx_layers import Array, aligned
from racing import (
    Call,
    Tensors,
    difference,
    onnxruntime_session,
    print_header,
    print_row,
    race,
    runtime,
    seconds_of,
    speed_up,
)

TOLERANCE = 1e-4
SUITE = Path(__file__).parents[1] / "import/suites/attention.suite"  # `temper list attention` gives the op.


@dataclass
class Case:
    q: Array
    k: Array
    v: Array
    mask: Array | None
    is_causal: bool

    def inputs(self) -> list[Array]:
        return [self.q, self.k, self.v] + ([] if self.mask is None else [self.mask])

    def on_one_token(self) -> "Case":
        q, k, v, *mask = (aligned(array[:1, :1, :1, :16]) for array in self.inputs())
        return replace(self, q=q, k=k, v=v, mask=aligned(mask[0][..., :1]) if mask else None)


@dataclass
class Side:
    call: Call
    result: Array  # As [batch, heads, length, size].


def case_of(workload: str) -> Case:
    if not re.fullmatch(r"attention( \d+x\d+x\d+x\d+){3,4}( is_causal=1)?", workload):
        sys.exit(f"{workload}: needs attention on inputs of f32 with 4 axes, and no attribute but is_causal")
    shapes = [tuple(map(int, word.split("x"))) for word in workload.split() if word[0].isdigit()]
    random = np.random.default_rng(0)
    q, k, v = (aligned(random.standard_normal(shape, np.float32)) for shape in shapes[:3])
    mask = None
    if len(shapes) > 3:
        rows, keys = shapes[3][2:]
        seen = np.tri(rows, keys, keys - rows, dtype=bool) if rows > 1 else np.arange(keys) < 0.75 * keys
        added = np.where(seen, 0, np.finfo(np.float32).min).astype(np.float32)
        mask = aligned(np.broadcast_to(added, shapes[3]))
    return Case(q, k, v, mask, "is_causal" in workload)


def on_temper(case: Case, threads: int, table: Path | None) -> Side:
    inputs = case.inputs()
    shapes = " ".join("x".join(map(str, array.shape)) for array in inputs)
    workload = f"attention {shapes} is_causal={int(case.is_causal)}"
    plan = runtime("temper").Plan(workload, table, threads=threads, no_extern=True)
    output = aligned(plan(*inputs))
    return Side(lambda: plan(*inputs, out=output), output)


def on_torch(case: Case, threads: int) -> Side:
    torch = runtime("torch")
    torch.set_num_threads(threads)
    inputs = [torch.from_numpy(array) for array in case.inputs()]
    options = {"is_causal": case.is_causal, "enable_gqa": case.q.shape[1] != case.k.shape[1]}
    attend = torch.nn.functional.scaled_dot_product_attention
    return Side(lambda: attend(*inputs, **options), attend(*inputs, **options).numpy())


def on_onnxruntime(node: Any, inputs: Tensors, outputs: Tensors, threads: int) -> Call:
    helper = runtime("onnx").helper
    edges = [
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in tensors.items()
        ]
        for tensors in (inputs, outputs)
    ]
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(helper.make_graph([node], "one", *edges), opset_imports=opsets, ir_version=10)
    session = onnxruntime_session(model.SerializeToString(), threads)
    binding = session.io_binding()
    value_of = runtime("onnxruntime").OrtValue.ortvalue_from_numpy
    for name, array in inputs.items():
        binding.bind_ortvalue_input(name, value_of(array))
    for name, array in outputs.items():
        binding.bind_ortvalue_output(name, value_of(array))
    binding.kept_alive = inputs, outputs
    session.run_with_iobinding(binding)
    return lambda: session.run_with_iobinding(binding)


def heads_merged(array: Array) -> Array:
    return aligned(array.swapaxes(1, 2).reshape(array.shape[0], array.shape[2], -1))


def onnxruntime_sides(case: Case, threads: int) -> dict[str, Side]:
    batch, heads, queries, _ = case.q.shape
    _, kv_heads, keys, value_size = case.v.shape
    mask = {}
    if case.mask is not None:  # Its ops need a row for each query.
        mask["mask"] = aligned(np.broadcast_to(case.mask, (*case.mask.shape[:2], queries, keys)))
    sides = {}

    def add(op: str, names: list[str], inputs: Tensors, more: Tensors, **attributes: object) -> None:
        is_merged = inputs["q"].ndim == 3
        y: Array = np.zeros((batch, heads, queries, value_size), np.float32)
        y = heads_merged(y) if is_merged else aligned(y)
        domain = "" if op == "Attention" else "com.microsoft"
        node = runtime("onnx").helper.make_node(op, names, ["y", *more], domain=domain, **attributes)
        call = on_onnxruntime(node, inputs, {"y": y} | more, threads)
        sides[op] = Side(call, y.reshape(batch, queries, heads, -1).swapaxes(1, 2) if is_merged else y)

    inputs = {"q": case.q, "k": case.k, "v": case.v} | mask
    add("Attention", list(inputs), inputs, {}, is_causal=int(case.is_causal))
    if case.is_causal and queries != keys:  # Its own ops align the last query with the last key.
        return sides
    inputs = inputs | {"q": heads_merged(case.q)}
    if heads == kv_heads:
        names = ["q", "k", "v", *(["", "", "mask"] if mask else [])]
        add("MultiHeadAttention", names, inputs, {}, num_heads=heads, unidirectional=int(case.is_causal))
    if not mask and (case.is_causal or queries == 1) and case.k.shape == case.v.shape:
        past = {"past_k": aligned(case.k), "past_v": aligned(case.v)}
        inputs |= {
            "k": heads_merged(case.k[:, :, -queries:]),
            "v": heads_merged(case.v[:, :, -queries:]),
        } | past
        inputs |= {"last": np.full(batch, keys - 1, np.int32), "total": np.array([keys], np.int32)}
        in_place = {"present_k": past["past_k"], "present_v": past["past_v"]}
        add("GroupQueryAttention", list(inputs), inputs, in_place, num_heads=heads, kv_num_heads=kv_heads)
    return sides


def sides_of(case: Case, threads: int, table: Path | None) -> dict[str, Side]:
    ours_and_torch = {"temper": on_temper(case, threads, table), "PyTorch": on_torch(case, threads)}
    return ours_and_torch | onnxruntime_sides(case, threads)


def race_case(label: str, case: Case, threads: int, given: argparse.Namespace) -> list[str]:
    """Prints a row, and gives those whose results are wrong."""
    idle = sides_of(case.on_one_token(), 1, None)
    sides = sides_of(case, threads, given.table)
    calls = {name: side.call for name, side in sides.items()}
    calls_a_turn = max(1, round(TURN_SECONDS / min(map(seconds_of, calls.values()))))
    whole = race(calls, given.rounds, threads, calls_a_turn)
    seconds = {}
    for name, times in whole.items():
        overhead = min(seconds_of(idle[name].call) for _ in range(100))
        seconds[name] = [max(time - overhead, time / 10) for time in times]
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    best_op = min(list(sides)[2:], key=medians.__getitem__)
    peers = ["PyTorch", best_op]
    times_text = [f"{1e6 * medians[name]:.0f} us" for name in [*peers, "temper"]]
    ratios = [speed_up(seconds[peer], seconds["temper"])[1] for peer in peers]
    print_row(label, threads, best_op, *times_text, *ratios)
    expected = {"y": sides["PyTorch"].result}
    return [
        f"{name} on {label}"
        for name, side in sides.items()
        if difference({"y": side.result}, expected) > TOLERANCE
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("suites", nargs="*", default=[str(SUITE)], help="files of workloads; default: the suite attention")
    add("--only", default="", help="a regular expression that a label must contain")
    add("--threads", type=int, nargs="+", default=[1])
    add("--rounds", type=int, default=20)
    add("--table", type=Path, help="for temper; default: none")
    given = parser.parse_args()
    peers = ["PyTorch", "ONNX Runtime"]
    print_header(
        "Workload", "Threads", "ONNX Runtime's op", *peers, "temper", *(f"Over {peer}" for peer in peers)
    )
    wrong = []
    for label, workload in workloads_of(given.suites).items():
        if re.search(given.only, label):
            for threads in given.threads:
                wrong += race_case(label, case_of(workload), threads, given)
    if wrong:
        sys.exit(f"these results differ from PyTorch's: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
