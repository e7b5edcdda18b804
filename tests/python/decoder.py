"""A small seeded decoder with a past, spelt as exporters spell one, and how to step it."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto
from onnx_models import declared, model, node

WORDS, HEAD, LAYERS, POSITIONS = 50, 8, 2, 200
CACHES = [f"{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]

EMBEDDING = [
    "embedded = Gather(words, input_ids)",
    "placed = Gather(places, position_ids)",
    "x0 = Add(embedded, placed)",
]
MASK = [
    "id_sizes = Shape(input_ids)",
    "past_sizes = Shape(past_key_values.0.key)",
    "count = Gather(id_sizes, one)",
    "past = Gather(past_sizes, two)",
    "total = Add(past, count)",
    "keys = Range(zero, total, one)",
    "queries = Range(past, total, one)",
    "column = Unsqueeze(queries, last_axis)",
    "earlier = LessOrEqual(keys, column)",
    node("real = Cast(attention_mask)", to=TensorProto.BOOL),
    "real_keys = Unsqueeze(real, middle_axes)",
    "seen = And(earlier, real_keys)",
    "mask = Where(seen, nothing, lowest)",
]


def layer(n):
    nodes = [f"normal{n} = LayerNormalization(x{n}, gain)"]
    for part in ("query", "key", "value"):
        nodes += [
            f"flat_{part}{n} = MatMul(normal{n}, w_{part}{n})",
            f"split_{part}{n} = Reshape(flat_{part}{n}, by_head)",
            node(f"{part}{n} = Transpose(split_{part}{n})", perm=[0, 2, 1, 3]),
        ]
    return [
        *nodes,
        node(f"present.{n}.key = Concat(past_key_values.{n}.key, key{n})", axis=-2),
        node(f"present.{n}.value = Concat(past_key_values.{n}.value, value{n})", axis=-2),
        node(f"turned{n} = Transpose(present.{n}.key)", perm=[0, 1, 3, 2]),
        f"scores{n} = MatMul(query{n}, turned{n})",
        f"scaled{n} = Mul(scores{n}, scale)",
        f"masked{n} = Add(scaled{n}, mask)",
        f"shares{n} = Softmax(masked{n})",
        f"mixed{n} = MatMul(shares{n}, present.{n}.value)",
        node(f"by_token{n} = Transpose(mixed{n})", perm=[0, 2, 1, 3]),
        f"joined{n} = Reshape(by_token{n}, by_width)",
        f"change{n} = MatMul(joined{n}, w_out{n})",
        f"x{n + 1} = Add(x{n}, change{n})",
    ]


def save(source, path="model.onnx"):
    """Gives ONNX Runtime's session for it."""
    source.ir_version = 8
    onnx.save(source, path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def onnx_model(heads=3):
    width, random = heads * HEAD, np.random.default_rng(0)
    shapes = {
        "words": (WORDS, width),
        "places": (POSITIONS, width),
        "gain": width,
        "w_logits": (width, WORDS),
    }
    for n in range(LAYERS):
        shapes |= {f"w_{part}{n}": (width, width) for part in ("query", "key", "value", "out")}
    constants = {name: (0.4 * random.standard_normal(shape)).astype("f4") for name, shape in shapes.items()}
    for n in range(LAYERS):
        constants[f"w_out{n}"] /= 4  # Or greedy tokens would soon repeat.
    constants |= {"zero": 0, "one": 1, "two": 2, "last_axis": [-1], "middle_axes": [1, 2]}
    constants |= {"by_head": [0, 0, heads, HEAD], "by_width": [0, 0, width]}
    constants |= {"scale": np.float32(HEAD**-0.5), "nothing": np.float32(0), "lowest": np.finfo("f4").min}
    inputs = [
        declared("input_ids", ["batch", "sequence"], TensorProto.INT64),
        declared("attention_mask", ["batch", "total"], TensorProto.INT64),
        declared("position_ids", ["batch", "sequence"], TensorProto.INT64),
        *(declared(f"past_key_values.{cache}", ["batch", heads, "past", HEAD]) for cache in CACHES),
    ]
    layers = [each for n in range(LAYERS) for each in layer(n)]
    nodes = [*EMBEDDING, *MASK, *layers, f"logits = MatMul(x{LAYERS}, w_logits)"]
    return model(nodes, inputs, constants, outputs=["logits", *(f"present.{cache}" for cache in CACHES)])


def seeded_state(length, batch=1, heads=3):
    """As if a call had given it."""
    random = np.random.default_rng(length)
    return {
        f"present.{cache}": random.standard_normal((batch, heads, length, HEAD), "f4") for cache in CACHES
    }


def inputs_after(state, count=1, seed=0):
    """For `count` more tokens, after the call that gave `state`."""
    batch, _, past, _ = state["present.0.key"].shape
    return {
        "input_ids": np.random.default_rng([past, seed]).integers(0, WORDS, (batch, count)),
        "attention_mask": np.ones((batch, past + count), "i8"),
        "position_ids": np.tile(np.arange(past, past + count), (batch, 1)),
        **{f"past_key_values.{cache}": state[f"present.{cache}"] for cache in CACHES},
    }


def expected(session, inputs):
    return dict(zip([port.name for port in session.get_outputs()], session.run(None, inputs), strict=True))


def assert_same(got, wanted, note=""):
    assert got.keys() == wanted.keys()
    for name, want in wanted.items():
        assert (got[name].shape, got[name].dtype) == (want.shape, want.dtype), f"{name} {note}"
        np.testing.assert_allclose(got[name], want, atol=1e-4, rtol=1e-4, err_msg=f"{name} {note}")
