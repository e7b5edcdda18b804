"""Other libraries' tensors as views, and new ones of the same library."""

import math
import sys
from ctypes import PYFUNCTYPE, c_char_p, c_size_t, c_void_p, py_object, pythonapi
from functools import lru_cache
from typing import Any

import numpy as np

from ._abi import BadInputError, DLTensor
from ._forms import CPU, CUDA, FORMS_KEPT, ROCM, DType, Form, Sizes, View, form_of, structs_of, view_of_struct

Tensor = Any  # A NumPy array, or anything with __dlpack__.

# By DLPack's code. NumPy has no bfloat16, so uint16 stands for it, as in .npy files.
KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 6: "bool"}
CODES = {"i": 0, "u": 1, "f": 2, "b": 6}

# In NumPy's C ABI, an array's first field is its address. Asking for it in Python is ten times slower.
ARRAY_DATA_OFFSET = object.__basicsize__
word_at = c_size_t.from_address
capsule_pointer = PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", pythonapi))


def is_torch(tensor: Tensor) -> bool:
    return "torch" in sys.modules and isinstance(tensor, sys.modules["torch"].Tensor)


def name_of(dtype: DType) -> str:
    code, bits, _ = dtype
    return "bool" if KINDS[code] == "bool" else f"{KINDS[code]}{bits}"


@lru_cache
def numpy_dtype(dtype: DType) -> np.dtype[Any]:
    return np.dtype(name_of(dtype).replace("bfloat", "uint"))


@lru_cache(FORMS_KEPT)
def form_of_array(dtype: np.dtype[Any], shape: Sizes, strides: Sizes) -> Form:
    code = 4 if dtype == np.uint16 or dtype.name == "bfloat16" else CODES.get(dtype.kind)
    if code is None or not dtype.isnative or dtype.itemsize > 8:
        raise BadInputError(f"temper has no dtype for NumPy's {dtype.str}")
    if any(stride % dtype.itemsize for stride in strides):
        raise BadInputError(f"the strides {strides} are not whole elements")
    elements = tuple(stride // dtype.itemsize for stride in strides)
    return form_of((CPU, 0), (code, 8 * dtype.itemsize, 1), shape, elements)


def address_of(array: np.ndarray[Any, Any]) -> int:
    return word_at(id(array) + ARRAY_DATA_OFFSET).value


# NumPy's own DLPack refuses read-only arrays, such as those of a mapped file.
def view_of_array(array: np.ndarray[Any, Any], owners: list[object], is_written: bool) -> View:
    if is_written and not array.flags.writeable:
        raise BadInputError("an output is read-only")
    dtype = array.dtype
    if dtype.kind != "V" or dtype.name not in {"int4", "uint4"}:
        return address_of(array), form_of_array(dtype, array.shape, array.strides)
    if is_written:
        raise BadInputError("an output of 4-bit elements must be uint8, with two in each byte")
    return view_of_nibbles(array, owners)


def view_of_nibbles(array: Any, owners: list[object]) -> View:
    """A packed copy of an array of ml_dtypes' int4 or uint4, which take a byte each."""
    nibbles = array.ravel().view(np.uint8) & 15
    owners.append(packed := nibbles[::2].copy())
    packed[: nibbles.size // 2] |= nibbles[1::2] << 4
    return address_of(packed), form_of((CPU, 0), (CODES[array.dtype.name[0]], 4, 1), array.shape)


@lru_cache(FORMS_KEPT)
def form_of_torch(device: Any, dtype: Any, shape: Sizes, strides: Sizes) -> Form:
    torch = sys.modules["torch"]
    dtypes = {name_of((code, bits, 1)): (code, bits, 1) for code in KINDS for bits in (64, 32, 16, 8)}
    if (name := str(dtype).removeprefix("torch.")) not in dtypes:
        raise BadInputError(f"temper has no dtype for PyTorch's {name}")
    if device.type not in {"cpu", "cuda"}:
        raise BufferError(f"it is on the device {device}")
    place = (CPU, 0) if device.type == "cpu" else (ROCM if torch.version.hip else CUDA, device.index)
    return form_of(place, dtypes[name], tuple(shape), strides)


def view_of_torch(tensor: Tensor, is_written: bool) -> View:
    if tensor.is_neg():
        raise BufferError("its memory holds the negatives of its values; use resolve_neg()")
    form = form_of_torch(tensor.device, tensor.dtype, tensor.shape, tensor.stride())
    # To a tensor that is copied on write, data_ptr() counts as a write.
    start_of_storage = getattr(sys.modules["torch"]._C, "_data_address", None)
    if is_written or start_of_storage is None:
        return tensor.data_ptr(), form
    return start_of_storage(tensor) + tensor.storage_offset() * form.dtype[1] // 8, form


# The capsule is not consumed, so it releases the tensor when it goes.
def view_of_capsule(tensor: Tensor, owners: list[object]) -> View:
    owners.append(capsule := tensor.__dlpack__())
    return view_of_struct(DLTensor.from_address(capsule_pointer(capsule, b"dltensor")))


def view_of(tensor: Tensor, owners: list[object], is_written: bool = False) -> View:
    """It is valid for as long as `tensor` and `owners` are."""
    if isinstance(tensor, np.ndarray):
        return view_of_array(tensor, owners, is_written)
    try:
        if is_torch(tensor):
            return view_of_torch(tensor, is_written)
        if isinstance(tensor, np.generic):
            owners.append(array := np.array(tensor))
            array.flags.writeable = False
            return view_of_array(array, owners, is_written)
        if hasattr(tensor, "__dlpack__"):
            return view_of_capsule(tensor, owners)
    except BadInputError:
        raise
    except (BufferError, RuntimeError) as error:
        raise BadInputError(f"this tensor can't be shared: {error}") from error
    raise BadInputError(f"a {type(tensor).__name__} is not a tensor: give a NumPy or PyTorch one")


def struct_of(tensor: Tensor, owners: list[object]) -> DLTensor:
    """It is valid for as long as `owners` is."""
    view = view_of(tensor, owners)
    owners += [tensor, view]
    return DLTensor.from_buffer_copy(structs_of([view]))


def view_of_copy(tensor: Tensor, owners: list[object]) -> View:
    """Of a contiguous copy. Another library's tensor is left as it is, for the call to refuse."""
    if isinstance(tensor, np.ndarray):
        tensor = np.ascontiguousarray(tensor)
    elif is_torch(tensor):
        tensor = tensor.detach().contiguous()
    owners.append(tensor)
    return view_of(tensor, owners)


def empty(form: Form, like: Tensor) -> Tensor:
    shape, dtype = form.shape, form.dtype
    if dtype[1] == 4:  # Its bytes: in rows, if each row has whole bytes.
        has_rows = shape and shape[-1] % 2 == 0
        shape = (*shape[:-1], shape[-1] // 2) if has_rows else ((math.prod(shape) + 1) // 2,)
        dtype = (CODES["u"], 8, 1)
    if is_torch(like):
        torch = sys.modules["torch"]
        return torch.empty(shape, dtype=getattr(torch, name_of(dtype)), device=like.device)
    if form.device[0] != CPU:
        raise BadInputError(
            "on a GPU, only PyTorch's tensors can be made here: give out, workspace and stream"
        )
    return np.empty(shape, numpy_dtype(dtype))


def current_stream(like: Tensor) -> Any:
    """PyTorch's, for one of its tensors on a GPU. Otherwise None."""
    return sys.modules["torch"].cuda.current_stream(like.device) if is_torch(like) and like.is_cuda else None
