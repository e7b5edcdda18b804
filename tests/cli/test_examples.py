"""The installed package, and the scripts in examples/, used from outside the checkout."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, require, run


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


# It stands in for temper, which takes minutes to build. Like temper, it installs more than the command.
STAND_IN = """cmake_minimum_required(VERSION 3.25)
project(stand-in NONE)
add_custom_target(temper ALL COMMAND touch command)
add_custom_target(runtime ALL COMMAND touch library)
install(PROGRAMS ${PROJECT_BINARY_DIR}/command TYPE BIN RENAME temper)
install(FILES ${PROJECT_BINARY_DIR}/library DESTINATION lib)
"""


def test_install_temper_builds_all_that_it_installs_and_only_once(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "scripts", tmp_path / "repository/scripts").parent)
    Path("CMakeLists.txt").write_text(STAND_IN)
    run("git", "init", "-q")
    commit("first")
    prefix = tmp_path / "the prefix"
    run(ROOT / "examples/ci/install-temper", Path.cwd(), "HEAD", prefix)
    assert (prefix / "lib/library").exists()
    assert run(ROOT / "examples/ci/install-temper", "nowhere", "HEAD", prefix) == ""


@pytest.mark.parametrize(
    "name", ["github-check.yml", "github-nightly.yml", "gitlab-ci.yml", "check-revisions"]
)
def test_jobs_and_comments_give_the_scripts_what_they_take(temper, name):
    folder = ROOT / "examples/ci"
    text = re.sub(r"\n +--", " --", (folder / name).read_text())
    calls = re.findall(r"(?:ci/|#   )(install-temper|check-revisions|refresh-table) (?!BASE)(.+)", text)
    assert calls
    for script, line in calls:
        arguments = shlex.split(line)
        usage = run(folder / script, status=2).partition(script)[2]
        required, optional = usage.partition("[")[0].split(), usage.count("[")
        rest = arguments[len(required) :]
        assert len(arguments) >= len(required)
        if script == "check-revisions":
            # It reads all its flags before it looks for the sides.
            assert "can't read old" in temper("check", "--base=old", "--new=new", *rest, status=2).stderr
        else:
            assert len(rest) <= optional
        if script == "refresh-table":
            temper("list", arguments[0])
