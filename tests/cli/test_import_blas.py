"""`temper import` on the logs of cuBLASLt, rocBLAS, hipBLASLt and TunableOp."""

import pytest
from log_records import HIPBLASLT, ROCBLAS, SIZES, imported, lt, suite

GEMV = "./rocblas-bench -f gemv_strided_batched --a_type bf16_r --transposeA T -m 7 -n 5 --batch_count 2"
RECORDS = [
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
            *(f"{sizes} order=ORDER_ROW" for sizes in ("rows=3 cols=7", "rows=5 cols=7", "rows=3 cols=5")),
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
]


@pytest.mark.parametrize(("line", "workload"), RECORDS)
def test_a_record_gives_its_workload(temper, line, workload):
    assert suite(temper, line) == [workload]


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
