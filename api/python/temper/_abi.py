"""temper/c_api.h and DLPack's structs, for ctypes."""

import os
from collections.abc import Callable
from ctypes import (
    CDLL,
    POINTER,
    Structure,
    byref,
    c_char_p,
    c_double,
    c_int32,
    c_int64,
    c_size_t,
    c_uint8,
    c_uint16,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import NoReturn

FOLDER = Path(__file__).parent
WORKSPACE_ALIGNMENT = 256
INTEGER, REAL, TEXT, SHAPE, LIST, MAP, TENSOR = range(1, 8)
BAD_INPUT, FAILED, OUT_OF_MEMORY = range(1, 4)


class TemperError(RuntimeError):
    """The work could not be done."""


class BadInputError(TemperError, ValueError):
    """An argument or a file must be mended."""


class DLTensor(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class Value(Structure):
    pass


Value._fields_ = (
    ("kind", c_int32),
    ("key", c_char_p),
    ("integer", c_int64),
    ("real", c_double),
    ("text", c_char_p),
    ("count", c_size_t),
    ("sizes", POINTER(c_int64)),
    ("items", POINTER(Value)),
    ("tensor", POINTER(DLTensor)),
)


def load() -> CDLL:
    loaded = CDLL(str(FOLDER / "lib/libtemper-graph.so.1"))
    tensors: list[type] = [c_void_p, c_size_t]
    create: list[type] = [c_void_p, c_char_p, POINTER(Value), POINTER(c_void_p)]

    def declare(name: str, result: type | None, *arguments: type) -> None:
        function = getattr(loaded, f"temper_{name}")
        function.restype, function.argtypes = result, arguments

    declare("last_error", c_char_p)
    declare("version", c_char_p)
    declare("table_load", c_int32, c_char_p, POINTER(c_void_p))
    declare("table_free", None, c_void_p)
    declare("plan_create", c_int32, *create)
    declare("model_load", c_int32, *create)
    declare("plan_free", None, c_void_p)
    declare("plan_describe", c_char_p, c_void_p)
    declare("plan_workspace_bytes", c_size_t, c_void_p)
    declare("plan_workspace_for", c_int32, c_void_p, *tensors, POINTER(c_size_t))
    declare("plan_infer", c_int32, c_void_p, *tensors, *tensors)
    declare("plan_call", c_int32, c_void_p, *tensors, *tensors, c_void_p, c_size_t, c_void_p)
    declare("plan_synchronize", c_int32, c_void_p, c_void_p)
    declare("plan_set_weight", c_int32, c_void_p, c_char_p, POINTER(DLTensor))
    return loaded


library = load()


class Handle:
    """Owns a pointer that the library gives through `place`."""

    def __init__(self, free: Callable[[c_void_p], None]) -> None:
        self._as_parameter_ = c_void_p()
        self._free = free
        self.place = byref(self._as_parameter_)

    def __del__(self) -> None:
        self._free(self._as_parameter_)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a table or a plan can't be pickled or deeply copied: load another")


def check(status: int) -> None:
    if status != 0:
        kind = {BAD_INPUT: BadInputError, OUT_OF_MEMORY: MemoryError}.get(status, TemperError)
        raise kind(library.temper_last_error().decode(errors="replace"))


def c_text(text: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise BadInputError(f"{text!r} holds a null character")
    return encoded
