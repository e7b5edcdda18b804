"""`temper run` against NumPy, which shares no code and no geometry with temper's own references."""

import math
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view


def softmax(x, axis):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def windows(x, kernel, strides, pads, fill):
    padded = np.pad(x, [(0, 0), (0, 0), pads[0::2], pads[1::2]], constant_values=fill)
    return sliding_window_view(padded, kernel, (2, 3))[:, :, :: strides[0], :: strides[1]]


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


CASES = {
    "dense 13x70 35x70 35": lambda x, w, b: x @ w.T + b,
    "dense 2x70 70x35 transpose_b=false": lambda x, w: x @ w,
    "batch_matmul 2x1x9x20 3x11x20": lambda a, b: a @ b.swapaxes(-1, -2),
    "batch_matmul 3x20x9 20x11 transpose_a=true transpose_b=false": lambda a, b: a.swapaxes(-1, -2) @ b,
    "softmax 5x77": lambda x: softmax(x, -1),
    "softmax 3x10x21 axis=1": lambda x: softmax(x, 1),
    "reduce_sum 4x5x6 axes=0,-1": lambda x: x.sum((0, 2), keepdims=True),
    "reduce_mean 4x5x6 keepdims=0": lambda x: x.mean(),
    "global_average_pool 2x5x7x7": lambda x: x.mean((2, 3), keepdims=True),
    "global_average_pool 2x7x7x5 layout=NHWC": lambda x: x.mean((1, 2), keepdims=True),
    "max_pool 1x3x12x37 kernel_shape=3,2 strides=1,2 pads=2,0,1,1": lambda x: windows(
        x, (3, 2), (1, 2), (2, 0, 1, 1), -np.inf
    ).max((4, 5)),
    "max_pool 1x2x9x9 kernel_shape=2,3 dilations=3,2": lambda x: windows(x, (4, 5), (1, 1), (0, 0, 0, 0), 0)[
        ..., ::3, ::2
    ].max((4, 5)),
    "average_pool 1x3x8x8 kernel_shape=3,3 strides=2,2 auto_pad=SAME_UPPER": lambda x: np.nanmean(
        windows(x, (3, 3), (2, 2), (0, 0, 1, 1), np.nan), (4, 5)
    ),
    "average_pool 1x6x7x9 kernel_shape=3,3 pads=1,0,1,2 count_include_pad=1 layout=NHWC": lambda x: (
        windows(x.transpose(0, 3, 1, 2), (3, 3), (1, 1), (1, 0, 1, 2), 0).mean((4, 5)).transpose(0, 2, 3, 1)
    ),
    "batch_matmul 3x2x8 3x5x8 a_strides=8,24,1 b_strides=100,10,1": lambda a, b: a @ b.swapaxes(-1, -2),
    "rms_normalization 3x50 50": lambda x, scale: x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * scale,
    "swish 99 alpha=1.5": lambda x: x / (1 + np.exp(-1.5 * x)),
    "mish 99": lambda x: x * np.tanh(np.log1p(np.exp(x))),
    "mul 6x9 9 then reduce_l2 axes=1 then sub 6x1 _": lambda x, w, c: c
    - np.linalg.norm(x * w, axis=1, keepdims=True),
    "add 4x1x9 5x1": np.add,
    "mul scalar 33": np.multiply,
    "relu 0x3": lambda x: np.maximum(x, 0),
    "gelu 500": gelu,
    "gelu 500 approximate=tanh": lambda x: x
    * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    / 2,
    "dense 5x8 7x8 then add 5x7 then gelu": lambda x, w, r: gelu(x @ w.T + r),
}


def input_shapes(workload):
    sizes = [word for word in workload.split() if word[0].isdigit() or word == "scalar"]
    return [() if size == "scalar" else tuple(map(int, size.split("x"))) for size in sizes]


@pytest.mark.parametrize("workload", CASES)
def test_every_implementation_agrees_with_numpy(temper, workload):
    random = np.random.default_rng(0)
    inputs = [np.asarray(2 * random.standard_normal(shape), "f4") for shape in input_shapes(workload)]
    files = [f"{i}.npy" for i in range(len(inputs))]
    for file, array in zip(files, inputs, strict=True):
        np.save(file, array)
    expected = CASES[workload](*(array.astype("f8") for array in inputs))

    for candidate in temper.json("explain", workload)["candidates"]:
        if candidate["applies"]:
            temper("run", workload, "--impl", candidate["impl"], "--input", *files, "--output", "y.npy")
            got = np.load("y.npy")
            assert (got.dtype, got.shape) == (np.float32, expected.shape)
            np.testing.assert_allclose(got, expected, rtol=1e-5, atol=3e-5)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_a_transposed_array_reads_as_numpy_saves_it(temper, version):
    x = np.arange(24, dtype="f4").reshape(2, 3, 4).T
    with Path("x.npy").open("wb") as file:
        np.lib.format.write_array(file, x, version)
    temper("run", "relu", "4x3x2", "--input", "x.npy", "--output", "y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), x)


def test_a_wrong_file_is_refused_with_the_cause(temper):
    np.save("double.npy", np.zeros((2, 3)))
    np.save("other.npy", np.zeros((3, 2), "f4"))
    np.save("cut.npy", np.zeros((2, 3), "f4"))
    Path("cut.npy").write_bytes(Path("cut.npy").read_bytes()[:-4])
    Path("text.npy").write_text("1,2,3\n4,5,6\n")
    for file, message in {
        "double.npy": "the file's dtype is '<f8', but the workload needs f32",
        "other.npy": "the file's shape is 3x2, but the workload needs 2x3",
        "cut.npy": "the file is cut short",
        "text.npy": "not a .npy file",
        "missing.npy": "No such file or directory",
    }.items():
        assert (
            f"{file}: {message}"
            in temper("run", "relu 2x3", "--input", file, "--output", "y", status=2).stderr
        )
    assert not Path("y").exists()


def test_quantized_weights_and_bf16_files(temper):
    x = np.arange(-6, 6, dtype="f4").reshape(3, 4)
    w = np.arange(-128, 128, 13, dtype="i1").reshape(5, 4)
    scale, bias = np.array([1, 2, 0.5, -1, 4], "f4"), np.arange(5, dtype="f4")
    for name, array in {"x": (x.view("u4") >> 16).astype("u2"), "w": w, "s": scale, "b": bias}.items():
        np.save(name, array)
    workload = "dense 3x4:bf16 5x4:i8 5 5 out_dtype=f32"
    temper("run", workload, "--input", "x.npy", "w.npy", "s.npy", "b.npy", "--output", "y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), x @ w.T * scale + bias)


def test_an_index_out_of_range_is_refused(temper):
    np.save("x.npy", np.zeros(3, "f4"))
    np.save("i.npy", np.array([-3, 3]))
    result = temper("run", "gather 3 2:i64", "--input", "x.npy", "i.npy", "--output", "y.npy", status=2)
    assert "gather: index number 1 is 3, but must be from -3 to 2" in result.stderr
