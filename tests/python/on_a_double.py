"""Calls a plan on a double of a GPU's driver, as a program with its own device memory would."""

import ctypes
import json
import sys

import numpy as np
import temper
from temper._abi import DLTensor

target, device = sys.argv[1], int(sys.argv[2])
plan = temper.Plan(
    "dense {2,3}x8 4x8 then softmax", weights={"w": np.ones((4, 8), "f4")}, target=target, no_extern=True
)
driver = ctypes.CDLL("libcuda.so.1" if target == "cuda" else "libamdhip64.so.7")
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
NAME = b"dltensor"
stream = ctypes.c_void_p()
assert (
    driver["cuStreamCreate" if target == "cuda" else "hipStreamCreateWithFlags"](ctypes.byref(stream), 1) == 0
)


def copy(to, source, count):
    if target == "cuda":
        assert driver.cuMemcpyAsync(to, source, ctypes.c_size_t(count), stream) == 0
    else:
        assert driver.hipMemcpyAsync(to, source, ctypes.c_size_t(count), 4, stream) == 0
    assert driver["cuStreamSynchronize" if target == "cuda" else "hipStreamSynchronize"](stream) == 0


class OnDevice:
    def __init__(self, array):
        self.array, self.data = array, ctypes.c_void_p()
        allocate = driver["cuMemAlloc_v2" if target == "cuda" else "hipMalloc"]
        assert allocate(ctypes.byref(self.data), ctypes.c_size_t(array.nbytes)) == 0
        copy(self.data, ctypes.c_void_p(array.ctypes.data), array.nbytes)
        self.tensor = DLTensor(
            self.data, device, 0, array.ndim, 2, 32, 1, (ctypes.c_int64 * array.ndim)(*array.shape)
        )

    def __dlpack__(self):
        return new_capsule(ctypes.addressof(self.tensor), NAME, None)


x, y, workspace = (
    OnDevice(np.ones(shape, "f4")) for shape in [(3, 8), (3, 4), plan.workspace_bytes // 4 + 64]
)
plan(x, out=y, workspace=workspace, stream=stream.value)
copy(ctypes.c_void_p(y.array.ctypes.data), y.data, y.array.nbytes)
try:
    plan(x.array, out=y, workspace=workspace)
except temper.BadInputError as error:
    print(json.dumps({"y": y.array.tolist(), "refusal": str(error)}))
