"""Small graphs whose work depends on their inputs' sizes, in ways that no polynomial follows."""

from dataclasses import dataclass, field

import numpy as np
from onnx import TensorProto
from onnx_models import model, node

LAST = 2**63 - 1


def numbers(*shape):
    return np.random.default_rng(shape).standard_normal(shape, "f4")


@dataclass
class Graph:
    nodes: list
    inputs: dict  # Shapes, with names for the open sizes.
    constants: dict = field(default_factory=dict)
    least: int = 0  # Of any open size.
    outputs: tuple = ("y",)

    def onnx_model(self):
        return model(self.nodes, self.inputs, self.constants, outputs=self.outputs)

    def dims(self):
        return sorted({size for shape in self.inputs.values() for size in shape if isinstance(size, str)})

    def inputs_at(self, sizes):
        return {
            name: numbers(*(sizes.get(size, size) for size in shape)) for name, shape in self.inputs.items()
        }


def counts(**values):
    """Vectors of one integer, as shapes are made of."""
    return {name: [value] for name, value in values.items()}


ROWS = node("n = Shape(x)", end=1)
AS_FLOAT = {"to": TensorProto.FLOAT}

GRAPHS = {
    "products": Graph(
        ["p = MatMul(x, w)", "q = Softmax(p)", node("t = Transpose(w)"), "y = MatMul(q, t)"],
        {"x": ["m", "k"], "w": ["k", "n"]},
        least=1,
    ),
    "new_by_total": Graph(
        [
            "start = Shape(past)",
            "new = Slice(x, start, end)",
            "column = Unsqueeze(new, one)",
            "all = Mul(column, x)",
            "y = Reshape(all, flat)",
        ],
        {"past": ["past"], "x": ["total"]},
        counts(end=2**62, one=1, flat=-1),
    ),
    "frames": Graph(
        ["y = STFT(x, step, , length)"], {"x": [1, "samples", 1]}, {"step": 8, "length": 16}, least=16
    ),
    "resized_rows": Graph(
        ["y = Resize(x, , scales)"], {"x": ["rows", 3]}, {"scales": np.array([0.25, 1], "f4")}, least=4
    ),
    "broadcast": Graph(
        ["p = Mul(x, row)", "y = Add(p, column)"], {"x": ["m", "n"], "row": ["n"], "column": ["m", 1]}
    ),
    "convolutions": Graph(
        [
            node("a = Conv(x, w)", pads=[1] * 4, strides=[2, 2]),
            "b = Relu(a)",
            node("c = MaxPool(b)", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
            node("y = Conv(c, depthwise)", group=8, auto_pad="SAME_UPPER", strides=[3, 2]),
            "mean = GlobalAveragePool(y)",
        ],
        {"x": [1, 3, "h", "w"]},
        {"w": numbers(8, 3, 3, 3), "depthwise": numbers(8, 1, 3, 3)},
        least=1,
        outputs=("y", "mean"),
    ),
    "resize": Graph(
        [node("y = Resize(x, , scales)", mode="linear")],
        {"x": [1, 2, "h", "w"]},
        {"scales": np.array([1, 1, 1.5, 0.75], "f4")},
        least=2,
    ),
    "window": Graph(
        ["y = Slice(x, back, last, first)", "head = Slice(x, first, most, first)"],
        {"x": ["n", 3]},
        counts(back=-20, last=LAST, first=0, most=37),
        outputs=("y", "head"),
    ),
    "halves": Graph(
        [ROWS, "half = Div(n, two)", "y = Slice(x, first, half)", "odd = Slice(x, one, n, first, two)"],
        {"x": ["n", 3]},
        counts(first=0, one=1, two=2),
        outputs=("y", "odd"),
    ),
    "clamp": Graph(
        [
            ROWS,
            node("m = Shape(z)", end=1),
            "both = Min(n, m)",
            "a = Slice(x, first, both)",
            "b = Slice(z, first, both)",
            "y = Sub(a, b)",
        ],
        {"x": ["n", 2], "z": ["m", 2]},
        counts(first=0),
    ),
    "blocks": Graph(
        [
            ROWS,
            "negative = Neg(n)",
            "missing = Mod(negative, block)",
            node("pads = Concat(first, missing)", axis=0),
            "padded = Pad(x, pads)",
            "y = Reshape(padded, in_blocks)",
        ],
        {"x": ["n"]},
        counts(first=0, block=16) | {"in_blocks": [-1, 16]},
        least=1,
    ),
    "size_as_a_value": Graph(
        [ROWS, node("real = Cast(n)", **AS_FLOAT), "root = Sqrt(real)", "y = Div(x, root)"], {"x": ["n", 4]}
    ),
    "ramp": Graph(
        [
            ROWS,
            "count = Squeeze(n)",
            "steps = Range(zero, count, three)",
            "some = Gather(x, steps)",
            node("real = Cast(steps)", **AS_FLOAT),
            "y = Add(some, real)",
        ],
        {"x": ["n"]},
        {"zero": 0, "three": 3},
    ),
    "threshold": Graph(
        [ROWS, "is_long = Greater(n, most)", "flipped = Neg(x)", "y = Where(is_long, flipped, x)"],
        {"x": ["n"]},
        counts(most=50),
    ),
    "triangle": Graph(
        [
            ROWS,
            node("square = Concat(n, n)", axis=0),
            "ones = Expand(one, square)",
            node("lower = Trilu(ones)", upper=0),
            "y = MatMul(lower, x)",
        ],
        {"x": ["n", 2]},
        {"one": np.float32(1 / 8)},
        least=1,
    ),
}
