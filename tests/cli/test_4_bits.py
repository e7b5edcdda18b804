"""The commands on 4-bit tensors and quantised weights. tests/python has the many forms of those ops."""

import numpy as np
import pytest
from onnx_models import imported, run_model
from quantized_weights import matmul_nbits, packed


def test_run_takes_and_gives_4_bit_tensors_as_their_bytes(temper):
    integers = np.arange(12).reshape(3, 4) - 8
    np.save("wide", integers.astype("i1"))
    temper("run", "cast 3x4:i8 to=i4", "--input", "wide.npy", "--output", "bytes.npy")
    np.testing.assert_array_equal(np.load("bytes.npy"), packed(integers))
    temper("run", "cast 4x3:i4 to=f32", "--input", "bytes.npy", "--output", "y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), integers.reshape(4, 3))
    refused = temper("run", "cast 3x4:i4 to=f32", "--input", "wide.npy", "--output", "y.npy", status=2)
    assert "needs 3x4:i4; save 3x2 of uint8" in refused.stderr


def test_import_lists_a_quantised_product(temper):
    found = imported(temper, matmul_nbits(k=75, zero_points="packed", accuracy_level=4).model())
    assert found.calls == {"nbits_dense 6x75 7x96:u4 7x3 7x3:u4 accuracy_level=4": 1}


@pytest.mark.parametrize("flags", [[], ["--target", "cuda -arch=sm_90", "--emulate"]], ids=["cpu", "cuda"])
def test_run_on_a_model_with_quantised_weights(temper, flags):
    case = matmul_nbits(zero_points="packed", bias=True)
    [got] = run_model(temper, case.model(), flags=flags, **case.inputs)
    np.testing.assert_allclose(got, case.expected, atol=1e-4)
