"""Where a call of a model finds its pasts, and where it puts its presents."""

from collections.abc import Mapping
from ctypes import Array
from typing import Any

from ._abi import BadInputError, DLTensor
from ._forms import View, resized
from ._rooms import ROOMS, Lease, NumpyRoom, Room, room_class
from ._tensors import Tensor, is_torch

# With half as much again each time, growing copies each position about twice in all.
GROWTH, LEAST_SPARE = 1.5, 16


class Caches:
    """The inputs and outputs that a model's description pairs."""

    def __init__(self, description: Mapping[str, Any]) -> None:
        inputs, outputs = (
            {port["name"]: i for i, port in enumerate(description[side])} for side in ("inputs", "outputs")
        )
        self.pasts: list[int] = [inputs[cache["past"]] for cache in description["caches"]]
        self.presents: list[int] = [outputs[cache["present"]] for cache in description["caches"]]
        self._axes: list[int] = [cache["axis"] for cache in description["caches"]]

    def _start_of_room(self, caches: list[View]) -> tuple[Room | None, int]:
        """The room that all of these are the start of, if any, and their length."""
        room = ROOMS.get(caches[0][0]) if caches else None
        if room is None or len(shape := caches[0][1].shape) <= self._axes[0]:
            return None, 0
        length = shape[self._axes[0]]
        return (room, length) if caches == room.views(length) else (None, 0)

    def room_of(self, inputs: list[View]) -> tuple[Room | None, int]:
        return self._start_of_room([inputs[i] for i in self.pasts])

    def have_one_capacity(self, inputs: list[View]) -> bool:
        """If so, the library reads the pasts where they lie, whoever's memory that is."""
        kinds = {(inputs[i][1], axis) for i, axis in zip(self.pasts, self._axes, strict=True)}
        capacities = {form.capacity(axis) for form, axis in kinds}
        return len(capacities) == 1 and None not in capacities

    def grown_length(self, inputs: list[View], outputs: "Array[DLTensor]") -> int | None:
        """Of the presents, if they have one. One that does not grow would change, so it gets no room."""
        lengths = {outputs[i].shape[axis] for i, axis in zip(self.presents, self._axes, strict=True)}
        past_length = inputs[self.pasts[0]][1].shape[self._axes[0]]
        return lengths.pop() if len(lengths) == 1 and past_length not in lengths else None

    def extend(self, room: Room, start: int, length: int, like: Tensor) -> Lease | None:
        return room.lease(start, length) if isinstance(room, NumpyRoom) != is_torch(like) else None

    def new_room(self, inputs: list[View], length: int, like: Tensor) -> Lease | None:
        pasts = [inputs[i][1] for i in self.pasts]
        kind = room_class(like, pasts[0])
        for past, axis in set(zip(pasts, self._axes, strict=True)):
            if 0 in resized(past.shape, axis, length):
                return None
        capacity = int(GROWTH * length) + LEAST_SPARE
        return kind(pasts, self._axes, capacity, like).lease(0, length) if kind else None

    def may_overwrite(self, presents: list[View], room_of_pasts: Room | None, past_length: int) -> bool:
        """Whether these are an earlier call's, which are read-only to all but a model."""
        room, _ = self._start_of_room(presents)
        if not isinstance(room, NumpyRoom):
            return False
        if room.holders_past(past_length if room_of_pasts is room else 0) > 1:
            raise BadInputError(
                "the presents in out share their memory with those of another step, which you still hold and "
                "which would change: drop those, or give no out"
            )
        return True
