"""A schedule table that has been loaded."""

import os
from pathlib import Path

from ._abi import Handle, c_text, check, library


class Table:
    """What the file held when this was made. Any number of plans and threads may use it."""

    def __init__(self, path: str | os.PathLike[str] = "temper-table.json") -> None:
        self.path = Path(path).absolute()
        self._as_parameter_ = Handle(library.temper_table_free)
        check(library.temper_table_load(c_text(path), self._as_parameter_.place))

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"Table({str(self.path)!r})"
