"""scripts/bundle and scripts/gpu-check, against doubles of NVIDIA's libraries."""

import json
import os
import signal
import subprocess
import tarfile
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, only_cuda, run

RESULTS = Path("results/double-h100")


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a node")
    run(ROOT / "scripts/bundle", folder / "b.tar.gz")
    assert (folder / "b.tar.gz").stat().st_size < 40e6
    with tarfile.open(folder / "b.tar.gz") as archive:
        archive.extractall(folder)
    return folder / "temper"


@pytest.fixture
def check(bundle, temper, vendor, monkeypatch):
    """The command. Its sanitizer is a stand-in, which reports what $REPORT says."""
    Path("compute-sanitizer").write_text('#!/bin/sh\nshift 4\necho "========= $REPORT"\nexec "$@"\n')
    Path("compute-sanitizer").chmod(0o755)
    monkeypatch.setenv("PATH", f"{temper.folder}:{os.environ['PATH']}")
    monkeypatch.setenv("TMPDIR", str(temper.folder))
    return [bundle / "scripts/gpu-check", "--suite", "s", "--target", vendor, "--seconds", "99"]


def summary():
    return (RESULTS / "summary.txt").read_text()


def archived(name):
    """Nothing if it is not there yet."""
    if not (RESULTS / "results.tar.gz").exists():
        return ""
    with tarfile.open(RESULTS / "results.tar.gz") as archive:
        return (
            archive.extractfile(f"results/{name}").read().decode()
            if f"results/{name}" in archive.getnames()
            else ""
        )


def test_the_bundle_needs_only_the_c_libraries(bundle):
    lines = run("ldd", bundle / "bin/temper").splitlines()
    outside = {
        line.split()[0].partition(".")[0] for line in lines if "=>" in line and str(bundle) not in line
    }
    assert outside <= {"libc", "libm", "libstdc++", "libgcc_s"}


@pytest.mark.parametrize("binary", ["bin/temper", "lib/libtemper-runtime.so", "lib/libtemper-graph.so"])
def test_no_library_is_looked_for_in_the_current_folder(binary):
    [line] = [line for line in run("readelf", "-d", BUILD / binary).splitlines() if "RUNPATH" in line]
    assert all(folder.startswith(("/", "$ORIGIN")) for folder in line[line.index("[") + 1 : -1].split(":"))


@only_cuda
def test_it_leaves_a_summary_and_an_archive_and_passes_only_what_it_checked(check, temper, monkeypatch):
    Path("s").write_text("dense 20x16 24x16 name=one.dense\nrelu 50 name=two")
    run(*check)
    assert sorted(file.name for file in RESULTS.iterdir()) == ["results.tar.gz", "summary.txt"]
    assert not list(Path().glob("temper*")) + list(Path().glob("tmp*"))
    lines = [line.split() for line in summary().splitlines()]
    assert "racecheck      passed: 4 passed, 0 failed, 0 reports" in summary()
    assert ["two", "1", "-", "-", "0.50", "(0.50)"] in lines
    assert lines[-1][0] == "passed"
    assert "cublaslt:matmul" in archived("suite.txt")
    assert json.loads(archived("table.json"))["entries"]

    Path("few").mkdir()
    for library in ("libcuda.so.1", "libnvrtc.so.12"):
        Path("few", library).symlink_to(BUILD / "doubles" / library)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(temper.folder / "few"))
    monkeypatch.setenv("CUDA_PATH", str(temper.folder))
    monkeypatch.setenv("REPORT", "Error: Device not supported")
    run(*check, status=3)
    assert summary().splitlines()[-1].startswith("passed"), "the first run's results are kept"
    second = Path(f"{RESULTS}-2/summary.txt").read_text()
    assert "was not there to race" in second
    assert "does not support this device" in second
    assert second.splitlines()[-1].startswith("INCOMPLETE")


@only_cuda
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_what_it_had_found_survives_its_being_stopped(check, temper, stop):
    Path("s").write_text("relu 50 name=two")
    # The second sanitizer never ends.
    Path("compute-sanitizer").write_text(
        '#!/bin/sh\n[ "$2" = memcheck ] && echo "========= Invalid __global__ read" && exit\n'
        "echo $$ >waiting\nexec sleep 60\n"
    )
    script = subprocess.Popen([*check[:-1], "40"], start_new_session=True, stdout=subprocess.DEVNULL)
    temper.wait_until(lambda: Path("waiting").exists() and Path("waiting").read_text())
    os.killpg(script.pid, stop)
    script.wait()
    if stop == signal.SIGKILL:
        os.kill(int(Path("waiting").read_text()), stop)
    outcomes = dict(line.split(maxsplit=1) for line in summary().splitlines()[4:9])
    assert {name: outcome.partition(":")[0] for name, outcome in outcomes.items()} == {
        "defaults": "passed",
        "memcheck": "FAILED",
        "suite": "passed",
        "racecheck": "not checked",
        "random-knobs": "not checked",
    }
    assert summary().splitlines()[-1].startswith("FAILED")
    assert "two/gpu.map" in archived("suite.json")
