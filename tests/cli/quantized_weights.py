"""Small seeded models with quantised weights, each with the result that NumPy works out for it."""

from dataclasses import dataclass, field

import numpy as np
from onnx import TensorProto, numpy_helper
from onnx_models import declared_like, model, node

CODES = {"u4": 21, "i4": 22, "u8": TensorProto.UINT8, "i8": TensorProto.INT8}
RANGES = {"u4": (0, 16), "i4": (-8, 8), "u8": (0, 256), "i8": (-128, 128)}


def packed(integers, bits=4):
    """Along the last axis, with the first in the lowest bits of a byte."""
    count = 8 // bits
    whole = np.pad(integers, [(0, 0)] * (integers.ndim - 1) + [(0, -integers.shape[-1] % count)])
    parts = whole.reshape(*whole.shape[:-1], -1, count) & (2**bits - 1)
    return (parts << bits * np.arange(count)).sum(-1).astype("u1")


def stored(integers, dtype):
    """By hand, since older releases of onnx lack the 4-bit dtypes."""
    raw = packed(integers.ravel(), int(dtype[1])).tobytes()
    return TensorProto(dims=integers.shape, data_type=CODES[dtype], raw_data=raw)


def spread(each_block, block_size, axis, size):
    return np.repeat(each_block, block_size, axis).take(range(size), axis)


@dataclass
class Case:
    nodes: list
    inputs: dict
    constants: dict
    expected: np.ndarray
    real_weights: np.ndarray = field(default=None)

    def model(self):
        inputs = [declared_like(*item) for item in self.inputs.items()]
        made = model(self.nodes, inputs, opset=21)
        made.graph.output[0].ClearField("type")
        made.opset_import.add(domain="com.microsoft", version=1)
        made.ir_version = 10
        for name, value in self.constants.items():
            tensor = made.graph.initializer.add()
            tensor.CopyFrom(value if isinstance(value, TensorProto) else numpy_helper.from_array(value))
            tensor.name = name
        return made


def matmul_nbits(k=96, n=7, rows=(2, 3), bits=4, block_size=32, zero_points=None, dtype="f4", **options):
    """`zero_points` is "packed" or "float". The options are flat, bias, shuffled, seed and accuracy_level."""
    random = np.random.default_rng(options.get("seed", k))
    blocks = -(-k // block_size)
    integers = random.integers(0, 2**bits, (n, blocks * block_size))
    scales = random.uniform(-0.1, 0.1, (n, blocks)).astype(dtype)
    zeros = np.full((n, blocks), 2 ** (bits - 1))
    constants = {"b": packed(integers, bits).reshape(n, blocks, -1), "s": scales}
    if zero_points == "packed":
        zeros = random.integers(0, 2**bits, (n, blocks))
        constants["z"] = packed(zeros, bits)
    elif zero_points == "float":
        zeros = constants["z"] = random.uniform(0, 2**bits, (n, blocks)).astype(dtype)
    if options.get("flat"):
        constants |= {name: constants[name].ravel() for name in constants if name != "b"}
    groups = np.arange(k, dtype="i4") // block_size
    if options.get("shuffled"):
        groups = constants["g"] = random.permutation(groups)
    if options.get("bias"):
        constants["bias"] = random.normal(size=n).astype(dtype)
    x = random.normal(size=(*rows, k)).astype(dtype)
    w = (integers[:, :k] - zeros[:, groups].astype("f8")) * scales[:, groups]
    names = ", ".join(name if name in constants else "" for name in ["b", "s", "z", "g", "bias"])
    attributes = {"K": k, "N": n, "bits": bits, "block_size": block_size}
    attributes["accuracy_level"] = options.get("accuracy_level", 0)
    made = node(f"y = com.microsoft.MatMulNBits(x, {names.rstrip(', ')})", **attributes)
    return Case([made], {"x": x}, constants, x @ w.T + constants.get("bias", 0), w)


def gather_block_quantized(dtype, shape=(9, 48), bits=4, has_zero_points=True, axes=(0, -1)):
    """`axes` are the one to gather along and the one that is in blocks."""
    random = np.random.default_rng(sum(shape))
    low, high = (0, 2**bits) if dtype == "u8" else RANGES[dtype]
    gather_axis, axis = axes
    counts = list(shape)
    counts[axis] = -(-shape[axis] // 16)
    integers, zeros = random.integers(low, high, shape), random.integers(low, high, counts)
    scales = random.uniform(-0.1, 0.1, counts).astype("f4")
    hold = (lambda values: packed(values, bits)) if dtype == "u8" else (lambda values: stored(values, dtype))
    constants = {"data": hold(integers), "s": scales}
    if has_zero_points:
        constants["z"] = hold(zeros)
    else:
        zeros[...] = high // 2 if dtype == "u8" else 0
    table = (integers - spread(zeros, 16, axis, shape[axis])) * spread(scales, 16, axis, shape[axis])
    indices = random.integers(-shape[gather_axis], shape[gather_axis], (2, 5))
    made = node(
        f"y = com.microsoft.GatherBlockQuantized(data, ids, s{', z' * has_zero_points})",
        block_size=16,
        gather_axis=gather_axis,
        quantize_axis=axis,
        **({} if bits == 4 else {"bits": bits}),
    )
    return Case([made], {"ids": indices}, constants, table.take(indices, gather_axis), table)


def dequantized(dtype, shape, axis=None, block_size=0, has_zero_points=True):
    """Its one node gives `w`. With no axis, it has one scale."""
    random = np.random.default_rng(sum(shape))
    if axis is None:
        counts = []
    elif block_size:
        counts = [-(-size // block_size) if i == axis else size for i, size in enumerate(shape)]
    else:
        counts = [shape[axis]]
    integers = random.integers(*RANGES[dtype], shape)
    zeros = np.asarray(random.integers(*RANGES[dtype], counts) * has_zero_points)
    scales = np.asarray(random.uniform(0.01, 0.1, counts), "f4")

    def for_each_element(values):
        if block_size:
            return spread(values, block_size, axis, shape[axis])
        return values.reshape([-1 if i == axis else 1 for i in range(len(shape))])

    constants = {"q": stored(integers, dtype), "s": scales}
    if has_zero_points:
        constants["z"] = stored(zeros, dtype)
    made = node(f"w = DequantizeLinear({', '.join(constants)})", axis=axis or 0, block_size=block_size)
    w = (integers - for_each_element(zeros)) * for_each_element(scales)
    return Case([made], {}, constants, w, w)
