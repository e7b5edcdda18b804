"""A schedule table that has been loaded."""

import os
import weakref
from ctypes import byref, c_void_p
from pathlib import Path

from ._abi import c_text, check, library


class Table:
    """What the file held when this was made. Any number of plans and threads may use it."""

    def __init__(self, path: str | os.PathLike[str] = "temper-table.json") -> None:
        self.path = Path(path).absolute()
        self._as_parameter_ = c_void_p()
        check(library.temper_table_load(c_text(path), byref(self._as_parameter_)))
        weakref.finalize(self, library.temper_table_free, self._as_parameter_).atexit = False

    def __fspath__(self) -> str:
        return str(self.path)

    def __reduce__(self) -> tuple[type["Table"], tuple[Path]]:
        return Table, (self.path,)

    def __repr__(self) -> str:
        return f"Table({str(self.path)!r})"
