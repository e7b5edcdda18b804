"""`temper import` on oneDNN's verbose log and benchdnn's lists."""

import ctypes.util
from pathlib import Path

import pytest
from conftest import require
from log_records import MATMUL, PLAIN, imported, logged, suite

NHWC = "src:f32::blocked:acdb::f0 dst:f32::blocked:acdb::f0"
DATA = "data:f32::blocked:abc::f0"
INT8 = "src:s8::blocked:ab::f0 wei:s8:a:blocked:BA4a::f8 bia:f32::blocked:ab::f0_mask2 dst:s8::blocked:ab::f0"
BLOCKED = "src:f32:a:blocked:abcd::f0 wei:f32:a:blocked:Acdb16a::f0 dst:f32:a:blocked:aBcd16b::f0"
LOG_RECORDS = [
    (MATMUL, "dense 3x7 5x7"),
    (
        "dnnl_verbose,1622.5,exec,cpu,matmul,gemm,undef,src_bf16::blocked:ba:f0 wei_bf16::blocked:ab:f0 "
        "dst_f32::blocked:ab:f0,post_ops:'sum;eltwise_relu:0.5;';,,3x7:7x5:3x5,1",
        "dense 7x3:bf16 7x5:bf16 out_dtype=f32 transpose_a=true transpose_b=false then add 3x5 "
        "then leaky_relu alpha=0.5",
    ),
    (
        logged("matmul", "src:f32::blocked:acbd::f0 wei:f32::blocked:abdc:96x48x1x8:f0", "1x2x3x4:1x2x4x5"),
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
    (
        logged(
            "convolution",
            BLOCKED + " bia:f32:a:blocked:a::f0",
            "mb1_ic3oc16_ih8oh4kh3sh2dh0ph1_iw9ow6kw2sw1dw2pw0",
            "attr-scratchpad:user attr-post-ops:sum+eltwise_relu",
        ),
        "conv 1x3x8x9 16x3x3x2 16 dilations=1,3 pads=1,0,1,0 strides=2,1 then add 1x16x4x6 then relu",
    ),
    (
        "dnnl_verbose,exec,cpu,convolution,jit_dw:avx2,forward_inference,src_bf16::blocked:acdb:f0 "
        "wei_bf16::blocked:Abcde8a:f0 bia_undef::undef::f0 dst_f32::blocked:acdb:f0,attr-post-ops:sum ,"
        "alg:convolution_direct,mb1_g8ic8oc8_ih6oh3kh3sh2dh0ph0_iw6ow3kw3sw2dw0pw0,0.01",
        "conv 1x6x6x8:bf16 8x1x3x3:bf16 group=8 layout=NHWC pads=0,0,1,1 strides=2,2 then cast to=f32 "
        "then add 1x3x3x8",
    ),
    (
        logged("deconvolution", BLOCKED, "g2mb2_ic16oc8_ih7oh14kh3sh2dh0ph1_iw7ow16kw3sw2dw0pw0"),
        "conv_transpose 2x16x7x7 16x4x3x3 group=2 output_padding=0,1 pads=1,0,0,0 strides=2,2",
    ),
]
BENCHDNN_RECORDS = [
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
    ('mb1ic3ih9oc8oh5kh3sh2n"stem*2"', "conv 1x3x9x9 8x3x3x3 8 pads=1,1,1,1 strides=2,2 name=stem count=2"),
    ("--conv --dir=FWD_I g2ic4id5oc6kd2dd1", "conv 2x4x5x5x5 6x2x2x2x2 dilations=2,2,2 group=2"),
    (
        "--conv --dt=f16 --stag=abx --dtag=axb --attr-post-ops=add:f16:per_oc ic4iw9oc6kw3pw2",
        "conv 2x4x9:f16 6x4x3:f16 6 out_layout=NHWC pads=2,2 then add 6:f16",
    ),
    ("--cfg=f32_wino --dtag=nhwc --mb=1 ic4ih5iw7oc6kh3kw1", "conv 1x5x7x4 6x4x3x1 6 layout=NHWC"),
    ("--deconv ic4iw5oc6kw3pw1", "conv_transpose 2x4x5 4x6x3 6 pads=1,1"),
    ("ic4iw5oc6ow10kw4sw2", "conv_transpose 2x4x5 4x6x4 6 pads=1,1 strides=2"),
]


@pytest.mark.parametrize(("line", "workload"), LOG_RECORDS + BENCHDNN_RECORDS)
def test_a_record_gives_its_workload(temper, line, workload):
    assert suite(temper, line) == [workload]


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


def test_convolutions_that_temper_cannot_run_are_left_out_with_a_reason(temper):
    fused = BLOCKED + " src_fused:f32::blocked:acdb::f0 wei_fused:f32::blocked:decab::f0"
    problem = "ic4iw9oc6kw1"
    reasons = {
        f"--conv --dir=BWD_W {problem}": "it is a backward pass",
        f"--deconv --dt=u8:s8:u8 --attr-scales=wei:per_oc {problem}": "this quantised convolution",
        f"--conv g4{problem}": "its groups don't divide its channels",
        f"--deconv {problem}pw5": "its pads leave nothing of its output",
        f"--deconv {problem}ow12": "its output starts before its first window",
        "--conv ic4ih9oc6kh3kw1": "a problem has no iw",
        logged("convolution", fused, problem, "attr-post-ops:dw:k3s1p1"): "no op for the post-op 'dw'",
    }
    for line, reason in reasons.items():
        assert reason in imported(temper, line + "\n", status=2).stderr


def test_a_list_in_a_folder_named_deconv_has_deconvolutions(temper):
    for folder, workload in {"conv": "conv 2x4x5 6x4x3 6", "deconv": "conv_transpose 2x4x5 4x6x3 6"}.items():
        Path(folder).mkdir()
        Path(folder, "shapes").write_text("ic4iw5oc6kw3\n")
        result = temper("import", f"{folder}/shapes")
        assert result.stdout == workload + "\n"
        assert "no --conv or --deconv line" in result.stderr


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
    # One of the product's peers runs it as a convolution.
    as_conv = "conv 1x1x8x64 32x64x1x1 32 layout=NHWC then relu"
    assert {line.split(" count=")[0] for line in lines} == {*workloads, as_conv}


def test_quantised_primitives_become_the_quantised_ops(temper):
    """The first is as PyTorch 2.13 logs it."""
    bytes_ = "src:u8:a:blocked:ab::f0 wei:s8:p:blocked:AB16a64b4a::f8:zpm2 "
    bytes_ += "bia:f32:a:blocked:ab::f0_mask2 dst:u8:a:blocked:ab::f0"
    scales = "attr-scales:src0:0:f32+dst:0:f32+wei:2:f32 attr-zero-points:src0:0:s32+dst:0:s32"
    nibbles = "src:bf16::blocked:abc::f0 wei:u4::blocked:acb::f0 dst:bf16::blocked:abc::f0"
    groups = "attr-scales:wei:6:f16:32x1 attr-zero-points:wei:6:u8:32x1"
    records = {
        logged("matmul", bytes_, "6x64:64x32", f"{scales} attr-post-ops:eltwise_relu"): (
            "quantized_dense 6x64:u8 32x64:i8 scalar scalar:u8 32 32 then relu "
            "then quantize_linear scalar scalar:u8"
        ),
        logged("matmul", bytes_, "6x64:64x32", scales): (
            "quantized_dense 6x64:u8 32x64:i8 scalar scalar:u8 32 scalar scalar:u8 32:i32"
        ),
        logged("matmul", nibbles, "2x3x64:1x64x5", groups): "nbits_dense 6x64:bf16 5x64:u4 5x2:f16 5x2:u4",
    }
    assert suite(temper, *records) == list(records.values())
    problems = {
        "--matmul --dt=u8:s8:s32 --attr-zero-points=wei:common:2 2x3x8:2x8x5": (
            "integer_dense 2x3x8:u8 2x8x5:i8 scalar:u8 scalar:i8 transpose_b=false weights=dynamic"
        ),
        "--matmul --dt=f32:s4:f32 --attr-scales=wei:per_oc 3x8:8x5": (
            "nbits_dense 3x8 8x5:i4 1x5 block_size=8 transpose_b=false"
        ),
        "--conv --dt=s8:s8:u8 --stag=axb --attr-scales=wei:per_oc --attr-post-ops=sum:0.5 mb1ic4iw9oc6kw1": (
            "quantized_conv 1x9x4:i8 6x4x1:i8 scalar scalar:i8 6 6 layout=NHWC "
            "then add_quantized 1x9x6:u8 scalar scalar:u8 then quantize_linear scalar scalar:u8"
        ),
    }
    assert suite(temper, *(f"--reset {problem}" for problem in problems)) == list(problems.values())


def test_quantisation_that_no_op_has_is_left_out_with_a_reason(temper):
    reasons = {
        "--matmul --dt=u8:s8:f32 --attr-scales=src:per_dim_0 3x8:8x5": "by group or by row",
        "--matmul --dt=u8:s8:f32 --stag=ba 3x8:8x5": "its data is transposed",
        "--matmul --dt=f32:u4:f32 --attr-scales=wei:per_ocic:f32:4x2 3x8:8x6": "not along K alone",
        "--matmul --attr-zero-points=src:common:1 3x8:8x5": "no such op with zero points",
    }
    for line, reason in reasons.items():
        assert reason in imported(temper, line + "\n", status=2).stderr
