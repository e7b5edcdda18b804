"""Which ways to spell out attention and rotary embeddings become those ops, and what they then give."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx_models import declared_like, imported, model, node, run_model
from scipy.special import softmax

RANDOM = np.random.default_rng(0)
LOWEST = np.finfo("f4").min
SHAPES = {"q": [3, 17, 8], "k": [3, 21, 8], "v": [3, 21, 5], "mask": [17, 21]}


def normal(*shape):
    return RANDOM.standard_normal(shape).astype("f4")


def ops_in(found):
    return {stage.split()[0] for call in found.calls for stage in call.split(" then ")}


ARRAYS = {name: normal(*shape) for name, shape in SHAPES.items()}


def spelt_out(middle, outputs=("y",), fill=0, **shapes):
    """The batch and the heads are one axis, as in older exports. `middle` takes `scores` to `weights`."""
    nodes = [node("turned = Transpose(k)", perm=[0, 2, 1]), "scores = MatMul(q, turned)", *middle]
    constants = {"two": np.float32(2), "fill": np.float32(fill)}
    return model([*nodes, "y = MatMul(weights, v)"], SHAPES | shapes, constants, list(outputs))


def test_a_factor_on_the_scores_and_a_mask_on_either_side_are_part_of_it(temper):
    graph = spelt_out(
        ["halved = Div(scores, two)", "masked = Add(mask, halved)", "weights = Softmax(masked)"]
    )
    assert list(imported(temper, graph).calls) == ["attention 1x3x17x8 1x3x21x8 1x3x21x5 17x21 scale=0.5"]
    q, k, v, mask = ARRAYS.values()
    [y] = run_model(temper, graph, ["y"], [], **ARRAYS)
    np.testing.assert_allclose(y, softmax(q @ k.swapaxes(1, 2) / 2 + mask, axis=-1) @ v, atol=1e-5)


HIDDEN = ["hides = Less(mask, two)", "hidden = Where(hides, fill, scores)"]


@pytest.mark.parametrize(("fill", "adds"), [(-1e9, False), (LOWEST, True), (-np.inf, False)])
def test_a_where_is_a_mask_even_on_a_row_that_it_hides_whole(temper, fill, adds):
    added = "masked = Add(hidden, mask)" if adds else "masked = Identity(hidden)"
    graph = spelt_out([*HIDDEN, added, "weights = Softmax(masked)"], fill=fill)
    assert imported(temper, graph).calls_of("attention") == 1
    q, k, v, mask = 8 * ARRAYS["q"], ARRAYS["k"], ARRAYS["v"], ARRAYS["mask"] + 2
    mask[3] = 0
    [y] = run_model(temper, graph, q=q, k=k, v=v, mask=mask)
    scores = np.where(mask < 2, np.float32(fill), q @ k.swapaxes(1, 2)) + adds * mask
    with np.errstate(invalid="ignore"):
        powers = np.exp(scores - scores.max(-1, keepdims=True))
    np.testing.assert_allclose(y, powers / powers.sum(-1, keepdims=True) @ v, atol=1e-4, equal_nan=True)


MASKED = ["masked = Add(scores, mask)", "weights = Softmax(masked)"]
OTHERS = {
    "the weights are an output": spelt_out(MASKED, ["y", "weights"]),
    "the scores are an output": spelt_out(MASKED, ["y", "scores"]),
    "the heads share their keys but not their values": spelt_out(MASKED, k=[1, 21, 8]),
    "the mask has one column": spelt_out(MASKED, mask=[17, 1]),
    "the mask adds an axis": spelt_out(MASKED, mask=[2, 1, 17, 21]),
    "the softmax is over the queries": spelt_out([node("weights = Softmax(scores)", axis=1)]),
    "the scores are the divisor": spelt_out(["inverse = Div(two, scores)", "weights = Softmax(inverse)"]),
    "the factor is no constant": spelt_out(
        ["scaled = Mul(scores, mask)", "weights = Softmax(scaled)"], mask=[1]
    ),
    "the mask is capped too": spelt_out([MASKED[0], "capped = Tanh(masked)", "weights = Softmax(capped)"]),
    "a hidden key keeps some weight": spelt_out([*HIDDEN, "weights = Softmax(hidden)"], fill=-5),
    "the weights are rounded": spelt_out(
        [
            "exact = Softmax(scores)",
            node("rounded = Cast(exact)", to=TensorProto.FLOAT16),
            node("weights = Cast(rounded)", to=TensorProto.FLOAT),
        ]
    ),
}


@pytest.mark.parametrize("case", OTHERS)
def test_what_only_looks_like_it_keeps_its_products(temper, case):
    found = imported(temper, OTHERS[case])
    assert [found.calls_of(op) for op in ["attention", "batch_matmul"]] == [0, 2]


# Rotary embeddings, of the first 8 elements of each head.

BOUNDS = {f"n{number}": [number] for number in (0, 1, 2, 4, 8, 99)} | {"last": [-1]}


def halves_of(x):
    return [f"{x}_a = Slice({x}, n0, n4, last)", f"{x}_b = Slice({x}, n4, n8, last)"]


def rotated_by_halves(x, y):
    return [
        *halves_of(x),
        f"{x}_minus = Neg({x}_b)",
        node(f"{x}_turned = Concat({x}_minus, {x}_a)", axis=-1),
        *(f"{x}_cos = Mul({x}, cos)", f"{x}_sin = Mul(sin, {x}_turned)", f"{y} = Add({x}_cos, {x}_sin)"),
    ]


def rotated(x, cos, sin, interleaved=False):
    a, b = (x[..., 0:8:2], x[..., 1:8:2]) if interleaved else (x[..., :4], x[..., 4:8])
    turned = np.stack([-b, a], -1 if interleaved else -2).reshape(*x.shape[:-1], 8)
    if cos.shape[-1] == 4:
        cos, sin = (np.repeat(table, 2, -1) if interleaved else np.tile(table, 2) for table in (cos, sin))
    return np.concatenate([x[..., :8] * cos + turned * sin, x[..., 8:]], -1)


def interleaving(first, second, y):
    return [
        *(f"{name}_column = Unsqueeze({name}, last)" for name in (first, second)),
        node(f"pairs = Concat({first}_column, {second}_column)", axis=-1),
        f"{y} = Reshape(pairs, whole)",
    ]


NEIGHBOURS = ["x_a = Slice(x, n0, n99, last, n2)", "x_b = Slice(x, n1, n99, last, n2)"]
BY_PAIRS = [
    *(f"{side}_{table} = Mul(x_{side}, {table})" for side in "ab" for table in ("cos", "sin")),
    *("first = Sub(a_cos, b_sin)", "second = Add(a_sin, b_cos)"),
]
PARTIAL = [
    *("front = Slice(x, n0, n8, last)", "rest = Slice(x, n8, n99, last)"),
    *rotated_by_halves("front", "moved"),
    node("y = Concat(moved, rest)", axis=-1),
]
# The nodes, the size of a head, the size of a row of angles, and the call's attributes.
ROTATIONS = {
    "halves": (rotated_by_halves("x", "y"), 8, 8, ""),
    "neighbours": (
        [
            *(*NEIGHBOURS, "minus = Neg(x_b)", *interleaving("minus", "x_a", "turned")),
            *("x_cos = Mul(x, cos)", "x_sin = Mul(turned, sin)", "y = Add(x_sin, x_cos)"),
        ],
        8,
        8,
        " interleaved=1",
    ),
    "pairs of halves": ([*halves_of("x"), *BY_PAIRS, node("y = Concat(first, second)", axis=-1)], 8, 4, ""),
    "pairs of neighbours": (
        [*NEIGHBOURS, *BY_PAIRS, *interleaving("first", "second", "y")],
        8,
        4,
        " interleaved=1",
    ),
    "a part": (PARTIAL, 11, 8, " rotary_embedding_dim=8"),
    "a part that is all": (PARTIAL, 8, 8, ""),
}


def rotation(nodes, size, angles):
    arrays = {"x": normal(2, 3, 5, size), "cos": normal(2, 1, 5, angles), "sin": normal(2, 1, 5, angles)}
    inputs = [declared_like(*item) for item in arrays.items()]
    return model(nodes, inputs, BOUNDS | {"whole": [0, 0, 0, -1]}), arrays


@pytest.mark.parametrize("case", ROTATIONS)
def test_a_rotary_embedding_is_one_call(temper, case):
    nodes, size, angles, attributes = ROTATIONS[case]
    graph, arrays = rotation(nodes, size, angles)
    table = f"2x1x5x{angles}"
    assert list(imported(temper, graph).calls) == [
        f"rotary_embedding 2x3x5x{size} {table} {table}{attributes}"
    ]
    wanted = rotated(**arrays, interleaved="interleaved" in attributes)
    np.testing.assert_allclose(run_model(temper, graph, **arrays)[0], wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("case", "right", "wrong"),
    [
        ("halves", "x_minus = Neg(x_b)", "x_minus = Neg(x_a)"),
        ("pairs of halves", "second = Add(a_sin, b_cos)", "second = Add(a_cos, b_sin)"),
        ("a part", "rest = Slice(x, n8, n99, last)", "rest = Slice(x, n1, n4, last)"),
    ],
)
def test_what_only_looks_like_a_rotation_keeps_its_concat(temper, case, right, wrong):
    nodes, size, angles, _ = ROTATIONS[case]
    graph, _ = rotation([wrong if item == right else item for item in nodes], size, angles)
    assert "concat" in ops_in(imported(temper, graph))


# A decoder's layer with one product for 4 heads of queries and 2 of keys and values, and a past.

MERGED = normal(16, 64) / 4
LAYER = [
    "merged = MatMul(x, w)",
    node("q, k, v = Split(merged, parts)", axis=-1),
    *(f"{name}_split = Reshape({name}, by_head)" for name in "qkv"),
    *(node(f"{name}_heads = Transpose({name}_split)", perm=[0, 2, 1, 3]) for name in "qkv"),
    *rotated_by_halves("q_heads", "q_new"),
    *rotated_by_halves("k_heads", "k_new"),
    node("keys = Concat(past_k, k_new)", axis=-2),
    node("values = Concat(past_v, v_heads)", axis=-2),
    *(
        item
        for name in ("keys", "values")
        for item in (
            f"{name}_apart = Unsqueeze({name}, n2)",
            f"{name}_twice = Expand({name}_apart, twice)",
            f"all_{name} = Reshape({name}_twice, all_heads)",
        )
    ),
    "k_flat = Reshape(all_keys, flat)",
    node("k_swapped = Transpose(k_flat)", perm=[0, 2, 1]),
    "k_turned = Reshape(k_swapped, turned)",
    *("q_scaled = Mul(q_new, half)", "k_scaled = Mul(k_turned, half)", "scores = MatMul(q_scaled, k_scaled)"),
    *(
        "small = Div(scores, cap)",
        "bent = Tanh(small)",
        "capped = Mul(bent, cap)",
        "masked = Add(capped, mask)",
    ),
    node("wide = Cast(masked)", to=TensorProto.FLOAT),
    *("shares = Softmax(wide)", "narrow = CastLike(shares, x)", "mixed = MatMul(narrow, all_values)"),
    node("by_token = Transpose(mixed)", perm=[0, 2, 1, 3]),
    "y = Reshape(by_token, joined)",
]
LAYER_OUTPUTS = ["y", "keys", "values"]


def layer(batch, length, past, dtype="f4"):
    shapes = {"x": (batch, length, 16), "mask": (batch, 1, length, past + length)}
    shapes |= dict.fromkeys(("past_k", "past_v"), (batch, 2, past, 8))
    shapes |= dict.fromkeys(("cos", "sin"), (batch, 1, length, 8))
    arrays = {name: normal(*shape).astype(dtype) for name, shape in shapes.items()}
    floats = {name: np.asarray(value, dtype) for name, value in {"w": MERGED, "half": 0.5, "cap": 2}.items()}
    sizes = {"parts": [32, 16, 16], "by_head": [0, 0, -1, 8], "twice": [2, 1, 1], "all_heads": [0, 4, -1, 8]}
    sizes |= {"flat": [4 * batch, -1, 8], "turned": [batch, 4, 8, -1], "joined": [0, 0, -1]}
    inputs = [declared_like(*item) for item in arrays.items()]
    return model(LAYER, inputs, BOUNDS | sizes | floats, LAYER_OUTPUTS), arrays


def layer_outputs(arrays):
    x, mask, past_k, past_v, cos, sin = (array.astype("f8") for array in arrays.values())
    q, k, v = np.split((x @ MERGED).reshape(*x.shape[:2], 8, 8).swapaxes(1, 2), [4, 6], 1)
    keys, values = np.concatenate([past_k, rotated(k, cos, sin)], 2), np.concatenate([past_v, v], 2)
    scores = rotated(q, cos, sin) @ keys.repeat(2, 1).swapaxes(2, 3) / 4
    mixed = softmax(2 * np.tanh(scores / 2) + mask, axis=-1) @ values.repeat(2, 1)
    return mixed.swapaxes(1, 2).reshape(*x.shape[:2], -1), keys, values


@pytest.mark.parametrize(
    ("sizes", "dtype"),
    [((2, 3, 4), "f4"), ((1, 3, 0), "f4"), ((1, 1, 4), "f4"), ((1, 1, 0), "f4"), ((1, 1, 4), "f2")],
)
def test_a_decoders_layer_matches_numpy(temper, sizes, dtype):
    graph, arrays = layer(*sizes, dtype)
    found = imported(temper, graph)
    assert [found.calls_of(op) for op in ("attention", "rotary_embedding")] == [1, 2]
    assert not ops_in(found) & {"expand", "mul", "split"}
    for got, wanted in zip(
        run_model(temper, graph, LAYER_OUTPUTS, **arrays), layer_outputs(arrays), strict=True
    ):
        np.testing.assert_allclose(got, wanted, atol=1e-5 if dtype == "f4" else 1e-2)


def test_a_decoders_layer_reads_its_heads_in_place(temper):
    calls = imported(temper, layer(2, 3, 4)[0]).calls
    assert [call for call in calls if call.startswith(("attention", "rotary"))] == [
        "rotary_embedding 2x4x3x8 2x1x3x8 2x1x3x8 x_strides=192,8,64,1",
        "rotary_embedding 2x2x3x8 2x1x3x8 2x1x3x8 x_strides=192,8,64,1",
        "attention 2x4x3x8 2x2x7x8 2x2x7x8 2x1x3x7 scale=0.25 softcap=2 transpose_y=1",
    ]
    assert ops_in(imported(temper, layer(1, 1, 4)[0])) == {"dense", "rotary_embedding", "concat", "attention"}
