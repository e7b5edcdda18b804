"""Workloads from logs, traces and lists: `import`, and those files as sources."""

import ctypes.util
import gzip
import json
import os
import random
import subprocess
from pathlib import Path

import pytest
from conftest import require

PLAIN = "src:f32::blocked:ab::f0 wei:f32::blocked:ba::f0 dst:f32::blocked:ab::f0"
NHWC = "src:f32::blocked:acdb::f0 dst:f32::blocked:acdb::f0"
DATA = "data:f32::blocked:abc::f0"
INT8 = "src:s8::blocked:ab::f0 wei:s8:a:blocked:BA4a::f8 bia:f32::blocked:ab::f0_mask2 dst:s8::blocked:ab::f0"
ROCBLAS = "./rocblas-bench -f gemm -r f32_r --transposeA T --transposeB N -m 5 -n 3 -k 7"
HIPBLASLT = "hipblaslt-bench -m 5 -n 3 -k 7 --transA T --transB N --a_type bf16_r --b_type bf16_r"
GEMV = "./rocblas-bench -f gemv_strided_batched --a_type bf16_r --transposeA T -m 7 -n 5 --batch_count 2"
SIZES = "transA: 'T', transB: 'N', M: 5, N: 3, K: 7, alpha: 1.0, lda: 7, ldb: 7, beta: 0.0"


def lt(
    a="rows=7 cols=5 ld=7",
    b="rows=7 cols=3 ld=7",
    d="rows=5 cols=3 ld=5",
    compute="transa=OP_T",
    beta="0",
    dtype="R_32F",
):
    layouts = [
        f"{name}=0X10 {name}desc=[type={dtype} {text}]"
        for name, text in zip("ABCD", (a, b, d, d), strict=True)
    ]
    return (
        f"[2026-01-01 00:00:00][cublasLt][7][Trace][cublasLtMatmul] {' '.join(layouts)} "
        f"computeDesc=[computeType=COMPUTE_32F {compute}] algo=[algoId=6] beta={beta} outOfPlace=0 stream=0X0"
    )


def logged(kind, memories, problem, attributes="", auxiliary="", direction="undef"):
    fields = [kind, "jit:any", direction, memories, attributes, auxiliary, problem]
    return f"onednn_verbose,v1,primitive,exec,cpu,{','.join(fields)},0.25"


MATMUL = logged("matmul", PLAIN, "3x7:7x5")


def event(name, start, duration, *arguments, thread=1, strides=None):
    """An argument is a shape, a (shape, type), None, or a value as the profiler prints it."""
    described = []
    for argument in arguments:
        if isinstance(argument, str):
            described.append(([], "ScalarList" if "[" in argument else "Scalar", argument))
        elif isinstance(argument, tuple):
            described.append((*argument, ""))
        else:
            described.append((argument or [], "" if argument is None else "float", ""))
    args = dict(
        zip(["Input Dims", "Input type", "Concrete Inputs"], zip(*described, strict=True), strict=False)
    )
    if strides:
        args["Input Strides"] = strides
    times = {"ts": 1.7e12 + start, "dur": duration}
    return {
        "ph": "X",
        "cat": "cpu_op",
        "name": f"aten::{name}",
        "pid": 9,
        "tid": thread,
        **times,
        "args": args,
    }


def trace(*events):
    return json.dumps({"deviceProperties": [{"name": "gpu"}], "traceEvents": events, "traceName": "t"})


def imported(temper, content, status=0):
    """The file's name says nothing of its format."""
    Path("file").write_bytes(content.encode() if isinstance(content, str) else content)
    return temper("import", "file", status=status)


def suite(temper, *lines):
    return imported(temper, "\n".join(lines) + "\n").stdout.splitlines()


@pytest.mark.parametrize(
    ("line", "workload"),
    [
        (MATMUL, "dense 3x7 5x7"),
        (
            "dnnl_verbose,1622.5,exec,cpu,matmul,gemm,undef,src_bf16::blocked:ba:f0 wei_bf16::blocked:ab:f0 "
            "dst_f32::blocked:ab:f0,post_ops:'sum;eltwise_relu:0.5;';,,3x7:7x5:3x5,1",
            "dense 7x3:bf16 7x5:bf16 out_dtype=f32 transpose_a=true transpose_b=false then add 3x5 "
            "then leaky_relu alpha=0.5",
        ),
        (
            logged(
                "matmul", "src:f32::blocked:acbd::f0 wei:f32::blocked:abdc:96x48x1x8:f0", "1x2x3x4:1x2x4x5"
            ),
            "batch_matmul 1x2x3x4 1x2x5x4 a_strides=8,4,8,1 b_strides=96,48,8,1",
        ),
        (
            logged("matmul", INT8, "3x8:8x5", "attr-scales:wei:2:f32+dst:0:f32 attr-post-ops:eltwise_relu"),
            "dense 3x8:i8 5x8:i8 then cast to=f32 then mul 5 then add 5 then relu "
            "then div scalar then cast to=i8",
        ),
        (
            logged("matmul", PLAIN.replace("wei:f32", "wei:s8"), "3x8:8x5", "attr-scales:wei:2:f32"),
            "dense 3x8 5x8:i8 5",
        ),
        (
            logged(
                "inner_product",
                PLAIN,
                "mb2ic3ih2iw4oc5",
                "attr-post-ops:binary_mul:f32:1+eltwise_clip:0:1e+06",
            ),
            "dense 2x24 5x24 then mul 2x1 then clip max=1000000 min=0",
        ),
        (logged("softmax", NHWC, "1x8x3x4", "", "alg:softmax_log axis:1"), "log_softmax 1x3x4x8"),
        (
            logged("reduction", NHWC, "1x8x3x4:1x8x1x1", "", "alg:reduction_max"),
            "reduce_max 1x3x4x8 axes=1,2",
        ),
        (logged("binary", NHWC, "1x8x3x4:1x8x1x1", "", "alg:binary_sub"), "sub 1x3x4x8 1x1x1x8"),
        (
            logged("pooling", NHWC, "mb1ic8_ih6oh3kh3sh2dh0ph0_iw9ow7kw2sw1dw1pw0", "", "alg:pooling_max"),
            "max_pool 1x6x9x8 dilations=1,2 kernel_shape=3,2 layout=NHWC pads=0,0,1,0 strides=2,1",
        ),
        (logged("eltwise", DATA, "2x3x4", "", "alg:eltwise_gelu_tanh"), "gelu 2x3x4 approximate=tanh"),
        (logged("layer_normalization", DATA, "2x3x4", "", "flags:CH"), "layer_normalization 2x3x4 4 4"),
        (logged("layer_normalization", DATA, "2x3x4", "", "flags:CM"), "rms_normalization 2x3x4 4"),
        (
            logged("lrn", DATA, "mb1ic8iw4ls3beta0.5", "", "alg:lrn_across_channels"),
            "lrn 1x8x4 beta=0.5 size=3",
        ),
        (logged("concat", DATA, "2x3x4:2x1x4", "", "axis:1"), "concat 2x3x4 2x1x4 axis=1"),
        ("GemmTunableOp_float_NT,nt_5_3_7,Default,inf", "dense 7x3 7x5 transpose_a=true transpose_b=false"),
        (
            "GemmAndBiasTunableOp_BFloat16_TN,tn_5_3_7_ld_7_21_5",
            "dense 3x7:bf16 5x7:bf16 5:bf16 x_strides=21,1",
        ),
        ("GemmStridedBatchedTunableOp_Half_TN,tn_5_3_7_B_2_ld_7_7_5", "batch_matmul 2x3x7:f16 2x5x7:f16"),
        (f"{ROCBLAS} --alpha -2 --lda 8 --beta 0.5", "dense 3x7 5x7 3x5 alpha=-2 beta=0.5 w_strides=8,1"),
        (f"     12 {ROCBLAS} --beta 1", "dense 3x7 5x7 then add 3x5 count=12"),
        (
            ROCBLAS.replace("gemm", "gemm_strided_batched") + " --stride_a 0 --stride_b 21 --batch_count 4",
            "batch_matmul 4x3x7 1x5x7",
        ),
        ("./rocblas-bench -f gemv -r f32_r --transposeA T -m 7 -n 5 --lda 7", "dense 1x7 5x7"),
        (
            f"{HIPBLASLT} --bias_vector --bias_source d --bias_type f32_r --activation_type gelu",
            "dense 3x7:bf16 5x7:bf16 5 then gelu approximate=tanh",
        ),
        ('3x7:7x5n"net:fc*12"', "dense 3x7 7x5 transpose_b=false name=net:fc count=12"),
        ("--dt=f16 --wtag=acb --bia_dt=f32 --bia_mask=4 2x3x7:2x7x5", "batch_matmul 2x3x7:f16 2x5x7:f16 5"),
        ("ic4ih3oc5_nfc", "dense 2x36 5x36 5 name=fc"),
        ("--cfg=bf16bf16f32 --dir=FWD_I --mb=9 mb1ic4oc5", "dense 9x4:bf16 5x4:bf16 out_dtype=f32"),
        (
            "--alg=AVG_P ic8_ih7oh7_kh3",
            "average_pool 2x8x7x7 count_include_pad=1 kernel_shape=3,3 pads=1,1,1,1",
        ),
        ("--softmax --axis=0 --attr-post-ops=add:f32:per_oc 3x4", "softmax 3x4 axis=0 then add 4"),
        ("--dt=\\\n# why\n  bf16 3x7:\\\n7x5n#1", "dense 3x7:bf16 7x5:bf16 transpose_b=false name=#1"),
        ("--softmax \\\n--attr-post-ops=relu+ \\\n tanh 3x4", "softmax 3x4 then relu then tanh"),
        ("--softmax --attr-post-ops=relu \\\n +tanh \\\n 3x4", "softmax 3x4 then relu then tanh"),
        ("--softmax --sdt=bf16 --mb=9 3x4", "softmax 9x4:bf16 then cast to=f32"),
        ("--binary --sdt=f16:f16 3x4:3x4", "add 3x4:f16 3x4:f16 then cast to=f32"),
        ("--concat --sdt=f16 3x4:3x1", "concat 3x4:f16 3x1:f16 axis=1 then cast to=f32"),
        ("--reduction --sdt=f16 --ddt=f16 3x4:3x1", "reduce_sum 3x4:f16 axes=1"),
        ("--prelu --sdt=f16:f32 3x4:1x4", "prelu 3x4:f16 1x4:f16"),
        (f"{GEMV} --c_type bf16_r", "batch_matmul 2x1x7:bf16 2x5x7:bf16"),
        (f"{GEMV} --c_type f32_r --stride_x 0", "batch_matmul 1x1x7:bf16 2x5x7:bf16 out_dtype=f32"),
        (f"{HIPBLASLT} --scaleA 2 --scaleB v", "dense 3x7:bf16 5x7:bf16 then mul 5:bf16 then mul 3x1:bf16"),
        (f"{HIPBLASLT} --scaleA s --scaleB 0", "dense 3x7:bf16 5x7:bf16 then mul scalar:bf16"),
        (
            f"{HIPBLASLT} --activation_type clamp --activation_arg2 6",
            "dense 3x7:bf16 5x7:bf16 then clip max=6 min=0",
        ),
        (f'- {{ rocblas_function: "rocblas_sgemm", {SIZES}, call_count: 12 }}', "dense 3x7 5x7 count=12"),
        (
            '- { rocblas_function: "rocblas_gemm_batched_ex", a_type: "f16_r", b_type: f16_r, '
            f"d_type: f32_r, {SIZES}, batch_count: 2 }}",
            "batch_matmul 2x3x7:f16 2x5x7:f16 out_dtype=f32",
        ),
        (
            "- { rocblas_function: rocblas_hssgemv_batched, transA: 'T', M: 7, N: 5, batch_count: 2 }",
            "batch_matmul 2x1x7:f16 2x5x7:f16 out_dtype=f32",
        ),
        (
            f"- {{ function: matmul, {SIZES}, bias_vector: true, gradient: false, call_count: 2 }}",
            "dense 3x7:f16 5x7:f16 5:f16 count=2",
        ),
        (lt(dtype="R_16BF", beta="?").replace("LtMatmul", "LtTSTMatmul"), "dense 3x7:bf16 5x7:bf16"),
        (
            "   4 " + lt(a="rows=5 cols=7 ld=8", compute=""),
            "dense 3x7 7x5 transpose_b=false w_strides=8,1 count=4",
        ),
        (
            lt(compute="transa=OP_T epilogue=EPILOGUE_GELU_BIAS biasPointer=0x1", beta="1"),
            "dense 3x7 5x7 5 then add 3x5 then gelu approximate=tanh",
        ),
        (
            lt(
                *(
                    f"{sizes} order=ORDER_ROW"
                    for sizes in ("rows=3 cols=7", "rows=5 cols=7", "rows=3 cols=5")
                ),
                "transb=OP_T",
            ),
            "dense 3x7 5x7",
        ),
        (
            lt(
                "rows=7 cols=5 ld=7 batchCount=2",
                "rows=7 cols=3 ld=7 batchCount=2 stridedBatchOffset=21",
                "rows=5 cols=3 ld=5 batchCount=2 stridedBatchOffset=15",
            ),
            "batch_matmul 2x3x7 1x5x7",
        ),
    ],
)
def test_a_record_gives_its_workload(temper, line, workload):
    assert suite(temper, line) == [workload]


def test_a_log_is_found_among_other_output_and_all_of_it_is_accounted_for(temper):
    lines = [
        '{"config": 1}',
        *["relu is on"] * 3,
        MATMUL.replace("exec", "create:cache_miss"),
        f"[rank 0] {MATMUL}",
        MATMUL[:60],
        ROCBLAS,
        *[logged("convolution", PLAIN, "mb1_ic3oc8_iw9ow7kw3sw1dw0pw0")] * 2,
        logged("inner_product", PLAIN, "mb2ic3oc5", direction="backward_data"),
        logged("matmul", PLAIN.replace("f32", "f64"), "3x7:7x5"),
        "./rocblas-bench -f axpy -r f32_r -n 8",
    ]
    result = imported(temper, "\n".join(lines) + "\n")
    assert result.stdout == "dense 3x7 5x7 count=2\n"
    assert result.stderr.splitlines() == [
        "file: a log of oneDNN and rocBLAS, with 2 calls of 1 workload",
        "  passed over 4 lines of other text",
        "  left out 2 convolution: temper has no such op",
        "  left out 1 damaged: an exec line has too few fields, and ends before its time (line 7)",
        "  left out 1 inner_product: it is a backward pass",
        "  left out 1 matmul: temper has no kernels for the dtype 'f64'",
        "  left out 1 axpy: temper has no such op",
    ]
    assert sum(row["count"] for row in temper.json("import", "file")["left_out"]) == 6


def test_a_log_that_may_have_each_call_twice_says_so(temper):
    profile = f"- {{rocblas_function: rocblas_sgemm, {SIZES}, call_count: 1}}\n"
    assert "count twice" in imported(temper, f"{ROCBLAS}\n{profile}").stderr
    assert "count twice" not in imported(temper, f"{HIPBLASLT}\n{profile}").stderr


def test_blas_calls_that_temper_lacks_are_left_out(temper):
    lines = [
        lt(),
        lt().replace("[Trace]", "[Api]"),
        lt(dtype="R_8F_E4M3"),
        lt(compute="transa=OP_T epilogue=EPILOGUE_DGELU_BGRAD"),
        f"{HIPBLASLT} --scaleA 3",
        f"- {{ rocblas_function: rocblas_zgemm, {SIZES}, call_count: 2 }}",
        "- { rocblas_function: rocblas_saxpy, N: 8, call_count: 3 }",
    ]
    assert suite(temper, *lines) == ["dense 3x7 5x7"]
    assert [(row["reason"], row["count"]) for row in temper.json("import", "file")["left_out"]] == [
        ("temper has no kernels for the dtype 'R_8F_E4M3'", 1),
        ("it is a backward pass", 1),
        ("temper has no scales by block", 1),
        ("temper has no kernels for the dtype 'f64_c'", 2),
        ("temper has no such op", 3),
    ]


@pytest.mark.parametrize(
    "record",
    [
        MATMUL,
        ROCBLAS + " --lda 7",
        "GemmTunableOp_float_TN,tn_5_3_7_ld_7_7_5",
        f"- {{ rocblas_function: rocblas_sgemm, {SIZES} }}",
        lt(),
    ],
)
def test_a_truncated_last_line_is_reported_or_still_right(temper, record):
    for end in range(len(record) // 2, len(record), len(record) // 50 + 2):
        result = imported(temper, f"{record}\n{record[:end]}")
        assert result.stdout in ("dense 3x7 5x7\n", "dense 3x7 5x7 count=2\n")
        assert "count" in result.stdout or "truncated" in result.stderr


def test_files_as_people_save_them(temper):
    rows = ["Validator,PT_VERSION,2.6.0", *["GemmTunableOp_float_TN,tn_5_3_7,Default,0.5"] * 2]
    for lines in (rows, [MATMUL] * 2):
        for content in (
            "\ufeff" + "\r\n".join(lines),
            "\r".join(lines),
            "".join('"' + line.replace(",", '";"').replace(".", ",") + '";;\n' for line in lines),
            gzip.compress("\n".join(lines).encode()),
        ):
            assert imported(temper, content).stdout == "dense 3x7 5x7 count=2\n"


def test_benchdnn_options_stick_multiply_and_reach_included_lists(temper):
    Path("shapes").write_text("# two\n4x8 4x8\n")
    lines = [
        "# a list",
        "--eltwise --alg=tanh,exp --dt=f16",
        "--batch=shapes",
        "--reset --dir=FWD_I,BWD_D",
        "2x2",
    ]
    assert suite(temper, *lines) == ["tanh 4x8:f16 count=2", "exp 4x8:f16 count=2", "relu 2x2"]


def test_the_output_is_a_suite_whatever_the_names_hold(temper):
    names = ["a{1..9} count=7 #x", "then relu", "größe,", "\x1b[2J=" + "y" * 5000]
    first = imported(temper, "".join(f'{i + 1}x7:7x5n"{name}"\n' for i, name in enumerate(names))).stdout
    assert [len(line.split()) for line in first.splitlines()] == [5] * len(names)
    assert "name=größe_" in first
    assert imported(temper, first).stdout == first


def test_a_suites_names_survive_being_written_and_read(temper):
    names = ["layer#1", "a b #c", "x=1,count=2", "2\u00d73", "relu 5 again"]
    first = imported(temper, "".join(f'relu {i + 1} name="{name}" count=5\n' for i, name in enumerate(names)))
    imported(temper, first.stdout)
    rows = temper.json("import", "file")["workloads"]
    assert [(row["name"], row["count"]) for row in rows] == [(name, 5) for name in names]


def test_a_suite_that_quotes_a_log_stays_a_suite(temper):
    assert suite(temper, f"relu {{2,2}}x3  # {ROCBLAS}", "ReLU 4 cache=cold") == [
        "relu 2x3 count=2",
        "relu 4 cache=cold",
    ]


def test_nested_events_count_once_in_any_order(temper):
    half = "c10::Half"
    events = [
        event("linear", 0, 10, [2, 3, 7], [5, 7], [5]),
        event("t", 1, 1, [5, 7]),
        event("addmm", 3, 7.001, [5], [6, 7], [7, 5], "1", "1"),
        event("relu_", 10, 5, [6, 5]),
        event("clamp_min_", 11, 2, [6, 5], "0"),
        event("relu", 11, 2, [6, 5], thread=2),
        event("matmul", 20, 10, [2, 2, 3, 7], [2, 2, 7, 5]),
        event("bmm", 21, 5, [4, 3, 7], [4, 7, 5], strides=[[21, 7, 1], [35, 1, 7]]),
        event("conv2d", 30, 10, [1, 3, 8, 8]),
        event("convolution", 31, 8, [1, 3, 8, 8]),
        event("einsum", 40, 10),
        event("mm", 41, 5, [3, 7], [7, 5]),
        event("linear", 50, 10, [3, 7], [5, 7], None),  # As under autocast.
        event("linear", 52, 5, ([3, 7], half), ([5, 7], half), None),
        {"ph": "X", "cat": "kernel", "name": "at::native::gemm", "pid": 0, "tid": 7, "ts": 1, "dur": 1},
    ]
    for seed in range(4):
        result = imported(temper, trace(*events))
        assert sorted(result.stdout.splitlines()) == [
            "batch_matmul 4x3x7 4x5x7",
            "dense 3x7 7x5 transpose_b=false",
            "dense 3x7:f16 5x7:f16",
            "dense 6x7 5x7 5",
            "relu 6x5 count=2",
        ]
        assert sorted(line for line in result.stderr.splitlines() if "left out" in line) == [
            "  left out 1 aten::conv2d: temper has no such op",
            "  left out 1 aten::einsum: the ops inside it are taken in its place",
        ]
        random.Random(seed).shuffle(events)


def test_torch_ops_keep_their_arguments(temper):
    image = [1, 4, 8, 8]
    cases = {
        "softmax 2x3x4 axis=1": ("softmax", [2, 3.0, "4"], "1", None),
        "div 2x3:bf16 scalar:bf16": ("div", ([2, 3], "c10::BFloat16"), ([], "double")),
        "layer_normalization 2x4 4 4 epsilon=0.001": ("layer_norm", [2, 4], "[4]", [4], [4], "0.001", "True"),
        "reduce_mean 2x3x4 axes=0,2 keepdims=0": ("mean", [2, 3, 4], "[0, -1]", "False", None),
        "clip 2x3 max=6": ("clamp", [2, 3], None, "6."),
        "max_pool 1x4x8x8 kernel_shape=2,2 strides=2,2": (
            "max_pool2d",
            image,
            "[2]",
            "[]",
            "[0]",
            "[1]",
            "False",
        ),
        "global_average_pool 1x4x8x8": ("adaptive_avg_pool2d", image, "[1, 1]"),
        "gather 9x4 2x3:i64": ("embedding", [9, 4], ([2, 3], "long int")),
        "batch_matmul 2x3x7 2x7x5 alpha=0.5 transpose_b=false": (
            "baddbmm",
            [1],
            [2, 3, 7],
            [2, 7, 5],
            "0",
            "0.5",
        ),
    }
    events = [event(name, 10 * i, 5, *arguments) for i, (name, *arguments) in enumerate(cases.values())]
    copy = event("copy_", 500, 5, [3, 2], [3, 2], "False", strides=[[2, 1], [1, 3], []])
    assert suite(temper, trace(*events, copy)) == [*cases, "transpose 2x3"]


HALF, LONG = ([2, 3], "c10::Half"), ([2, 3], "long int")
PROMOTIONS = [
    ("add 2x3 2x3", "add", HALF, ([2, 3], "c10::BFloat16"), "1"),
    ("add 2x3:f16 scalar:f16", "add", HALF, ([], "float"), "1"),
    ("add 2x3:f16 scalar:f16", "add", LONG, ([], "c10::Half"), "1"),
    ("add 2x3 2x3 then cast to=f16", "add_", HALF, [2, 3], "1"),
    ("mul 2x3 scalar", "mul", LONG, ([], "double")),
    ("mul 2x3:i32 scalar:i32", "mul", ([2, 3], "int"), ([], "long int")),
    ("less 2x3 scalar", "lt", LONG, "0.5"),
    ("div 2x3 2x3", "div", LONG, LONG),
    ("div 2x3:i64 2x3:i64", "div", LONG, LONG, None),
    ("sqrt 2x3", "sqrt", LONG),
    ("clip 2x3 min=0.5", "clamp", LONG, "0.5", None),
    ("where 2x3:bool scalar scalar", "where", ([2, 3], "bool"), "1", "2."),
    ("softmax 2x3", "softmax", HALF, "-1", "6"),
    ("softmax 2x3", "_softmax", HALF, "-1", "True"),
    ("reduce_sum 2x3 axes=1 keepdims=0", "sum", HALF, "[1]", "False", "6"),
    ("reduce_sum 2x3:i64 axes=1 keepdims=0", "sum", ([2, 3], "bool"), "[1]", "False", None),
    ("cum_sum 2x3:i64 axis=1", "cumsum", ([2, 3], "int"), "-1", None),
    ("cum_sum 2x3 axis=0", "cumsum", HALF, "0", "6"),
    ("dense 2x3:f16 3x5:f16 out_dtype=f32 transpose_b=false", "mm", HALF, ([3, 5], "c10::Half"), "6"),
]


def test_torch_ops_run_in_the_dtype_that_pytorch_promotes_to(temper):
    for workload, name, *arguments in PROMOTIONS:
        assert suite(temper, trace(event(name, 0, 5, *arguments))) == [workload]


BAD_FILES = {
    "so the file is truncated": trace(event("relu", 0, 1, [2]))[:-30],
    "not valid JSON": '{"traceEvents": [}' + " " * 9,
    "no list of traceEvents": '{"benchmarks": [{"name": "aten::relu"}]}',
    "record_shapes=True": trace(event("relu", 0, 1)),
    "nests deeper than the limit": '{"a": ' + "[" * 1000,
    "JSON value is longer than the limit": '{"a": "' + "x" * 10_000_000,
    "gzip data is cut short": gzip.compress(f"{MATMUL}\n".encode() * 99)[:-20],
    "save the file as UTF-8": f"{MATMUL}\n".encode("utf-16"),
    "starts with 'Starting up', and is not a suite": "Starting up\nDone\n",
    "file has no workloads: it is a log of oneDNN": "onednn_verbose,info,oneDNN v3.1\n",
    "line 2 is longer than the limit": f"{MATMUL}\n" + "x" * 17_000_000,
    "line 2: '4x8' could be for several drivers": "--reset\n4x8\n",
    "line 2: 'oops' is neither": "3x7:7x5\noops\n",
    "--batch passes the limit": "--batch=file\n",
    "a count passes the limit": '3x7:7x5n"a*999999999999"\n' * 2,
    "more distinct workloads than the limit of 100000": "--eltwise\n"
    + "".join(f"{i}\n" for i in range(100_001)),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_refused_with_the_cause(temper, message):
    result = imported(temper, BAD_FILES[message], status=2)
    assert message in result.stderr
    assert not result.stdout


def test_a_log_larger_than_its_memory_streams_from_a_pipe(temper):
    process = temper.start("import", "/dev/stdin", stdin=subprocess.PIPE)
    block = f"{MATMUL}\n" * 10_000
    for _ in range(60):
        process.stdin.write(block)
    status = Path(f"/proc/{process.pid}/status").read_text()
    assert 1024 * int(status.split("VmHWM:")[1].split()[0]) < 30 * len(block)
    assert process.communicate()[0] == "dense 3x7 5x7 count=600000\n"
    process.stdin = None


def test_a_log_and_a_model_are_sources(temper):
    onnx = pytest.importorskip("onnx")
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["rows", 8]) for name in "xy")
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("Softmax", ["x"], ["y"], "/top/{1}")], "g", [x], [y]
    )
    onnx.save(onnx.helper.make_model(graph), "model")
    Path("log").write_text(f"{MATMUL}\n")
    assert temper("import", "model", "--dim", "rows=3").stdout == "softmax 3x8 name=top__1_\n"
    assert "--dim rows=N" in temper("verify", "model", status=2).stderr
    assert "--dim is for a model" in temper("verify", "log", "--dim", "rows=3", status=2).stderr

    sources = ["log", "model", "--dim", "rows=3"]
    assert "log: a log of oneDNN" in temper("tune", *sources, "--budget", "1s").stderr
    assert {entry["workload"] for entry in temper.entries()} == {"dense 3x7 5x7", "softmax 3x8"}
    assert "100.0% of the time" in temper("table", "show", "--coverage", "model", "--dim", "rows=3").stdout
    sides = ["--base", temper.binary, "--new", temper.binary, "--threshold", "900%", "--inconclusive", "pass"]
    assert "top__1_" in temper("check", *sources, *sides, "--budget", "1s").stdout


def test_what_onednn_logs_of_a_workload_is_that_workload(temper, monkeypatch):
    require(ctypes.util.find_library("dnnl"), "oneDNN")
    workloads = [
        "dense 8x64 32x64 32 then relu",
        "batch_matmul 2x3x16x8 2x3x8x24 transpose_b=false",
        "layer_normalization 6x32 32 32",
        "average_pool 1x9x9x16 kernel_shape=3,3 layout=NHWC pads=1,1,1,1 strides=2,2",
        "add 16x64 1x64 then tanh",
    ]
    monkeypatch.setenv("ONEDNN_VERBOSE", "1")
    log = temper("bench", *workloads, "--peers", "--repetitions", "2", "--min-time", "1ms", "--threads", "1")
    lines = imported(temper, log.stderr).stdout.splitlines()
    # oneDNN lays constant weights out as it likes, which with AVX2 is as [K,N].
    lines = [line.replace("64x32 32 transpose_b=false", "32x64 32") for line in lines]
    assert {line.split(" count=")[0] for line in lines} == set(workloads)


def test_the_public_logs_import_whole(temper):
    logs = Path(os.environ.get("TEMPER_TEST_DATA", "missing")) / "logs"
    if not logs.is_dir():
        pytest.skip("needs TEMPER_TEST_DATA")
    found = {path.name: temper.json("import", path) for path in logs.iterdir()}
    assert not any(result["left_out"] for result in found.values())
    workloads = {name: [row["workload"] for row in result["workloads"]] for name, result in found.items()}
    assert workloads["onednn_2.6.log"] == workloads["onednn_3.13.log"]
    assert "dense 1024x768:f16 3072x768:f16 3072:f16" in workloads["tunableop_untuned.csv"]
