"""These run where the wheel is installed. They borrow the helpers of the command's tests."""

import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests/cli"))


def require(present, what):
    if not present:
        (pytest.fail if os.environ.get("TEMPER_TEST_ALL") else pytest.skip)(f"needs {what}")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
