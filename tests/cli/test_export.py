"""The aot executor: what it writes is built and run, and gives the very bits that `run` does."""

import ctypes
import json
import subprocess
from pathlib import Path

import encoder
import numpy as np
import onnx
from exported import Exported, address, aligned, struct_of

# Every kind of kernel, and every kind of argument that one takes.
SUITE = """
dense 9x20 33x20 33 then relu then softmax name=dense/softmax
dense 2x32 7x32:f16 name=few_rows
dense 6x8:i8 5x8:i8 name=integers
batch_matmul 2x3x4 2x5x4 then clip min=-0.5 name=int
attention 1x2x3x4 1x2x5x4 1x2x5x3 3x5 name=heads
conv 1x3x5x5 4x3x3x3:f16 4 then relu name=filters
max_pool 1x2x7x7 kernel_shape=3,3 strides=2,2 name=pool
reduce_mean 3x4x5 axes=0,2 name=mean
transpose 3x4 then add 4x3 then transpose name=turned
concat 2x3 2x4 axis=1 name=joined
add 5:i32 5:i32 name=sum
resize 1x1x3x3 scales=1,1,2,2 mode=linear name=resized
expand 3x1 shape=2,3,4 name=repeated
cum_sum 3x5 axis=1 name=running
reduce_max 3x5:i32 axes=1 name=largest
gather 40x3 5:i32 then neg name=rows
gather_elements 2x40 2x3:i32 axis=1 name=elements
gather_nd 40x40x2 3x2:i32 name=pairs
scatter_nd 40x3 4x1:i32 4x3 reduction=add name=updated
pad 3x5 pads=1,2,0,3 mode=reflect name=padded
split 3x7 axis=1 split=2,5 then neg name=parts
top_k 3x9 k=2 name=best
rotary_embedding 1x2x3x8 1x1x3x4 1x1x3x4 name=rotated
append 2x30x3 2x4x3 2:i32 name=appended
dynamic_dense 5x40 7x40:i8 7 7:i8 7 name=bytes
nbits_dense 3x40 5x40:u4 5x2 5x2:u4 5 name=nibbles
gather_quantized 40x32:u4 5:i32 40x1 name=embeddings
"""
DTYPES = {"": "f4", "f16": "f2", "i8": "i1", "i32": "i4", "u4": "u1"}


def random_inputs(workload):
    random = np.random.default_rng(0)
    types = [word.partition(":") for word in workload.split() if word[0].isdigit()]
    inputs = []
    for shape, _, dtype in types:
        values = 3 * random.standard_normal(list(map(int, shape.split("x"))))
        inputs.append(
            (40 * abs(values.ravel()[::2]) % 256 if dtype == "u4" else values).astype(DTYPES[dtype])
        )
    return inputs


def dl_tensors(*arrays):
    """DLTensor is six words: data, device, ndim with dtype, shape, strides and byte_offset."""
    shapes = [np.array(array.shape) for array in arrays]
    codes = {"i": 0, "u": 1, "f": 2}
    words = [
        [
            a.ctypes.data,
            1,
            a.ndim | codes[a.dtype.kind] << 32 | 8 * a.itemsize << 40 | 1 << 48,
            shape.ctypes.data,
            0,
            0,
        ]
        for a, shape in zip(arrays, shapes, strict=True)
    ]
    return np.array(words), shapes


def test_a_suite_gives_a_function_for_each_workload(temper):
    Path("my ops.suite").write_text(SUITE)
    flags = ["--target", "generic", "--threads", "1"]
    executor = "aot -interface-api=packed -unpacked-api -workspace-byte-alignment=4"
    written = temper.json("export", "my ops.suite", "--out", "the project", "--executor", executor, *flags)
    project = Exported("the project", "my_ops")
    assert "libtbb" not in subprocess.check_output(["ldd", project.path], text=True)
    guarded = aligned(project.workspace_bytes + 64, 64, past=4)

    for line, entry in zip(SUITE.strip().splitlines(), written["entries"], strict=True):
        workload = line.partition(" name=")[0]
        inputs = random_inputs(workload)
        if workload.startswith("append"):
            inputs[2] = abs(inputs[2])
        for i, array in enumerate(inputs):
            np.save(f"{i}.npy", array)
        files = ["y.npy", "z.npy"] if workload.startswith(("split", "top_k")) else ["y.npy"]
        temper(
            "run", workload, *flags, "--input", *(f"{i}.npy" for i in range(len(inputs))), "--output", *files
        )
        wanted = list(map(np.load, files))
        if workload.startswith(("dense", "conv", "dynamic", "nbits")):
            constants = inputs[1:4] if workload.startswith("nbits") else inputs[1:2]
            packed = aligned(project.constants[f"{entry.upper()}_W_PACKED_BYTES"], 64)
            assert project.library[f"{entry}_pack_w"](*map(address, [*constants, packed])) == 0
            for constant in constants:
                constant[...] = 0
            inputs[1] = packed

        plain, described = list(map(np.zeros_like, wanted)), list(map(np.zeros_like, wanted))
        assert project.library[f"{entry}_run_unpacked"](*map(address, [*inputs, *plain, guarded])) == 0
        tensors, shapes = dl_tensors(*inputs, *described)
        run = project.library[f"{entry}_run"]
        assert run(address(tensors), len(tensors), address(guarded)) == 0
        for first, second, expected in zip(plain, described, wanted, strict=True):
            assert first.tobytes() == second.tobytes() == expected.tobytes()

        for index in (40, -41) if workload.startswith(("gather", "scatter", "append")) else ():
            inputs[2 if workload.startswith("append") else 1].flat[-1] = index
            assert (
                run(address(tensors), len(tensors), address(guarded)) == project.constants["MY_OPS_BAD_INDEX"]
            )

        assert run(address(tensors), len(tensors) - 1, address(guarded)) == 1
        assert run(address(tensors), len(tensors), address(guarded[1:])) == 1
        shapes[0][0] += 1
        assert run(address(tensors), len(tensors), address(guarded)) == 1
    assert set(guarded[-64:]) == {0xFF}


def test_a_model_is_exported_with_its_weights_at_each_length(temper):
    onnx.save(encoder.onnx_model(), "model.onnx")
    dims = ["--dim", "batch=8", "--dim", "length_of_text=1,60", "--threads", "2"]
    temper(
        "export", "model.onnx", *dims, "--executor", "aot -interface-api=c", "--out", "out", "--name", "net"
    )
    Path("model.onnx").rename("moved.onnx")
    project = Exported("out", "net")
    assert "const int64_t* ids;  // 8x60:i64" in project.header
    for length in (60, 1):
        ids = encoder.some_ids(length, batch=8)
        wanted = encoder.expected(ids)
        y, attention = (np.zeros(wanted[name].shape, "f4") for name in ("y", "attention"))
        run = project.library[f"net_length_of_text_{length}_run"]
        assert run(struct_of(ids), struct_of(y, attention), address(project.workspace)) == 0
        encoder.assert_close(y, wanted["y"])
        encoder.assert_close(attention, wanted["attention"])
        assert run((ctypes.c_void_p * 1)(), struct_of(y, attention), address(project.workspace)) == 1


def test_the_knobs_are_the_tables_and_never_an_externs(temper):
    temper("tune", "softmax 40x100", "--target", "generic", "--budget", "2s")
    table = json.loads(Path("temper-table.json").read_text())
    table["entries"][0]["knobs"] = {"prefetch": 256, "rows": 2, "tasks": 1, "threads": 1, "unroll": 1}
    Path("temper-table.json").write_text(json.dumps(table))
    temper("export", "softmax 40x100", "--target", "generic", "--out", "out")
    assert "generic prefetch=256,rows=2,tasks=1,threads=1,unroll=1" in Path("out/run.cpp").read_text()
    assert (
        "no implementation"
        in temper("export", "softmax 40x100", "--impl", "eigen", "--out", "out", status=2).stderr
    )


def test_export_replaces_only_its_own_folder_and_is_for_cpus(temper):
    Path("mine").mkdir()
    Path("mine/CMakeLists.txt").write_text("project(mine)\n")
    assert "holds other files" in temper("export", "relu 4", "--out", "mine", status=2).stderr
    assert Path("mine/CMakeLists.txt").read_text() == "project(mine)\n"
    assert (
        "for a CPU"
        in temper("export", "relu 4", "--out", "new", "--target", "cuda -arch=sm_90", status=2).stderr
    )
    assert "such as my_net" in temper("export", "relu 4", "--out", "new", "--name", "My net", status=2).stderr
    assert not Path("new").exists()


def test_a_later_export_leaves_nothing_of_an_earlier_one_and_all_of_the_users(temper):
    def contents(folder):
        return {str(path.relative_to(folder)) for path in Path(folder).rglob("*")}

    temper("export", "softmax 4x8", "--name", "old", "--out", "out")
    Path("out/include/mine").mkdir()
    mine = {"include/mine/mine.h", "temper/notes.txt"}
    for name in mine:
        Path("out", name).write_text("// Mine.\n")
    for folder in ("out", "fresh"):
        temper("export", "relu 4", "--name", "net", "--out", folder)
    assert contents("out") == contents("fresh") | mine | {"include/mine"}
