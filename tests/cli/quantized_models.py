"""Builds small quantised models. Their scales are powers of two, so that floats hold every sum exactly."""

import numpy as np
from onnx_models import declared_like, model, node


def integers(random, dtype, *shape):
    limits = np.iinfo(dtype)
    return random.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def quantized(x, scale, zero_point):
    limits = np.iinfo(zero_point.dtype)
    return np.clip(np.rint(x / scale) + zero_point, limits.min, limits.max).astype(zero_point.dtype)


def dequantized(x, scale, zero_point):
    return (x.astype("i4") - zero_point).astype("f4") * scale


def convolved(x, w, pad=0):
    x = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    windows = np.lib.stride_tricks.sliding_window_view(x, w.shape[2:], axis=(2, 3))
    return np.einsum("nchwij,mcij->nmhw", windows, w)


def one_node(op, *inputs, constant=(), opset=21, **attributes):
    """The model, and what it is to be given. An input may be None. `constant` has the numbers of some."""
    named = {f"i{i}": np.asarray(array) for i, array in enumerate(inputs) if array is not None}
    names = ", ".join("" if array is None else f"i{i}" for i, array in enumerate(inputs))
    constants = {f"i{i}": named.pop(f"i{i}") for i in constant if f"i{i}" in named}
    ports = [declared_like(name, array) for name, array in named.items()]
    return model([node(f"y = {op}({names})", **attributes)], ports, constants, opset=opset), named
