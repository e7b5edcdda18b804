"""Models that are loaded with no dims, against ONNX Runtime."""

import itertools

import decoder
import encoder
import numpy as np
import pytest
import temper
from decoder import assert_same, expected, inputs_after, save, seeded_state
from sized_graphs import GRAPHS

# Both sides of each bound in the graphs, in no order.
SIZES = [7, 2, 51, 0, 16, 1, 130, 3, 21, 50, 17, 38, 4, 20, 37, 8]


@pytest.mark.parametrize("name", GRAPHS)
def test_a_graph_is_right_at_every_size(name):
    graph = GRAPHS[name]
    session, model = save(graph.onnx_model()), temper.Model("model.onnx", threads=1)
    sizes = [size for size in SIZES if size >= graph.least]
    # The dimensions are equal, and then differ.
    for apart, first in itertools.product(range(min(len(graph.dims()), 2)), range(len(sizes))):
        at = {dim: sizes[(first + apart * i) % len(sizes)] for i, dim in enumerate(graph.dims())}
        inputs = graph.inputs_at(at)
        assert_same(model(inputs), expected(session, inputs), at)


def test_a_decoder_is_right_for_any_batch_prompt_and_past():
    session, model = save(decoder.onnx_model()), temper.Model("model.onnx")
    assert model.description["sizes"] is None
    assert model.description["inputs"][3]["shape"] == ["batch", 3, "past", 8]
    for batch, count, past in itertools.product([1, 3], [1, 3, 8, 45], [0, 1, 3, 8, 150]):
        inputs = inputs_after(seeded_state(past, batch), count)
        inputs["attention_mask"][1:, 1:past:2] = 0
        workspace = np.empty(model.workspace_bytes_for(inputs), "u1") if count == 8 else None
        assert_same(model(inputs, workspace=workspace), expected(session, inputs), (batch, count, past))


def test_dims_may_narrow_only_some_sizes():
    session, model = save(decoder.onnx_model()), temper.Model("model.onnx", dims={"batch": 2})
    for past in (0, 9):
        inputs = inputs_after(seeded_state(past, batch=2), 4)
        assert_same(model(inputs), expected(session, inputs))
    with pytest.raises(temper.BadInputError, match="input_ids"):
        model(inputs_after(seeded_state(9, batch=3)))


def test_a_length_past_the_table_of_positions_is_refused():
    source = encoder.onnx_model()
    save(source)
    model = temper.Model("model.onnx")
    for length in (5, encoder.LONGEST, encoder.LONGEST + 1, 1, 500, encoder.LONGEST - 1):
        ids = encoder.some_ids(length, batch=2)
        if length > encoder.LONGEST:
            with pytest.raises(temper.BadInputError, match=str(length)):
                model({"ids": ids})
        else:
            encoder.assert_close(model({"ids": ids})["y"], encoder.expected(ids)["y"])


@pytest.mark.parametrize(
    ("name", "shape", "other"),
    [
        ("position_ids", (2, 4), "input_ids"),
        ("attention_mask", (3, 8), "input_ids"),
        ("attention_mask", (2, 7), "past_key_values"),
        ("past_key_values.1.value", (2, 3, 4, 8), "past_key_values.0.key"),
        ("past_key_values.1.value", (2, 4, 5, 8), ""),
        ("past_key_values.0.key", (2, 3, 5), ""),
    ],
)
def test_inputs_that_disagree_are_named_and_nothing_is_written(name, shape, other):
    session, model = save(decoder.onnx_model()), temper.Model("model.onnx")
    inputs = inputs_after(seeded_state(5, batch=2), 3)
    wanted = expected(session, inputs)
    out = {output: np.full_like(array, 7) for output, array in wanted.items()}
    with pytest.raises(temper.BadInputError) as refusal:
        model(inputs | {name: np.ones(shape, inputs[name].dtype)}, out)
    assert name in str(refusal.value)
    assert other in str(refusal.value)
    assert all((array == 7).all() for array in out.values())
    assert_same(model(inputs, out), wanted)
