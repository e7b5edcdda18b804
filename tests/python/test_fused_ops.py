"""The fused ops of transformers: ONNX's against their definitions, and ONNX Runtime's against its results."""

import numpy as np
import onnx
import onnxruntime
import pytest
import temper
from onnx import TensorProto
from onnx_models import declared, declared_like, graph, model, node

F, I32 = np.float32, np.int32
RUNTIME = tuple(map(int, onnxruntime.__version__.split(".")[:2]))


def numbers(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(F)


def fused(op, *inputs, outputs="y", constant=(), opset=17, **attributes):
    """The model, and what it is to be given. An input may be None. `constant` has the numbers of some."""
    given = {f"i{i}": np.asarray(array) for i, array in enumerate(inputs) if array is not None}
    names = ", ".join("" if array is None else f"i{i}" for i, array in enumerate(inputs))
    constants = {f"i{i}": given.pop(f"i{i}") for i in constant if f"i{i}" in given}
    made = node(f"{outputs} = {op}({names})", **attributes)
    ports = [declared_like(name, array) for name, array in given.items()]
    source = model([made], ports, constants, list(filter(None, made.output)), opset=opset)
    source.ir_version = 8
    source.opset_import.add(domain="com.microsoft", version=1)
    for output in source.graph.output:
        output.ClearField("type")
    return source, given


def load(source):
    onnx.save(source, "model.onnx")
    return temper.Model("model.onnx", threads=1, no_extern=True)


def by_temper(source, given):
    return list(load(source)(given).values())


def by_onnx_runtime(source, given):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(source.SerializeToString(), options).run(None, given)


def assert_close(results, expected, tolerance=2e-5):
    for got, wanted in zip(results, expected, strict=True):
        assert got.shape == wanted.shape
        np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)


def agrees(op, *inputs, tolerance=2e-5, **options):
    source, given = fused(f"com.microsoft.{op}", *inputs, **options)
    assert_close(by_temper(source, given), by_onnx_runtime(source, given), tolerance)


def heads_of(x, count):
    return x.reshape(*x.shape[:2], count, -1).transpose(0, 2, 1, 3)


def joined(heads):
    return heads.transpose(0, 2, 1, 3).reshape(heads.shape[0], heads.shape[2], -1)


def attention(q, k, v, seen=True, bias=0, softcap=0, sinks=-np.inf):
    """The result, and the scores after each step."""
    k, v = (np.repeat(heads, q.shape[1] // k.shape[1], axis=1) for heads in (k, v))
    scaled = q @ k.swapaxes(2, 3) / np.sqrt(q.shape[3])
    capped = softcap * np.tanh(scaled / softcap) if softcap else scaled
    masked = np.where(seen, capped + bias, -np.inf)
    weights = np.exp(masked) / np.maximum(np.exp(masked).sum(-1, keepdims=True) + np.exp(sinks), 1e-30)
    return weights @ v, [scaled, capped, masked, weights]


def ahead(queries, keys, first):
    """How far each key lies after each query."""
    return np.arange(keys) - np.arange(queries)[:, None] - np.reshape(first, (-1, 1, 1, 1))


@pytest.mark.parametrize("mode", range(4))
@pytest.mark.parametrize("new_keys", [3, 2])
def test_attention_with_a_past_gives_its_scores(mode, new_keys):
    q, k, v = numbers(2, 3, 32), numbers(2, new_keys, 16), numbers(2, new_keys, 10)
    past, bias = [numbers(2, 2, 4, 8), numbers(2, 2, 4, 5)], numbers(4, 3, 4 + new_keys)
    present = [np.concatenate([old, heads_of(new, 2)], 2) for old, new in zip(past, (k, v), strict=True)]
    y, scores = attention(heads_of(q, 4), *present, ahead(3, 4 + new_keys, 4) <= 0, bias, softcap=2)
    attributes = {"q_num_heads": 4, "kv_num_heads": 2, "qk_matmul_output_mode": mode, "softcap": 2.0}
    case = fused("Attention", q, k, v, bias, *past, outputs="y, k, v, s", is_causal=1, opset=23, **attributes)
    assert_close(by_temper(*case), [joined(y), *present, scores[mode]])


@pytest.mark.parametrize(("left", "right"), [(-1, -1), (-1, 0), (1, 0), (1, 2)])
def test_attention_sees_the_valid_keys_in_its_window_and_its_short_mask(left, right):
    q, k, v, lengths = numbers(2, 2, 3, 8), numbers(2, 1, 7, 8), numbers(2, 1, 7, 4), np.int64([2, 6])
    mask, offsets = numbers(3, 6) > -0.5, ahead(3, 7, lengths - 3)
    mask[1] = False
    seen = np.pad(mask, [(0, 0), (0, 1)]) & (np.arange(7) < lengths.reshape(2, 1, 1, 1))
    seen &= ((left < 0) | (offsets >= -left)) & ((right < 0) | (offsets <= right))
    window = {"left_window_size": left, "right_window_size": right}
    source, given = fused("Attention", q, k, v, mask, None, None, lengths, opset=25, **window)
    loaded = load(source)
    assert_close(loaded(given).values(), [attention(q, k, v, seen)[0]])
    assert loaded.description["nodes"][-1]["workload"].startswith("attention ")


@pytest.mark.parametrize("axis", [1, 2, 3])
@pytest.mark.parametrize("mode", ["linear", "circular"])
def test_tensor_scatter_writes_along_any_axis(axis, mode):
    cache, starts = numbers(2, 4, 4, 4), np.int64([0, 2 if mode == "linear" else 7])
    update = numbers(2, 4, 4, 4, seed=1).take([0, 1], axis)
    expected = cache.copy()
    for entry, start in enumerate(starts):
        rows = (start + np.arange(2)) % 4
        expected[entry].swapaxes(0, axis - 1)[rows] = update[entry].swapaxes(0, axis - 1)
    case = fused("TensorScatter", cache, update, starts, axis=axis, mode=mode, opset=24)
    assert_close(by_temper(*case), [expected], 0)


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("shape", [(2, 3, 16), (2, 2, 3, 8)])
@pytest.mark.parametrize("turned", [0, 4])
def test_both_rotary_embeddings(interleaved, shape, turned):
    x, positions = numbers(*shape), np.int64([[0, 1, 2], [8, 3, 5]])
    cos, sin = (numbers(9, (turned or 8) // 2, seed=seed) for seed in (0, 1))
    attributes = {"interleaved": interleaved, "rotary_embedding_dim": turned, "num_heads": 2}
    contrib = fused("com.microsoft.RotaryEmbedding", x, positions, cos, sin, **attributes)
    for case in [
        contrib,
        fused("RotaryEmbedding", x, cos, sin, positions, opset=23, **attributes),
        fused("RotaryEmbedding", x, cos[positions], sin[positions], opset=23, **attributes),
    ]:
        assert_close(by_temper(*case), by_onnx_runtime(*contrib))
    agrees("RotaryEmbedding", x, np.int64([4]), cos, sin, **attributes | {"num_heads": 2 if turned else 0})


def padding_masks(keys):
    bits = (numbers(2, 3, keys) > -0.5).astype(I32)
    bits[..., 0] = 1
    return [None, I32([keys, 2]), bits[:, 0].copy(), bits]


@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize("past", [None, numbers(2, 2, 2, 4, 8)], ids=["first", "later"])
def test_attention_with_its_projections(unidirectional, past):
    keys = 3 if past is None else 7
    x, weights, bias = numbers(2, 3, 12), numbers(12, 48) / 3, numbers(48)
    options = {"num_heads": 2, "unidirectional": unidirectional, "outputs": "y, present", "constant": [1, 2]}
    for mask in [*padding_masks(keys), I32([keys, keys - 1, 0, 1 - unidirectional])]:
        agrees("Attention", x, weights, bias, mask, past, **options)
    if past is None:
        agrees("Attention", x, weights, bias, I32([3, 2]), None, numbers(1, 2, 3, 3), scale=0.5, **options)
    scales = F(0.02), np.linspace(0.002, 0.004, 48, dtype=F)
    integers = (x * 30 + 128).astype("u1"), (weights * 40).astype("i1")
    zero_points = np.uint8(128), np.zeros(48, "i1")
    agrees("QAttention", *integers, bias, *scales, I32([keys, 2]), *zero_points, past, **options)


def test_attention_with_values_of_another_size_and_an_entry_that_is_all_padding():
    inputs = numbers(2, 3, 12), numbers(12, 40) / 3, numbers(40), I32([0, 2])
    agrees("Attention", *inputs, num_heads=2, qkv_hidden_sizes=[16, 16, 8], mask_filter_value=-3e38)


@pytest.mark.parametrize("unidirectional", [0, 1])
def test_multi_head_attention(unidirectional):
    q, k, v = (numbers(2, 3, 16, seed=seed) for seed in range(3))
    past = numbers(2, 2, 4, 8), numbers(2, 2, 4, 8, seed=1)
    options = {"num_heads": 2, "unidirectional": unidirectional, "outputs": "y, k, v"}
    for mask in padding_masks(7):
        agrees("MultiHeadAttention", q, k, v, numbers(48), mask, numbers(2, 1, 3, 7), *past, **options)


def test_multi_head_attention_on_other_keys_and_packed_ones():
    q, k, v = (numbers(2, 3, 16, seed=seed) for seed in range(3))
    agrees("MultiHeadAttention", q, numbers(2, 5, 16), numbers(2, 5, 6), numbers(38), num_heads=2, scale=0.2)
    agrees("MultiHeadAttention", q, heads_of(k, 2).copy(), heads_of(v, 2).copy(), numbers(48), num_heads=2)
    # ONNX Runtime takes packed inputs only on a GPU.
    bias, packed = numbers(48), np.stack([x.reshape(2, 3, 2, 8) for x in (q, k, v)], 3)
    expected = by_onnx_runtime(*fused("com.microsoft.MultiHeadAttention", q, k, v, bias, num_heads=2))
    for inputs in [(packed, None), (q, packed[:, :, :, 1:].copy())]:
        case = fused("com.microsoft.MultiHeadAttention", *inputs, None, bias, num_heads=2)
        assert_close(by_temper(*case), expected)


def group_query_step(tokens, past, lengths, total, *more, is_packed=False, constant=(6,), **attributes):
    q, k, v = (numbers(len(lengths), tokens, width, seed=seed) for seed, width in enumerate([64, 32, 32]))
    inputs = [np.concatenate([q, k, v], 2), None, None] if is_packed else [q, k, v]
    inputs += [None if past is None else numbers(len(lengths), 2, past, 16, seed=seed) for seed in (3, 4)]
    inputs += [I32(lengths) - 1, I32(total)]
    inputs += [numbers(12, 8), numbers(12, 8, seed=1)] if attributes.get("do_rotary") else [None, None]
    options = {"num_heads": 4, "kv_num_heads": 2, "outputs": "y, k, v", "constant": constant}
    return fused("com.microsoft.GroupQueryAttention", *inputs, *more, **options, **attributes)


def assert_same_but_for_padding(results, expected, lengths):
    assert [x.shape for x in results] == [x.shape for x in expected]
    for entry, length in enumerate(lengths):
        assert_close(*([x[entry, ..., :length, :] for x in outputs] for outputs in (results, expected)))


STEPS = {
    "prompt": (5, None, [5], 5),
    "padded prompts": (5, 0, [5, 3], 5),
    "token": (1, 5, [6], 6),
    "tokens after padding": (1, 5, [6, 4], 6),
    "second prompt": (3, 4, [7], 7),
    "padded prompts in a shared buffer": (5, 9, [2, 5], 5),
    "tokens in a shared buffer": (1, 9, [3, 6], 6),
}


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize(
    "form",
    [
        {"scale": 0.3},
        {"do_rotary": 1, "is_packed": True, "softcap": 1.5},
        {"do_rotary": 1, "rotary_interleaved": 1, "local_window_size": 3, "smooth_softmax": 1},
        {"local_window_size": 2},
    ],
    ids=["plain", "packed", "smooth", "window"],
)
def test_group_query_attention(step, form):
    results = by_temper(*group_query_step(*STEPS[step], **form))
    if RUNTIME < (1, 23) and "local_window_size" in form:  # Its window did not count the query itself.
        form = form | {"local_window_size": form["local_window_size"] - 1}
    expected = by_onnx_runtime(*group_query_step(*STEPS[step], **form))
    assert_same_but_for_padding(results, expected, STEPS[step][2])
    total = STEPS[step][3]
    assert_close(*([x[:, :, :total] for x in outputs[1:]] for outputs in (results, expected)))


def test_group_query_attention_with_positions_a_bias_and_sinks():
    case = group_query_step(1, 5, [6, 4], 6, np.int64([[9], [2]]), numbers(2, 1, 1, 6), do_rotary=1)
    assert_same_but_for_padding(by_temper(*case), by_onnx_runtime(*case), [6, 4])
    source, given = group_query_step(3, None, [3], 3, None, None, numbers(4))
    heads = [heads_of(given[f"i{i}"], count) for i, count in enumerate([4, 2, 2])]
    y, _ = attention(*heads, ahead(3, 3, 0) <= 0, sinks=numbers(4).reshape(4, 1, 1))
    assert_close(by_temper(source, given), [joined(y), *heads[1:]])


def test_a_total_length_that_comes_at_run_time_leaves_the_present_as_it_is_declared():
    growing = group_query_step(1, 5, [6], 6, constant=())
    assert_close(by_temper(*growing), by_onnx_runtime(*growing))
    source, given = group_query_step(1, 9, [6], 6, constant=())
    source.graph.output[1].CopyFrom(declared_like("k", given["i3"]))
    assert_same_but_for_padding(by_temper(source, given), by_onnx_runtime(source, given), [6])


def test_group_query_attention_generates_from_padded_prompts_at_any_size():
    def step(tokens, lengths, total):
        source, given = group_query_step(tokens, 0, lengths, total, constant=(), do_rotary=1, is_packed=True)
        del given["i6"]
        return source, given | {"mask": np.ones((2, total), I32)}

    source, _ = step(1, [1, 1], 1)
    total = [
        "sizes = Shape(mask)",
        "total = Gather(sizes, one)",
        node("i6 = Cast(total)", to=TensorProto.INT32),
    ]
    ports = [declared("i0", [2, "tokens", 128]), *(declared(f"i{i}", [2, 2, "past", 16]) for i in (3, 4))]
    ports += [
        declared("mask", [2, "total"], TensorProto.INT32),
        *source.graph.input[3:4],
        *source.graph.input[5:],
    ]
    source.graph.CopyFrom(graph([*total, *source.graph.node], ports, {"one": 1}, source.graph.output))
    loaded, ours, theirs = load(source), {}, {}
    for number in range(5):
        lengths = [3 + number, 1 + number]
        _, given = step(1 if number else 3, lengths, 3 + number)
        results, expected = list(loaded(given | ours).values()), by_onnx_runtime(source, given | theirs)
        assert_same_but_for_padding(results, expected, lengths)
        assert_close(results[1:], expected[1:])
        ours, theirs = ({"i3": outputs[1], "i4": outputs[2]} for outputs in (results, expected))


def test_a_token_past_the_end_of_the_cache_is_an_error():
    with pytest.raises(temper.BadInputError):
        by_temper(*group_query_step(1, 5, [8], 6))


def test_the_fused_gelus_and_normalisations():
    x, bias, gamma, beta = numbers(2, 3, 8), *(numbers(8, seed=seed) for seed in range(3))
    for op, *inputs in [("BiasGelu", bias), ("FastGelu", bias), ("FastGelu",), ("Gelu",), ("QuickGelu",)]:
        agrees(op, x, *inputs)
    agrees("QuickGelu", x, alpha=1.0)
    for skip in [numbers(2, 3, 8, seed=1), numbers(3, 8)]:
        agrees("SkipLayerNormalization", x, skip, gamma, beta, bias, outputs="y, , , sum", epsilon=0.1)
        agrees("SkipSimplifiedLayerNormalization", x, skip, gamma, bias, outputs="y, , , sum")
    agrees("SkipLayerNormalization", x, x, gamma)
    case = fused("com.microsoft.SkipLayerNormalization", x, x, gamma, outputs="y, mean, inverse")
    assert_close(by_temper(*case)[1:], [2 * x.mean(2, keepdims=True), 0.5 / x.std(2, keepdims=True)])
    case = fused("SimplifiedLayerNormalization", x, gamma, epsilon=0.1)
    assert_close(by_temper(*case), by_onnx_runtime(*case))


def test_embed_layer_normalization():
    ids, segments, mask = (
        I32([[8, 0, 3], [1, 1, 4]]),
        I32([[0, 0, 1], [0, 1, 1]]),
        I32([[1, 1, 1], [1, 0, 0]]),
    )
    tables = [numbers(9, 8), numbers(5, 8), numbers(2, 8), numbers(8), numbers(8, seed=1)]
    agrees("EmbedLayerNormalization", ids, segments, *tables, mask, outputs="y, lengths, sum")
    without_segments = ids, None, *tables[:2], None, *tables[3:], None, I32([[4, 2, 0]])
    agrees("EmbedLayerNormalization", *without_segments, outputs="y, lengths", epsilon=0.1)
    integers = [(table * 30 + 128).astype("u1") for table in tables]
    parameters = *F([0.03, 0.02, 0.01, 0.04, 0.05]), *np.uint8([128, 120, 130, 100, 127])
    agrees("QEmbedLayerNormalization", ids, segments, *integers, mask, *parameters, outputs="y, lengths")


X, HEADS = numbers(1, 3, 16), numbers(1, 2, 3, 8)


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        (group_query_step(1, 5, [6], 6, qk_output=1), "lacks its qk_output"),
        (group_query_step(1, 5, [6], 6, next_release=1), "lacks its attribute next_release"),
        (group_query_step(1, 5, [6], 6, None, None, None, F(1), F(1)), "its cache is quantised"),
        (group_query_step(3, 0, [3], 2), "total_sequence_length is 2, but there are 3 new tokens"),
        (fused("com.microsoft.Attention", X, numbers(16, 48), num_heads=2, do_rotary=1), "its do_rotary"),
        (fused("com.microsoft.Attention", X, numbers(16, 48), num_heads=3), "for 3 heads"),
        (fused("com.microsoft.MultiHeadAttention", X, X, X, None, I32([[1, 1]]), num_heads=2), "the mask is"),
        (fused("com.microsoft.FastGelu", X, numbers(16), X), "lacks its input 3"),
        (fused("Attention", HEADS, HEADS, HEADS, numbers(3, 4), opset=24), "must broadcast to the scores"),
        (fused("Attention", HEADS, HEADS, HEADS, None, HEADS[:, :1], HEADS, opset=23), "only their lengths"),
        (fused("RotaryEmbedding", HEADS, numbers(1, 3, 8), numbers(1, 3, 8), opset=23), "has 8 cosines"),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_a_form_that_temper_lacks_or_that_is_wrong_is_refused(case, reason):
    with pytest.raises(temper.BadInputError, match=reason):
        load(case[0])
