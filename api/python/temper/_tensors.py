"""Other libraries' tensors as DLTensors, and new ones of the same library."""

import math
import sys
from ctypes import PYFUNCTYPE, c_char_p, c_int64, c_void_p, py_object, pythonapi
from typing import Any

import numpy as np

from ._abi import BadInputError, DLTensor

Tensor = Any  # A NumPy array, or anything with __dlpack__.

CPU = 1
# By DLPack's code. NumPy has no bfloat16, so uint16 stands for it, as in .npy files.
KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 6: "bool"}
CODES = {"i": 0, "u": 1, "f": 2, "b": 6}

capsule_pointer = PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", pythonapi))


def is_torch(tensor: Tensor) -> bool:
    return "torch" in sys.modules and isinstance(tensor, sys.modules["torch"].Tensor)


# NumPy's own DLPack refuses read-only arrays, such as those of a mapped file.
def view_of_array(array: Any) -> DLTensor:
    dtype = array.dtype
    code = 4 if dtype == np.uint16 or dtype.name == "bfloat16" else CODES.get(dtype.kind)
    if code is None or not dtype.isnative or dtype.itemsize > 8:
        raise BadInputError(f"temper has no dtype for NumPy's {dtype.str}")
    if any(stride % dtype.itemsize for stride in array.strides):
        raise BadInputError(f"the strides {array.strides} are not whole elements")
    sizes = c_int64 * array.ndim
    strides = sizes(*(stride // dtype.itemsize for stride in array.strides))
    address = array.__array_interface__["data"][0]
    return DLTensor(address, CPU, 0, array.ndim, code, 8 * dtype.itemsize, 1, sizes(*array.shape), strides)


def view_of_nibbles(array: Any, owners: list[object]) -> DLTensor:
    """A packed copy of an array of ml_dtypes' int4 or uint4, which take a byte each."""
    nibbles = array.ravel().view(np.uint8) & 15
    owners.append(packed := nibbles[::2].copy())
    packed[: nibbles.size // 2] |= nibbles[1::2] << 4
    shape = (c_int64 * array.ndim)(*array.shape)
    return DLTensor(packed.ctypes.data, CPU, 0, array.ndim, CODES[array.dtype.name[0]], 4, 1, shape)


def view_of(tensor: Tensor, owners: list[object], is_written: bool = False) -> DLTensor:
    """It is valid for as long as `owners` is."""
    if isinstance(tensor, np.ndarray | np.generic):
        if is_written and not tensor.flags.writeable:
            raise BadInputError("an output is read-only")
        owners.append(array := np.asarray(tensor))
        has_nibbles = array.dtype.kind == "V" and array.dtype.name in {"int4", "uint4"}
        if is_written and has_nibbles:
            raise BadInputError("an output of 4-bit elements must be uint8, with two in each byte")
        owners.append(view := view_of_nibbles(array, owners) if has_nibbles else view_of_array(array))
        return view
    if not hasattr(tensor, "__dlpack__"):
        raise BadInputError(f"a {type(tensor).__name__} is not a tensor: give a NumPy or PyTorch one")
    try:
        return view_of_torch(tensor, owners) if is_torch(tensor) else view_of_capsule(tensor, owners)
    except (BufferError, RuntimeError) as error:
        raise BadInputError(f"this tensor can't be shared: {error}") from error


# The capsule is not consumed, so it releases the tensor when it goes.
def view_of_capsule(tensor: Tensor, owners: list[object]) -> DLTensor:
    owners.append(capsule := tensor.__dlpack__())
    return DLTensor.from_address(capsule_pointer(capsule, b"dltensor"))


def view_of_torch(tensor: Tensor, owners: list[object]) -> DLTensor:
    torch = sys.modules["torch"]
    if tensor.is_neg():
        raise BufferError("its memory holds the negatives of its values; use resolve_neg()")
    if tensor.dtype != torch.bool:
        return view_of_capsule(tensor.detach(), owners)
    # PyTorch 1 has no DLPack type for these.
    view = view_of_capsule(tensor.view(torch.uint8), owners)
    view.code = CODES["b"]
    return view


def empty(form: DLTensor, like: Tensor) -> Tensor:
    shape = form.shape[: form.ndim]
    dtype = "bool" if KINDS[form.code] == "bool" else f"{KINDS[form.code]}{form.bits}"
    if form.bits == 4:  # Its bytes: in rows, if each row has whole bytes.
        has_rows = shape and shape[-1] % 2 == 0
        shape, dtype = [*shape[:-1], shape[-1] // 2] if has_rows else [(math.prod(shape) + 1) // 2], "uint8"
    if is_torch(like):
        torch = sys.modules["torch"]
        return torch.empty(shape, dtype=getattr(torch, dtype), device=like.device)
    if form.device_type != CPU:
        raise BadInputError(
            "on a GPU, only PyTorch's tensors can be made here: give out, workspace and stream"
        )
    return np.empty(shape, "uint16" if dtype == "bfloat16" else dtype)


def current_stream(like: Tensor) -> Any:
    """PyTorch's, for one of its tensors on a GPU. Otherwise None."""
    return sys.modules["torch"].cuda.current_stream(like.device) if is_torch(like) and like.is_cuda else None
