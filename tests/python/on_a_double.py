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


def start_copy(to, source, count, queue):
    if target == "cuda":
        assert driver.cuMemcpyAsync(to, source, ctypes.c_size_t(count), queue) == 0
    else:
        assert driver.hipMemcpyAsync(to, source, ctypes.c_size_t(count), 4, queue) == 0


def copy(to, source, count):
    start_copy(to, source, count, stream)
    assert driver["cuStreamSynchronize" if target == "cuda" else "hipStreamSynchronize"](stream) == 0


class OnDevice:
    def __init__(self, array):
        self.array, self.data = array, ctypes.c_void_p()
        allocate = driver["cuMemAlloc_v2" if target == "cuda" else "hipMalloc"]
        assert allocate(ctypes.byref(self.data), ctypes.c_size_t(array.nbytes)) == 0
        copy(self.data, ctypes.c_void_p(array.ctypes.data), array.nbytes)
        kind = (2, 32) if array.dtype == "f4" else (0, 64)
        self.tensor = DLTensor(
            self.data, device, 0, array.ndim, *kind, 1, (ctypes.c_int64 * array.ndim)(*array.shape)
        )

    def __dlpack__(self):
        return new_capsule(ctypes.addressof(self.tensor), NAME, None)

    def fetched(self):
        copy(ctypes.c_void_p(self.array.ctypes.data), self.data, self.array.nbytes)
        return self.array.tolist()


def current():
    found = ctypes.c_void_p() if target == "cuda" else ctypes.c_int()
    assert driver["cuCtxGetCurrent" if target == "cuda" else "hipGetDevice"](ctypes.byref(found)) == 0
    return found.value


def make_current(which):
    assert driver["cuCtxSetCurrent" if target == "cuda" else "hipSetDevice"](ctypes.c_void_p(which)) == 0


def call(called, *inputs, out):
    called(*inputs, out=out, workspace=workspace, stream=stream.value)


def refusal(action):
    try:
        action()
    except temper.BadInputError as error:
        return str(error)
    return None


x, y, workspace = (OnDevice(np.ones(shape, "f4")) for shape in [(3, 8), (3, 4), 2**23 + 2**10])
call(plan, x, out=y)
found = {"y": y.fetched(), "refusal": refusal(lambda: call(plan, x.array, out=y))}

# The weights are still being written in the caller's stream, and the caller then turns to another device.
w, twos = OnDevice(np.zeros((4, 8), "f4")), np.full((4, 8), 2, "f4")
start_copy(w.data, ctypes.c_void_p(twos.ctypes.data), twos.nbytes, None)
first = current()
make_current(1)
dense = temper.Plan("dense 3x8 4x8", weights={"w": w}, target=target)
call(dense, x, out=y)
del dense
found["current"] = current()
make_current(first)
found["late_weights"] = y.fetched()

gather = temper.Plan("gather 5x4 3:i64", weights={"x": np.ones((5, 4), "f4")}, target=target)
good, bad = OnDevice(np.array([0, -5, 4])), OnDevice(np.array([0, -6, 4]))
found["indices"] = [
    refusal(action)
    for action in (
        lambda: call(gather, bad, out=y),
        lambda: call(plan, x, out=y),
        gather.synchronize,
        lambda: call(gather, bad, out=y),
        lambda: call(gather, good, out=y),
        lambda: call(gather, good, out=y),
        gather.synchronize,
    )
]
print(json.dumps(found))
