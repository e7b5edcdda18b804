"""Runs the built binaries as a user would, each test in a folder of its own."""

import json
import os
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TEMPER_BUILD", ROOT / "build"))
DRIVERS = {"cuda": "libcuda.so.1", "rocm": "libamdhip64.so.7"}


def require(present, what):
    """Skips the test if something optional is missing, unless TEMPER_TEST_ALL says that nothing may be."""
    if not present:
        (pytest.fail if os.environ.get("TEMPER_TEST_ALL") else pytest.skip)(f"needs {what}")


def run(*command, status=0):
    """All that another program printed."""
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def stored_trials(path, columns="workload, impl, knobs"):
    try:
        with closing(sqlite3.connect(Path(path).absolute().as_uri() + "?mode=ro", uri=True)) as store:
            return store.execute(f"SELECT {columns} FROM trials ORDER BY id").fetchall()
    except sqlite3.OperationalError:  # It is still being made.
        return []


class Temper:
    def __init__(self, name, folder):
        self.binary = BUILD / "bin" / name
        self.folder = folder
        self.prefix = []
        self.started = []

    def __call__(self, *arguments, status=0):
        result = subprocess.run(
            [*self.prefix, self.binary, *arguments], capture_output=True, text=True, timeout=300, check=False
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)

    def start(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        # A shell starts a background command with SIGINT ignored, and that is inherited.
        options.setdefault("preexec_fn", lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        self.started.append(
            subprocess.Popen([*self.prefix, self.binary, *arguments], start_new_session=True, **options)
        )
        return self.started[-1]

    def entries(self):
        return json.loads((self.folder / "temper-table.json").read_text())["entries"]

    def trials(self, columns="workload, impl, knobs"):
        return stored_trials(self.folder / "temper.db", columns)

    def repeated_trials(self):
        """Leaves out the repeats of those that load disturbed, which a resumed run is meant to time again."""
        seen, repeated = set(), []
        for *trial, was_under_load in self.trials("workload, impl, knobs, under_load"):
            if tuple(trial) in seen:
                repeated.append(trial)
            if not was_under_load:
                seen.add(tuple(trial))
        return repeated

    @staticmethod
    def wait_until(condition):
        deadline = time.monotonic() + 120
        while not (result := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.02)
        return result

    @staticmethod
    def workers(session):
        """The living processes of a started command, other than itself."""
        found = []
        for path in Path("/proc").glob("[0-9]*/stat"):
            try:
                state, _, _, owner = path.read_text().rpartition(")")[2].split()[:4]
            except OSError:
                continue
            if int(owner) == session != int(path.parent.name) and state != "Z":
                found.append(int(path.parent.name))
        return found


def in_folder(name, folder, monkeypatch):
    monkeypatch.chdir(folder)
    program = Temper(name, folder)
    yield program
    for process in program.started:
        process.kill()
        process.communicate()


@pytest.fixture
def temper(tmp_path, monkeypatch):
    yield from in_folder("temper", tmp_path, monkeypatch)


@pytest.fixture
def planted(tmp_path, monkeypatch):
    yield from in_folder("temper-planted", tmp_path, monkeypatch)


@pytest.fixture(params=DRIVERS)
def vendor(request, monkeypatch, tmp_path):
    require((BUILD / "doubles" / DRIVERS[request.param]).exists(), f"the headers for {request.param}")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "doubles"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("DOUBLE_LOG", str(tmp_path / "log"))
    return request.param


only_cuda = pytest.mark.parametrize("vendor", ["cuda"], indirect=True)


def events(word):
    """The process of each time that it happened."""
    lines = [line.split() for line in Path("log").read_text().splitlines()]
    return [process for process, what in lines if what == word]
