"""A cache that is fed back grows in place, and nothing that a caller holds ever changes."""

import gc
import importlib.util
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import decoder
import numpy as np
import pytest
import temper
from conftest import require
from decoder import assert_same, expected, inputs_after, seeded_state
from onnx import TensorProto, helper
from onnx_models import declared, model, node

KEY, VALUE = "present.0.key", "present.1.value"


class Decoder:
    """Checks each step against ONNX Runtime, which is given temper's own arrays."""

    def __init__(self, path, heads=3):
        self.path, self.session = path, decoder.save(decoder.onnx_model(heads), str(path))
        self.model = temper.Model(path, threads=1)

    def step(self, state, count=1, seed=0, out=None):
        inputs = inputs_after(state, count, seed)
        wanted = expected(self.session, inputs)
        assert_same(got := self.model(inputs, out), wanted)
        return got

    def prompt(self, batch=1):
        return self.step(seeded_state(0, batch), 5)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return Decoder(tmp_path_factory.mktemp("decoder") / "model.onnx")


def copied(state):
    return {name: array.copy() for name, array in state.items()}


def assert_unchanged(state, copy):
    for name, array in state.items():
        np.testing.assert_array_equal(array, copy[name])


def is_in_place(before, after):
    return all(np.shares_memory(before[name], after[name]) for name in (KEY, VALUE))


@pytest.mark.parametrize(("batch", "heads"), [(1, 3), (2, 3), (1, 1), (2, 1)])
def test_a_loop_appends_in_place_and_seldom_moves(tmp_path, batch, heads):
    steps = Decoder(tmp_path / "model.onnx", heads)
    states = [steps.step(seeded_state(0, batch, heads), 3)]
    copies = [copied(states[0])]
    for count in [1] * 70 + [2, 7, 1]:
        states.append(steps.step(states[-1], count))
        copies.append(copied(states[-1]))
    assert 70 <= sum(map(is_in_place, states, states[1:])) < 73
    for state, copy in zip(states, copies, strict=True):
        assert_unchanged(state, copy)


def test_a_branch_from_an_older_past_leaves_the_others_alone(small):
    trunk = small.prompt()
    first = small.step(trunk, seed=1)
    copy = copied(first)
    second = small.step(trunk, seed=2)
    assert is_in_place(trunk, first)
    assert not is_in_place(trunk, second)
    assert is_in_place(first, small.step(first))
    assert is_in_place(second, small.step(second))
    assert_unchanged(first, copy)


def test_positions_are_used_again_only_when_no_view_of_them_is_left(small):
    trunk = small.prompt()
    newest = small.step(trunk, seed=1)[VALUE][0, :, -1]
    copy = newest.copy()
    assert not is_in_place(trunk, small.step(trunk, seed=2))
    np.testing.assert_array_equal(newest, copy)
    del newest
    assert is_in_place(trunk, small.step(trunk, seed=2))


@pytest.mark.parametrize(
    "change",
    [
        lambda cache: cache[:, :, :-2],
        lambda cache: cache[:, :, 2:],
        lambda cache: cache[:, :, ::2],
        lambda cache: cache[:, :, :0],
        lambda cache: cache[:1],
        lambda cache: cache[1:],
        lambda cache: cache[::-1],
        lambda cache: cache[[1, 1, 0]],
        lambda cache: np.broadcast_to(cache[:1], cache.shape),
        lambda cache: pickle.loads(pickle.dumps(cache)),
    ],
)
def test_a_past_may_be_cut_or_reordered(small, change):
    state = small.step(small.prompt(batch=2))
    copy = copied(state)
    changed = small.step({name: change(array) for name, array in state.items()}, 2)
    assert is_in_place(changed, small.step(changed))
    assert_unchanged(state, copy)


def test_pasts_may_come_from_different_places(small):
    state, other = small.prompt(), small.step(seeded_state(4))
    copy = copied(state)
    small.step(state | {KEY: state[VALUE], VALUE: state[KEY]})
    small.step(state | {VALUE: 2 * state[VALUE]})
    small.step(state | {VALUE: other[VALUE]})
    small.step(state | {VALUE: small.step(seeded_state(40))[VALUE][:, :, :5]})
    assert_unchanged(state, copy)


def test_presents_are_read_only_unless_they_are_not_shared(small):
    state = small.prompt()
    with pytest.raises(ValueError, match="read-only"):
        state[KEY][0] = 0
    with pytest.raises(ValueError, match="WRITEABLE"):
        state[KEY].flags.writeable = True
    assert state["logits"].flags.writeable
    plain = temper.Model(small.path, in_place=False)(inputs_after(state))
    assert all(array.flags.writeable and array.flags.owndata for array in plain.values())
    assert_same(plain, small.step(state))


def test_a_present_serves_as_any_array_does(small):
    state = small.prompt()
    inputs = inputs_after(state)
    fixed = temper.Model(small.path, dims={"batch": 1, "sequence": 1, "past": 5, "total": 6})
    assert_same(fixed(inputs), expected(small.session, inputs))
    np.testing.assert_array_equal(temper.Plan("neg 1x3x5x8")(state[VALUE]), -state[VALUE])


def test_threads_may_branch_from_one_past(small):
    trunk = small.prompt()

    def branch(seed):
        states = [small.step(trunk, seed=seed)]
        copy = copied(states[0])
        for _ in range(5):
            states.append(small.step(states[-1], seed=seed))
        return states[0], copy

    with ThreadPoolExecutor(4) as pool:
        for state, copy in list(pool.map(branch, range(16))):
            assert_unchanged(state, copy)


def test_earlier_outputs_may_be_given_as_out(small):
    for past in (seeded_state(5), small.prompt()):
        out = small.step(past, seed=1)
        copy = copied(past)
        again = small.step(past, seed=2, out=out)
        assert all(again[name] is out[name] for name in out)
        assert_unchanged(past, copy)

        later = small.step(out)
        with pytest.raises(temper.BadInputError, match="another step"):
            small.step(past, seed=3, out=out)
        del later
        small.step(past, seed=3, out=out)
    with pytest.raises(temper.BadInputError, match="read-only"):
        small.step(past, out=out | {VALUE: np.broadcast_to(out[VALUE].copy(), out[VALUE].shape)})


def test_a_caller_may_bring_the_room(small):
    rooms = seeded_state(12)
    for past in range(3, 12):
        state, out = ({name: room[:, :, :end] for name, room in rooms.items()} for end in (past, past + 1))
        small.step(state, out=out | {"logits": np.empty((1, 1, decoder.WORDS), "f4")})


def test_a_failed_step_leaves_the_past_usable(small):
    state = small.prompt()
    with pytest.raises(temper.BadInputError, match="index"):
        small.model(inputs_after(state) | {"input_ids": np.array([[decoder.WORDS]])})
    small.step(state)


def test_a_step_that_would_write_among_the_past_is_made_elsewhere():
    """GroupQueryAttention puts each batch entry's new row after its own valid ones."""
    attention = node(
        "y, keys, values = com.microsoft.GroupQueryAttention(x, x, x, past_keys, past_values, last, total)",
        num_heads=2,
        kv_num_heads=2,
    )
    ports = [declared("x", ["batch", "count", 32])]
    ports += [declared(name, ["batch", 2, "past", 16]) for name in ("past_keys", "past_values")]
    ports += [declared("last", ["batch"], TensorProto.INT32), declared("total", [], TensorProto.INT32)]
    source = model([attention], ports, outputs=["y", "keys", "values"])
    source.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    session, loaded = decoder.save(source), temper.Model("model.onnx")
    random = np.random.default_rng(0)
    state = {name: random.standard_normal((2, 2, 4, 16), "f4") for name in ("keys", "values")}
    for past, padding, stays in [(4, 0, False), (5, 0, True), (6, 3, False)]:
        copy = copied(state)
        inputs = {"x": random.standard_normal((2, 1, 32), "f4"), "total": np.array(past + 1, "i4")}
        inputs |= {"past_keys": state["keys"], "past_values": state["values"]}
        inputs["last"] = np.array([past, past - padding], "i4")
        got = loaded(inputs)
        np.testing.assert_allclose(got["y"], expected(session, inputs)["y"], atol=1e-5)
        assert np.shares_memory(got["keys"], state["keys"]) == stays
        assert_unchanged(state, copy)
        state = got


def test_the_memory_goes_with_the_last_array(small):
    gc.disable()
    try:
        state = small.step(small.prompt())
        room = weakref.ref(state[KEY].base.base.room)
        part = state[VALUE][0]
        del state
        assert room()
        del part
        assert not room()
    finally:
        gc.enable()


def test_pytorch_tensors_are_copied_on_write(small):
    require(importlib.util.find_spec("torch"), "PyTorch")
    import torch

    def arrays(tensors):
        return {name: tensor.clone().numpy() for name, tensor in tensors.items()}

    def step(state, count=1, seed=0, out=None):
        inputs = inputs_after(state, count, seed)
        inputs = {name: torch.as_tensor(each) for name, each in inputs.items()}
        wanted = expected(small.session, arrays(inputs))
        assert_same(arrays(got := small.model(inputs, out)), wanted)
        return got

    states = [step(seeded_state(0), 5)]
    for _ in range(30):
        states.append(step(states[-1]))
    if hasattr(torch._C, "_data_address"):  # An older PyTorch gets ordinary tensors.
        assert len({torch._C._data_address(state[KEY]) for state in states}) == 2
    copies = [arrays(state) for state in states]
    step(states[-3], seed=1)
    step(states[3], seed=1, out=states[4])
    states[-1][VALUE].mul_(2)
    copies[4], copies[-1] = arrays(states[4]), arrays(states[-1])
    step(step(states[-1]))
    for state, copy in zip(states, copies, strict=True):
        assert_unchanged(arrays(state), copy)
