"""A small RoBERTa-like encoder with a pooling head, spelt as torch.onnx.export spells it by default."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx_models import declared, imported, model, node, run_model

WIDTH, HEADS, WORDS, LONGEST, PADDING = 24, 3, 20, 18, 1
RANDOM = np.random.default_rng(0)
SHAPES = {"words": (WORDS, WIDTH), "places": (LONGEST, WIDTH)} | {
    f"w_{part}": (WIDTH, WIDTH) for part in "qkv"
}
WEIGHTS = {name: (0.4 * RANDOM.standard_normal(shape)).astype("f4") for name, shape in SHAPES.items()}
OUTPUTS = ["states", "mean", "last"]

SIZES = [
    "sizes = Shape(ids)",
    "batch = Gather(sizes, zero)",
    "length = Gather(sizes, one)",
    "rows = Range(zero, batch, one)",
    "columns = Range(zero, length, one)",
]
EMBEDDING = [
    "is_padding = Equal(ids, one)",
    "is_word = Not(is_padding)",
    node("counted = Cast(is_word)", to=TensorProto.INT32),
    "so_far = CumSum(counted, one)",
    "narrow_positions = Mul(so_far, counted)",
    node("positions = Cast(narrow_positions)", to=TensorProto.INT64),
    "of_words = Gather(words, ids)",
    "of_places = Gather(places, positions)",
    "x = Add(of_words, of_places)",
]
MASK = [
    node("flags = Cast(mask)", to=TensorProto.BOOL),
    "row_grid = Reshape(rows, first_of_five)",
    "column_grid = Reshape(columns, fourth_of_five)",
    "grid = Max(row_grid, column_grid)",
    "grid_sizes = Shape(grid)",
    "all_rows = Expand(row_grid, grid_sizes)",
    "all_columns = Expand(column_grid, grid_sizes)",
    node("pairs = Concat(all_rows, all_columns)", axis=-1),
    "seen = GatherND(flags, pairs)",
    "bias = Where(seen, nothing, hidden)",
]
ATTENTION = [
    *(f"{part} = MatMul(x, w_{part})" for part in "qkv"),
    *(f"{part}_split = Reshape({part}, by_head)" for part in "qkv"),
    *(node(f"{part}_heads = Transpose({part}_split)", perm=[0, 2, 1, 3]) for part in "qkv"),
    node("head_sizes = Shape(k_heads)", start=2),
    node("flat_sizes = Concat(open, head_sizes)", axis=0),
    "k_flat = Reshape(k_heads, flat_sizes)",
    node("k_swapped = Transpose(k_flat)", perm=[0, 2, 1]),
    node("batch_size = Shape(ids)", end=1),
    node("turned_sizes = Concat(batch_size, turned_head)", axis=0),
    "k_turned = Reshape(k_swapped, turned_sizes)",
    "q_scaled = Mul(q_heads, scale)",
    "k_scaled = Mul(k_turned, scale)",
    "scores = MatMul(q_scaled, k_scaled)",
    "masked = Add(scores, bias)",
    "shares = Softmax(masked)",
    "is_lost = IsNaN(shares)",
    "safe = Where(is_lost, nothing, shares)",
    "mixed = MatMul(safe, v_heads)",
    node("by_token = Transpose(mixed)", perm=[0, 2, 1, 3]),
    "states = Reshape(by_token, joined)",
]
POOLING = [
    "column = Unsqueeze(mask, last_axis)",
    "state_sizes = Shape(states)",
    "spread = Expand(column, state_sizes)",
    "shares_of_mean = CastLike(spread, states)",
    "kept = Mul(states, shares_of_mean)",
    node("total = ReduceSum(kept, second_axis)", keepdims=0),
    "count = ReduceSum(mask, second_axis)",
    "some = Clip(count, one)",
    "divisor = CastLike(some, total)",
    "mean = Div(total, divisor)",
    node("end = ArgMax(mask)", axis=1, select_last_index=1),
    node("last = GatherND(states, end)", batch_dims=1),
]


def encoder(hidden=-np.inf):
    constants = {"zero": 0, "one": 1, "open": [-1], "last_axis": [-1], "second_axis": [1]}
    constants |= {"first_of_five": [-1, 1, 1, 1, 1], "fourth_of_five": [1, 1, 1, -1, 1], "joined": [0, 0, -1]}
    constants |= {"by_head": [0, 0, HEADS, -1], "turned_head": [HEADS, WIDTH // HEADS, -1]}
    constants |= {"scale": np.float32(0.5), "nothing": np.float32(0), "hidden": np.float32(hidden)}
    inputs = [declared(name, ["batch", "length"], TensorProto.INT64) for name in ("ids", "mask")]
    return model(
        [*SIZES, *EMBEDDING, *MASK, *ATTENTION, *POOLING], inputs, constants | WEIGHTS, OUTPUTS, opset=20
    )


def some_inputs(length):
    """A whole row, a padded one, and one that is all masked."""
    mask = (np.arange(length) < np.array([[length], [length // 2], [0]])).astype("i8")
    return np.where(mask, np.random.default_rng(length).integers(2, WORDS, mask.shape), PADDING), mask


def expected(ids, mask, hidden=-np.inf):
    w = {name: array.astype("f8") for name, array in WEIGHTS.items()}
    x = w["words"][ids] + w["places"][(ids != PADDING).cumsum(1) * (ids != PADDING)]
    q, k, v = ((x @ w[f"w_{part}"]).reshape(*ids.shape, HEADS, -1).swapaxes(1, 2) for part in "qkv")
    scores = q @ k.swapaxes(2, 3) / 4 + np.where(mask[:, None, None], 0, hidden)
    with np.errstate(invalid="ignore"):
        powers = np.exp(scores - scores.max(-1, keepdims=True))
    states = (np.nan_to_num(powers / powers.sum(-1, keepdims=True)) @ v).swapaxes(1, 2).reshape(x.shape)
    mean = (states * mask[..., None]).sum(1) / np.maximum(mask.sum(1, keepdims=True), 1)
    return states, mean, states[np.arange(len(ids)), mask.sum(1) - 1]


def assert_close(got, wanted):
    for one, other in zip(got, wanted, strict=True):
        np.testing.assert_allclose(one, other, atol=2e-5, rtol=0, equal_nan=False)


@pytest.mark.parametrize(
    ("flags", "hidden"),
    [
        ([], -np.inf),
        ([], np.finfo("f4").min),
        (["--target", "generic"], -np.inf),
        (["--target", "cuda -arch=sm_90", "--emulate"], -np.inf),
    ],
)
def test_it_matches_numpy_even_on_a_row_that_is_all_masked(temper, flags, hidden):
    ids, mask = some_inputs(7)
    assert_close(
        run_model(temper, encoder(hidden), OUTPUTS, flags, ids=ids, mask=mask), expected(ids, mask, hidden)
    )


def test_attention_is_one_call_that_reads_the_heads_where_they_lie(temper):
    found = imported(temper, encoder(), "batch=2", "length=16")
    heads, strides = "2x3x16x8", "strides=384,8,24,1"
    assert [call for call in found.calls if call.startswith(("attention", "softmax", "transpose"))] == [
        f"attention {heads} {heads} {heads} 2x1x1x16 "
        f"k_{strides} nan_to_zero=1 q_{strides} scale=0.25 transpose_y=1 v_{strides}"
    ]


def test_where_the_weights_are_an_output_the_products_read_the_heads_where_they_lie(temper):
    source = encoder()
    source.graph.output.append(declared("safe"))
    found = imported(temper, source, "batch=2", "length=5")
    assert not found.left_out
    assert [call for call in found.calls if call.startswith(("batch_matmul", "softmax", "transpose"))] == [
        "batch_matmul 2x3x5x8 2x3x5x8 a_strides=120,8,24,1 alpha=0.25 b_strides=120,8,24,1 then add 2x1x1x5",
        "softmax 2x3x5x5 then nan_to_zero",
        "batch_matmul 2x3x5x5 2x3x5x8 b_strides=120,8,24,1 transpose_b=false",
        "transpose 2x3x5x8 perm=0,2,1,3",
    ]


def test_a_position_that_the_model_works_out_past_its_table_is_an_error(temper):
    onnx.save(encoder(), "model.onnx")
    for name, array in zip(("ids", "mask"), some_inputs(LONGEST), strict=True):
        np.save(name, array)
    files = ["--input", "ids.npy", "mask.npy", "--output", "y.npy"]
    assert "is 18, but must be from -18 to 17" in temper("run", "model.onnx", *files, status=2).stderr


@pytest.mark.parametrize("target", [[], ["--target", "cuda -arch=sm_90", "--emulate"]], ids=["cpu", "cuda"])
def test_a_scatter_refuses_an_index_out_of_range(temper, target):
    np.save("x.npy", np.zeros(2, "f4"))
    np.save("i.npy", [[1], [2**40]])
    files = ["--input", "x.npy", "i.npy", "x.npy", "--output", "y.npy"]
    assert "must be from -2 to 1" in temper("run", "scatter_nd 2 2x1:i64 2", *files, *target, status=2).stderr


@pytest.mark.parametrize(
    ("workload", "indices", "message"),
    [
        ("gather_elements 2x3 1x2:i64 axis=1", [[2, -4]], "index number 1 is -4, but must be from -3 to 2"),
        ("gather_nd 2x3 2x2:i64", [[1, 2], [2, 1]], "index number 2 is 2, but must be from -2 to 1"),
    ],
)
def test_every_gather_refuses_an_index_out_of_range(temper, workload, indices, message):
    np.save("x.npy", np.zeros((2, 3), "f4"))
    np.save("i.npy", indices)
    assert (
        message in temper("run", workload, "--input", "x.npy", "i.npy", "--output", "y.npy", status=2).stderr
    )
