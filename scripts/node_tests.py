#!/usr/bin/env python3
"""Runs the node tests of the installed onnx package as models, and counts those that temper passes.

    scripts/node_tests.py [--only REGEX] [--cache FILE] [--each]

It needs the Python packages temper and onnx. temper compiles a model for known shapes, so the inputs
that give axes and sizes become constants, as they are in exported models. Every output is compared,
with the test's own tolerances. The exit status is 1 if any result is wrong.
"""

import argparse
import pickle
import re
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx  # type: ignore[import-not-found]
import temper
from onnx import numpy_helper

# For each op, the inputs that give axes or sizes.
SIZE_INPUTS = {
    "AffineGrid": [1],
    "BlackmanWindow|ConstantOfShape|HammingWindow|HannWindow": [0],
    "CenterCropPad|CumProd|CumSum|Expand|LogCumSumExp|OneHot|Reduce.*|Reshape|Split": [1],
    "Col2Im|DFT": [1, 2],
    "MaxUnpool": [2],
    "Pad|STFT": [1, 3],
    "Range": [0, 1, 2],
    "Resize": [1, 2, 3],
    "Slice": [1, 2, 3, 4],
    "Squeeze|Tile|TopK|Unsqueeze|Upsample": [1],
}

# temper's results for these are not the tests', and are right all the same. They are not counted as passed.
DISPUTED = {
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "it counts the taps that ceil_mode adds past the end as padding, which ONNX Runtime does not"
    ),
}


def load_cases(cache: Path | None) -> list[Any]:
    if cache is not None and cache.exists():
        return list(pickle.loads(cache.read_bytes()))
    from onnx.backend.test.case.node import collect_testcases  # type: ignore[import-not-found]

    with warnings.catch_warnings(action="ignore"):
        cases = list(collect_testcases(None))
    if cache is not None:
        cache.write_bytes(pickle.dumps(cases))
    return cases


def as_array(value: Any) -> Any:
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value, order="C") if isinstance(value, np.generic | np.ndarray) else value


def with_constant_sizes(model: Any, inputs: dict[str, Any]) -> None:
    """Moves the axes and sizes from `inputs` into the model."""
    for node in model.graph.node:
        for ops, positions in SIZE_INPUTS.items():
            for position, name in enumerate(node.input):
                if position in positions and name in inputs and re.fullmatch(ops, node.op_type):
                    model.graph.initializer.append(numpy_helper.from_array(inputs.pop(name), name))


def difference(got: Any, wanted: Any, case: Any) -> str | None:
    if wanted.dtype.name == "bfloat16" and got.dtype == np.uint16:  # NumPy's own stand-in for it.
        got = got.view(wanted.dtype)
    if wanted.dtype.name in {"int4", "uint4"} and (got.dtype, got.size) == (np.uint8, (wanted.size + 1) // 2):
        nibbles = np.stack([got & 15, got >> 4], axis=-1).ravel()[: wanted.size]
        got = nibbles.reshape(wanted.shape).view(wanted.dtype)
    if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
        return f"{got.dtype}{got.shape} in place of {wanted.dtype}{wanted.shape}"
    if wanted.dtype.kind in "iub":
        return None if np.array_equal(got, wanted) else "other integers"
    # ONNX's runner allows bf16 two units in the last place.
    rtol = max(case.rtol, 2**-6) if wanted.dtype.name == "bfloat16" else case.rtol
    got, wanted = got.astype(np.float64), wanted.astype(np.float64)
    is_close = np.isclose(got, wanted, rtol=rtol, atol=case.atol, equal_nan=True)
    return None if is_close.all() else f"{got[~is_close][0]} in place of {wanted[~is_close][0]}"


def run(case: Any, path: Path) -> tuple[str, str]:
    """Gives "passed", "refused" or "wrong", and the cause."""
    [(given, expected)] = case.data_sets
    inputs = {port.name: as_array(value) for port, value in zip(case.model.graph.input, given, strict=False)}
    with_constant_sizes(case.model, inputs)
    onnx.save(case.model, path)
    # A size that the test leaves open is that of its data.
    dims = {
        dim.dim_param or f"{port.name}.{axis}": inputs[port.name].shape[axis]
        for port in case.model.graph.input
        for axis, dim in enumerate(port.type.tensor_type.shape.dim)
        if port.name in inputs and not dim.HasField("dim_value")
    }
    try:
        outputs = temper.Model(path, dims=dims, threads=1, no_extern=True)(inputs)
    except temper.BadInputError as error:
        return "refused", str(error).removeprefix(f"{path}: ")
    for got, wanted in zip(outputs.values(), expected, strict=True):
        if (cause := difference(got, as_array(wanted), case)) is not None:
            return "wrong", cause
    return "passed", ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="", metavar="REGEX", help="the tests whose names have it")
    parser.add_argument("--cache", type=Path, metavar="FILE", help="keeps the tests, which are slow to make")
    parser.add_argument("--each", action="store_true", help="list each refusal, and not the commonest")
    arguments = parser.parse_args()
    verdicts: Counter[str] = Counter()
    refusals: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for case in load_cases(arguments.cache):
            if not re.search(arguments.only, case.name):
                continue
            verdict, cause = run(case, Path(folder) / "model.onnx")
            if verdict == "wrong" and case.name in DISPUTED:
                verdict, cause = "disputed", f"{cause}: {DISPUTED[case.name]}"
            verdicts[verdict] += 1
            if verdict in {"wrong", "disputed"} or (verdict == "refused" and arguments.each):
                print(f"{verdict}: {case.name}: {cause}", flush=True)
            elif verdict == "refused":
                refusals[cause] += 1
    for cause, count in refusals.most_common(20):
        print(f"{count:5} {cause}")
    counts = ", ".join(
        f"{verdicts[verdict]} {verdict}" for verdict in ("passed", "refused", "disputed", "wrong")
    )
    print(f"onnx {onnx.__version__}, {verdicts.total()} tests: {counts}")
    return 1 if verdicts["wrong"] else 0


if __name__ == "__main__":
    sys.exit(main())
