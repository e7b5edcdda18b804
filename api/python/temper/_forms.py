"""DLTensors, made quickly.

A decoder's step has over a hundred tensors, and ctypes takes microseconds to fill a struct. But they have few
forms, so each form's bytes are packed once, and a call only puts addresses before them.
"""

import math
import struct
from collections.abc import Sequence
from ctypes import addressof, c_int64
from dataclasses import dataclass
from functools import lru_cache

from ._abi import DLTensor

Sizes = tuple[int, ...]
Device = tuple[int, int]  # DLPack's type, and the number.
DType = tuple[int, int, int]  # DLPack's code, bits and lanes.

CPU, CUDA, ROCM = 1, 2, 10
FORMS_KEPT = 1024

AFTER_DATA = struct.Struct("iiiBBHPPQ")
WHOLE = struct.Struct(f"P{AFTER_DATA.size}s")


def contiguous_strides(shape: Sizes) -> Sizes:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def resized(shape: Sizes, axis: int, size: int) -> Sizes:
    return (*shape[:axis], size, *shape[axis + 1 :])


@dataclass(unsafe_hash=True)
class Form:
    """A DLTensor without its data. It never changes."""

    device: Device
    dtype: DType
    shape: Sizes
    strides: Sizes  # In elements.

    def __post_init__(self) -> None:
        rank = len(self.shape)
        self._numbers = (c_int64 * (2 * rank))(*self.shape, *self.strides)
        start = addressof(self._numbers)
        self.fields = AFTER_DATA.pack(*self.device, rank, *self.dtype, start, start + 8 * rank, 0)
        self.is_contiguous = self.lies_in(self.shape)

    def lies_in(self, whole: Sizes) -> bool:
        """Whether it has the strides of a contiguous tensor of that shape, on the axes where they matter."""
        axes = zip(self.shape, self.strides, contiguous_strides(whole), strict=True)
        return 0 in self.shape or all(size == 1 or stride == wanted for size, stride, wanted in axes)

    def capacity(self, axis: int) -> int | None:
        """The size on that axis of the contiguous tensor whose start it is, if it has such room."""
        if self.is_contiguous or axis >= len(self.shape):
            return None
        outer = max((before for before in range(axis) if self.shape[before] > 1), default=axis)
        size = self.strides[outer] // math.prod(self.shape[axis + 1 :])
        return size if size > self.shape[axis] and self.lies_in(resized(self.shape, axis, size)) else None


View = tuple[int, Form]  # The address of a tensor's first element, and its form.


@lru_cache(FORMS_KEPT)
def form_of(device: Device, dtype: DType, shape: Sizes, strides: Sizes | None = None) -> Form:
    """Equal forms are usually one object, which makes them quick to compare."""
    return Form(device, dtype, shape, contiguous_strides(shape) if strides is None else strides)


def view_of_struct(tensor: DLTensor) -> View:
    shape = tuple(tensor.shape[: tensor.ndim])
    strides = tuple(tensor.strides[: tensor.ndim]) if tensor.strides else None
    device, dtype = (tensor.device_type, tensor.device_id), (tensor.code, tensor.bits, tensor.lanes)
    return (tensor.data or 0) + tensor.byte_offset, form_of(device, dtype, shape, strides)


def structs_of(views: Sequence[View]) -> bytes:
    """An array of DLTensors. It points into the views' forms, so it is valid for as long as they are."""
    pack = WHOLE.pack
    return b"".join([pack(address, form.fields) for address, form in views])
