"""Memory in which a model's caches grow.

Each present is the start of a longer tensor, so the next step can append to it. A past and the present made
from it then share memory, and two rules keep that from showing. A room is appended to only where nothing that
a caller holds reaches. And no caller can write to it: NumPy's arrays are read-only, and PyTorch's tensors
are copied on write.
"""

import math
import sys
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from ._forms import CPU, Form, View, form_of, resized
from ._tensors import Tensor, address_of, empty, is_torch, numpy_dtype

CACHE_LINE_BYTES = 64

# Each living room, by the address of each of its caches.
ROOMS: "weakref.WeakValueDictionary[int, Room]" = weakref.WeakValueDictionary()


class Lease:
    """While it lives, the room's first `length` positions stay as they are."""

    __array_interface__: dict[str, Any]

    def __init__(self, room: "Room", length: int) -> None:
        self.room, self.length = room, length


class Room(ABC):
    """For all the caches of a model, which have one length and one capacity."""

    def __init__(self, pasts: Sequence[Form], axes: Sequence[int], capacity: int, like: Tensor) -> None:
        self.capacity = capacity
        # Most caches are alike, so what depends on the length is worked out once for each kind.
        numbers: dict[tuple[Form, int], int] = {}
        self._kind_of = [numbers.setdefault(kind, len(numbers)) for kind in zip(pasts, axes, strict=True)]
        self._kinds = [
            (form_of(past.device, past.dtype, resized(past.shape, axis, capacity)), axis)
            for past, axis in numbers
        ]
        self._leases: list[weakref.ref[Lease]] = []  # The living ones are in order of length.
        self._held_for_good = 0
        self._lock = threading.Lock()
        self._addresses = self._allocate([self._kinds[kind][0] for kind in self._kind_of], like)
        ROOMS.update(dict.fromkeys(self._addresses, self))

    @abstractmethod
    def _allocate(self, wholes: Sequence[Form], like: Tensor) -> list[int]:
        """Gives each cache's address."""

    @abstractmethod
    def tensors(self, lease: Lease) -> list[Tensor]:
        """The caches at the lease's length, for a caller. They keep the lease and the memory alive."""

    def views(self, length: int) -> list[View]:
        forms = [
            form_of(whole.device, whole.dtype, resized(whole.shape, axis, length), whole.strides)
            for whole, axis in self._kinds
        ]
        return list(zip(self._addresses, map(forms.__getitem__, self._kind_of), strict=True))

    def lease(self, start: int, length: int) -> Lease | None:
        """The right to write from `start` to `length`, if that fits and nobody holds any of it."""
        with self._lock:
            last = None
            while self._leases and (last := self._leases[-1]()) is None:
                self._leases.pop()
            if length > self.capacity or start < max(self._held_for_good, last.length if last else 0):
                return None
            lease = Lease(self, length)
            self._leases.append(weakref.ref(lease))
            return lease

    def holders_past(self, start: int) -> int:
        """How many calls' results are still held that reach beyond that position."""
        with self._lock:
            return sum(1 for each in self._leases if (lease := each()) and lease.length > start)


class NumpyRoom(Room):
    """One allocation, since NumPy asks for huge pages for a large one."""

    def _allocate(self, wholes: Sequence[Form], like: Tensor) -> list[int]:
        lines = (-(-math.prod(whole.shape) * whole.dtype[1] // (8 * CACHE_LINE_BYTES)) for whole in wholes)
        *starts, end = accumulate((count * CACHE_LINE_BYTES for count in lines), initial=0)
        self._memory = np.empty(end + CACHE_LINE_BYTES, np.uint8)
        base = address_of(self._memory)
        self._offsets = [start + -base % CACHE_LINE_BYTES for start in starts]
        self._interface = {**self._memory.__array_interface__, "data": (base, True)}  # Read-only.
        return [base + offset for offset in self._offsets]

    def tensors(self, lease: Lease) -> list[Tensor]:
        # It is the base of these arrays, and of every view that is taken of them.
        lease.__array_interface__ = self._interface
        memory = np.asarray(lease)
        kinds = []
        for whole, axis in self._kinds:
            dtype = numpy_dtype(whole.dtype)
            strides = tuple(stride * dtype.itemsize for stride in whole.strides)
            kinds.append((resized(whole.shape, axis, lease.length), dtype, strides))
        return [
            np.ndarray(shape, dtype, memory, offset, strides)
            for (shape, dtype, strides), offset in zip(
                map(kinds.__getitem__, self._kind_of), self._offsets, strict=True
            )
        ]


class TorchRoom(Room):
    """An allocation for each cache, since a write copies all of one."""

    def _allocate(self, wholes: Sequence[Form], like: Tensor) -> list[int]:
        self._wholes = [empty(whole, like) for whole in wholes]
        return [whole.data_ptr() for whole in self._wholes]

    def tensors(self, lease: Lease) -> list[Tensor]:
        clone = sys.modules["torch"]._lazy_clone
        kinds = [(resized(whole.shape, axis, lease.length), whole.strides) for whole, axis in self._kinds]
        tensors = [
            clone(whole.as_strided(*kinds[kind]))
            for whole, kind in zip(self._wholes, self._kind_of, strict=True)
        ]
        # Nothing says when a tensor's last view goes. Such a view keeps the memory, but not the lease.
        self._held_for_good = max(self._held_for_good, lease.length)
        weakref.finalize(tensors[0], lambda _: None, lease)
        return tensors


def room_class(like: Tensor, form: Form) -> type[Room] | None:
    """For outputs of the library of `like`, if it can share them safely."""
    if not is_torch(like):
        return NumpyRoom if form.device[0] == CPU else None
    torch = sys.modules["torch"]
    return TorchRoom if hasattr(torch, "_lazy_clone") and hasattr(torch._C, "_data_address") else None
