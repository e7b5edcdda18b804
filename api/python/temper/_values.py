"""Python's values as TemperValues."""

import os
from collections.abc import Mapping, Sequence
from ctypes import pointer
from dataclasses import dataclass
from numbers import Integral, Real

from ._abi import INTEGER, LIST, MAP, REAL, TENSOR, TEXT, BadInputError, Value, c_text
from ._tensors import Tensor, struct_of


@dataclass
class Weight:
    """Any other array among the options is a list of numbers."""

    tensor: Tensor


def value_of(given: object, owners: list[object]) -> Value:
    """It is valid for as long as `owners` is."""
    if isinstance(given, Weight):
        return Value(TENSOR, tensor=pointer(struct_of(given.tensor, owners)))
    if hasattr(given, "tolist"):
        given = given.tolist()
    if isinstance(given, Integral):
        if not -(2**63) <= int(given) < 2**63:
            raise BadInputError(f"{given} does not fit in 64 bits")
        return Value(INTEGER, integer=int(given))
    if isinstance(given, Real):
        return Value(REAL, real=float(given))
    if isinstance(given, str | os.PathLike):
        return Value(TEXT, text=c_text(given))
    if isinstance(given, range) and given.step == 1 and given:
        return value_of(f"{given[0]}..{given[-1]}", owners)
    if isinstance(given, Mapping):
        items = [value_of(item, owners) for item in given.values()]
        for item, key in zip(items, given, strict=True):
            item.key = c_text(str(key))
    elif isinstance(given, Sequence):
        items = [value_of(item, owners) for item in given]
    else:
        raise BadInputError(f"{given!r} is not a number, a text, a list or a dict")
    owners.append(items)
    return Value(
        MAP if isinstance(given, Mapping) else LIST, count=len(items), items=(Value * len(items))(*items)
    )
