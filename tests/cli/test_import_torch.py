"""`temper import` on the traces of PyTorch's profiler."""

import random

from log_records import event, imported, suite, trace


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
        event("grid_sampler", 30, 10, [1, 3, 8, 8]),
        event("grid_sampler_2d", 31, 8, [1, 3, 8, 8]),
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
            "  left out 1 aten::einsum: the ops inside it are taken in its place",
            "  left out 1 aten::grid_sampler: temper has no such op",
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


def test_attention_is_one_call_on_any_back_end(temper):
    q, k, half = [2, 4, 3, 8], [2, 2, 5, 8], "c10::Half"
    mask, no_dropout = ([2, 4, 3, 5], "bool"), "0."
    split = [[96, 8, 32, 1], [80, 40, 8, 1], [80, 40, 8, 1], [5, 0, 0, 1]]
    sdpa = "scaled_dot_product_attention"
    events = [
        event(sdpa, 0, 9, q, k, k, mask, no_dropout, "False", "0.5", "True", strides=split),
        event(f"_{sdpa}_math", 1, 7, q, k, k, mask, no_dropout, "False", None, "0.5", "True"),
        event(sdpa, 10, 5, [4, 3, 8], [4, 5, 8], [4, 5, 6], [3, 5], no_dropout, "False", None),
        event("_scaled_dot_product_flash_attention_for_cpu", 20, 5, q, q, q, no_dropout, "True", None, None),
        event("_scaled_dot_product_flash_attention", 30, 5, (q, half), *[(k, half)] * 2, no_dropout, "True"),
        event("_scaled_dot_product_efficient_attention", 40, 5, k, k, k, None, "False", no_dropout, "False"),
        event(sdpa, 50, 5, q, q, q, None, "0.1", "False", None),
    ]
    result = imported(temper, trace(*events))
    assert sorted(result.stdout.splitlines()) == [
        "attention 1x4x3x8 1x4x5x8 1x4x5x6 1x1x3x5",
        "attention 2x2x5x8 2x2x5x8 2x2x5x8",
        "attention 2x4x3x8 2x2x5x8 2x2x5x8 2x1x1x5:bool q_strides=96,8,32,1 scale=0.5",
        "attention 2x4x3x8 2x4x3x8 2x4x3x8 is_causal=1",
        "attention 2x4x3x8:f16 2x2x5x8:f16 2x2x5x8:f16 align=bottom_right is_causal=1",
    ]
    assert "attention has no dropout" in result.stderr


X, W = [2, 4, 8, 9], [6, 2, 3, 3]
STRIDE, PAD, DILATION = "[2, 1]", "[0, 3]", "[1, 2]"
WINDOW = "dilations=1,2 group=2 pads=0,3,0,3 strides=2,1"
CONV, BIASED = f"conv 2x4x8x9 6x2x3x3 {WINDOW}", f"conv 2x4x8x9 6x2x3x3 6 {WINDOW}"
SPREAD = "conv_transpose 2x4x8x9 4x3x3x3 dilations=1,2 group=2 output_padding=1,0 pads=0,3,0,3 strides=2,1"
CONVOLUTIONS = [
    (BIASED, "conv2d", X, W, [6], STRIDE, PAD, DILATION, "2"),
    (CONV, "_convolution", X, W, None, STRIDE, PAD, DILATION, "False", "[0]", "2", "True", "False", "True"),
    (BIASED, "mkldnn_convolution", X, W, [6], PAD, STRIDE, DILATION, "2"),
    (CONV, "cudnn_convolution", X, W, PAD, STRIDE, DILATION, "2", "False", "False", "True"),
    (
        f"{BIASED} then add 2x6x3x11 then relu",
        *("cudnn_convolution_add_relu", X, W, [2, 6, 3, 11], "1", [6], STRIDE, PAD, DILATION, "2"),
    ),
    (BIASED, "mkldnn::_convolution_pointwise", X, W, [6], PAD, STRIDE, DILATION, "2", None, "[]", None),
    (
        f"{CONV} then add 2x6x3x11",
        *("mkldnn::_convolution_pointwise", X, [2, 6, 3, 11], W, None, PAD, STRIDE, DILATION, "2"),
    ),
    (SPREAD, "conv_transpose2d", X, [4, 3, 3, 3], None, STRIDE, PAD, "[1, 0]", "2", DILATION),
    (SPREAD, "convolution", X, [4, 3, 3, 3], None, STRIDE, PAD, DILATION, "True", "[1, 0]", "2"),
    (SPREAD, "cudnn_convolution_transpose", X, [4, 3, 3, 3], PAD, "[1, 0]", STRIDE, DILATION, "2"),
    ("conv 1x4x9 6x4x3 pads=1,1", "conv1d", [4, 9], [6, 4, 3], None, "[1]", "[1]", "[1]", "1"),
]


def test_every_form_of_a_convolution_has_its_own_order_of_arguments(temper):
    for workload, name, *arguments in CONVOLUTIONS:
        assert suite(temper, trace(event(name, 0, 5, *arguments))) == [workload]


def test_a_convolution_counts_once_and_keeps_its_layout(temper):
    w, one, zero = [6, 4, 3, 3], "[1, 1]", "[0, 0]"
    plain = ("conv2d", X, w, None, one, zero, one, "1")
    inner = ("convolution", X, w, None, one, zero, one, "False", zero, "1")

    def at(start, duration, name, *arguments, strides=None):
        return event(name, start, duration, *arguments, strides=strides)

    events = [
        at(0, 9, *plain),
        at(1, 7, *inner),
        at(2, 5, "mkldnn_convolution", X, w, None, zero, one, one, "1"),
        at(10, 9, "conv2d", X, w, None, one, None, one, "1"),  # With padding="valid".
        at(11, 7, *inner),
        at(
            20, 9, *plain, strides=[[576, 1, 72, 8], [36, 9, 3, 1]]
        ),  # Half of the channels of a larger image.
        at(30, 9, *plain, strides=[[288, 72, 9, 1], [36, 1, 12, 4]]),
        at(40, 9, "convolution_backward", X),
        at(50, 9, "quantized::conv2d", (X, "c10::quint8")),
    ]
    result = imported(temper, trace(*events))
    assert result.stdout.splitlines() == [
        "conv 2x4x8x9 6x4x3x3 count=2",
        "conv 2x8x9x4 6x4x3x3 layout=NHWC",
        "conv 2x4x8x9 6x4x3x3 out_layout=NHWC",
    ]
    assert "aten::convolution_backward: it is a backward pass" in result.stderr
    assert "quantized::conv2d: temper does not import this quantised convolution" in result.stderr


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


def test_quantised_products_are_read_where_the_trace_has_their_weights(temper):
    """The arguments are as PyTorch 2.13 records them."""
    x, w = ([2, 3, 64], "unsigned char"), ([64, 32], "signed char")
    qlinear = ["onednn::qlinear_pointwise", x, "0.1", "3", w, [32], ([32], "long int"), [32], "0.2", "5"]
    cases = {
        "quantized_dense 6x64:u8 32x64:i8 scalar scalar:u8 32 scalar scalar:u8 32:i32": [*qlinear, None],
        "quantized_dense 6x64:u8 32x64:i8 scalar scalar:u8 32 32": [*qlinear, "6"],
        "nbits_dense 3x64 16x64:u4 16x2 16x2": [
            "_weight_int4pack_mm_for_cpu",
            [3, 64],
            ([16, 32], "unsigned char"),
            "32",
            [2, 16, 2],
        ],
        "dense 3x64 32x64:i8 32": ["_weight_int8pack_mm", [3, 64], ([32, 64], "signed char"), [32]],
    }
    events = [event(name, 10 * i, 5, *arguments) for i, (name, *arguments) in enumerate(cases.values())]
    result = imported(
        temper, trace(*events, event("quantized::linear_dynamic", 90, 5, [3, 64], None, "False"))
    )
    assert result.stdout.splitlines() == list(cases)
    assert "does not record the sizes of its packed weights" in result.stderr
