"""The installed package, and the scripts in examples/, used from outside the checkout."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, require


def run(*command, status=0):
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def commit(message):
    run("git", "add", ".")
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-qm", message)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A copy of examples/gate, with temper installed and then moved."""
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "staged")
    prefix = (tmp_path / "staged").rename(tmp_path / "the prefix")
    monkeypatch.setenv("CMAKE_PREFIX_PATH", str(prefix))
    monkeypatch.setenv("TEMPER", str(prefix / "bin/temper"))
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/gate", tmp_path / "project"))


@pytest.mark.parametrize("library", ["the system's", "a later one"])
def test_a_program_linked_with_the_package_runs_alone_and_as_a_worker(project, library):
    options = [
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
        "-DCMAKE_CXX_STANDARD=14",
        "-DCMAKE_CXX_FLAGS=-fno-exceptions",
    ]
    if library == "a later one":
        require(
            os.environ.get("BENCHMARK_1_9"), "Google Benchmark 1.9, in the prefix that BENCHMARK_1_9 names"
        )
        options.append(f"-Dbenchmark_DIR={os.environ['BENCHMARK_1_9']}/lib/cmake/benchmark")
    run("cmake", "-S", ".", "-B", "build", *options)
    run("cmake", "--build", "build", "--parallel", "2")
    [own] = [
        c
        for c in json.loads(Path("build/compile_commands.json").read_text())
        if "benchmarks.cpp" in c["file"]
    ]
    assert "-falign-functions=64 -falign-loops=64" in own["command"]

    program = "build/words-benchmarks"
    assert run(program, "--benchmark_list_tests") == "count_spaces/100\ncount_spaces/10000\n"
    assert "unrecognized" in run(program, "--nonsense", status=1)
    assert "pass: 2 unchanged" in run(
        os.environ["TEMPER"], "check", "--base", program, "--new", program, "--threshold", "500%"
    )


def test_check_revisions_finds_a_commit_that_is_wrong(project):
    run("git", "init", "-q")
    commit("right")
    source = Path("benchmarks.cpp")
    source.write_text(source.read_text().replace("text.end(),", "text.end() - 1,"))
    commit("wrong")
    script = ROOT / "examples/ci/check-revisions"
    assert "the count is wrong" in run(
        script, "HEAD~", "HEAD", "words-benchmarks", "--markdown", "../x.md", status=1
    )
    assert "2 failed" in Path("../x.md").read_text()
    assert len(run("git", "worktree", "list").splitlines()) == 1
    assert "is not a commit" in run(script, "nowhere", "HEAD", "words-benchmarks", status=2)


def test_refresh_table_renews_a_stale_entry(temper, monkeypatch):
    monkeypatch.setenv("TEMPER", str(temper.binary))
    temper("tune", "relu 1000", "--budget", "1s")
    table = Path("temper-table.json")
    [entry] = temper.entries()
    table.write_text(table.read_text().replace(entry["toolchain"], "an older compiler"))
    run(ROOT / "examples/ci/refresh-table", "relu 1000", "5s")
    assert temper.entries()[0]["toolchain"] == entry["toolchain"]
    assert "new table: 1 hit" in Path("check.md").read_text()
