"""The op `attention`."""

import numpy as np
import pytest
from scipy.special import softmax

RANDOM = np.random.default_rng(0)


def attended(temper, workload, options, *arrays):
    names = [f"{i}.npy" for i in range(len(arrays))]
    for name, array in zip(names, arrays, strict=True):
        np.save(name, array)
    temper("run", workload, *options, "--input", *names, "--output", "y.npy")
    return np.load("y.npy")


@pytest.mark.parametrize("kernel", ["x86.fused", "x86.decoding"])
def test_keys_that_a_query_does_not_see_may_hold_anything(temper, kernel):
    q, k, v = (RANDOM.standard_normal(shape).astype("f4") for shape in [(2, 4, 9, 8), *[(2, 2, 50, 8)] * 2])
    lengths = np.array([40, 5], "i4")
    k[0, :, 40:] = v[0, :, 40:] = k[0, :, :21] = v[0, :, :21] = v[0, :, 39] = v[1, :, 5:] = np.nan
    wanted = np.zeros((2, 9, 4, 8))
    for entry, query, head in np.ndindex(2, 9, 4):
        if (own := query + lengths[entry] - 9) >= 0:
            seen = entry, head // 2, slice(max(own - 10, 0), own + 1)
            wanted[entry, query, head] = softmax(3 * np.tanh(k[seen] @ q[entry, head, query] / 3)) @ v[seen]
    workload = "attention 2x4x9x8 2x2x50x8 2x2x50x8 2:i32 is_causal=1 align=bottom_right left_window=10"
    y = attended(temper, f"{workload} scale=1 softcap=3 transpose_y=1", ["--impl", kernel], q, k, v, lengths)
    assert np.isfinite(y[0, :8]).all()
    np.testing.assert_allclose(y, wanted, atol=1e-5, equal_nan=True)


@pytest.mark.parametrize("masked", [-np.inf, np.finfo("f4").min, -10_000])
def test_masked_keys_are_skipped_only_where_that_changes_nothing(temper, masked):
    """The second head has a NaN behind the mask, and the third a score that outweighs 10,000."""
    q, k, v = (RANDOM.standard_normal((1, 3, length, 4)).astype("f4") for length in (70, 200, 200))
    mask = np.where(np.tri(70, 200, 20), 0, masked).astype("f4")
    mask[69] = masked
    v[0, 1, 190, 2], q[0, 2, :, 0], k[0, 2, 150, 0] = np.nan, 1, 1e5
    y = attended(temper, "attention 1x3x70x4 1x3x200x4 1x3x200x4 70x200", [], q, k, v, mask)
    with np.errstate(invalid="ignore"):
        wanted = softmax(q @ k.swapaxes(2, 3) / 2 + mask, axis=-1) @ v
    np.testing.assert_allclose(y, wanted, atol=1e-3, equal_nan=True)


@pytest.mark.parametrize("kernel", ["x86.fused", "x86.decoding"])
@pytest.mark.parametrize("zeroes", [0, 1])
def test_masked_blocks_and_rows_and_nans_give_what_the_spelt_out_form_gives(temper, zeroes, kernel):
    q, k, v = (RANDOM.standard_normal((1, 2, length, 4)).astype("f4") for length in (5, 200, 200))
    mask = np.zeros((5, 200), "f4")
    mask[0], mask[1, :150], mask[2, 10:] = -np.inf, -np.inf, -np.inf
    q[0, :, 3, 0] = v[0, 1, 70, 2] = np.nan
    workload = f"attention 1x2x5x4 1x2x200x4 1x2x200x4 5x200 nan_to_zero={zeroes}"
    y = attended(temper, workload, ["--impl", kernel, "--knobs", "keys=64"], q, k, v, mask)
    with np.errstate(invalid="ignore"):
        scores = q @ k.swapaxes(2, 3) / 2 + mask
        powers = np.exp(scores - scores.max(-1, keepdims=True))
        weights = powers / powers.sum(-1, keepdims=True)
    wanted = (np.nan_to_num(weights) if zeroes else weights) @ v
    np.testing.assert_allclose(y, wanted, atol=1e-5, equal_nan=True)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ("2x5x4 2x5x4 2x5x4", "q is 2x5x4, but must have 4 axes"),
        ("1x4x5x8 1x3x5x8 1x3x5x8", "q's number of heads must be a multiple of k's"),
        ("1x4x5x8 1x2x5x8 1x4x5x8", "their numbers of heads must match"),
        ("2x2x5x8 2x2x5x8 2x2x5x8 3:i32", "lengths is 3:i32, but must have one axis, of the batch size, 2"),
        ("1x2x5x8 1x2x5x8 1x2x5x8 left_window=2", "left_window needs is_causal=1"),
        ("1x2x5x8 1x2x6x8 1x2x7x8", "k is 1x2x6x8 but v is 1x2x7x8; their lengths must match"),
        ("1x2x5x8 1x2x6x8 1x2x6x8 5x1", "its last size must be the length of k, 6"),
    ],
)
def test_shapes_that_do_not_go_together_are_named(temper, inputs, message):
    assert message in temper("explain", f"attention {inputs}", status=2).stderr
