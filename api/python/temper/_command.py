"""What is done by running the `temper` command, which comes with the package."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from ._abi import FOLDER, BadInputError, TemperError
from ._table import Table

COMMAND = FOLDER / "bin/temper"
EXIT_BAD_INPUT = 2


def main() -> NoReturn:
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(COMMAND, ["temper", *sys.argv[1:]])


def text_of(value: object) -> str:
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    return ",".join(map(str, value)) if isinstance(value, Sequence) else str(value)


def sizes_text(sizes: object) -> str:
    """A range is passed on as one, so that `tune` may pick from it."""
    if isinstance(sizes, range) and sizes.step == 1 and len(sizes) > 1:
        return f"{sizes[0]}..{sizes[-1]}"
    return text_of(sizes)


def run(command: str, sources: Sequence[object], flags: Mapping[str, object], *words: str) -> str:
    arguments = [str(COMMAND), command, *words]
    for name, value in flags.items():
        if name == "plugin" and isinstance(value, list | tuple):  # A path may hold a comma.
            arguments += [f"--plugin={text_of(path)}" for path in value]
        elif value is not None and value is not False:
            arguments.append("--" + name.replace("_", "-") + ("" if value is True else f"={text_of(value)}"))
    arguments += ["--", *map(text_of, sources)]
    result = subprocess.run(arguments, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode != 0:
        kind = BadInputError if result.returncode == EXIT_BAD_INPUT else TemperError
        raise kind(result.stderr.strip() or f"temper {command} ended with status {result.returncode}")
    return result.stdout


def tune(
    *sources: str | os.PathLike[str],
    table: str | os.PathLike[str] = "temper-table.json",
    dims: Mapping[str, int | str | Sequence[int]] | None = None,
    **flags: object,
) -> Table:
    """Runs `temper tune`, and loads the table. Any flag of it is a keyword: budget="30s", no_extern=True."""
    settings = [f"--dim={name}={sizes_text(sizes)}" for name, sizes in (dims or {}).items()]
    run("tune", sources, {"table": table, **flags}, *settings)
    return Table(table)


def explain(workload: str, table: str | os.PathLike[str] | None = None, **flags: object) -> dict[str, Any]:
    """What `temper explain --json` prints. Without a table, it reads temper-table.json if that exists."""
    found: dict[str, Any] = json.loads(run("explain", [workload], {"table": table, "json": True, **flags}))
    return found
