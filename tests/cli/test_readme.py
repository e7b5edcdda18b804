"""The commands in the README, as they stand there. Only flags that make them brief are added."""

import json
import re
import shlex
import shutil
from pathlib import Path

import onnx
from conftest import ROOT, only_cuda
from onnx_models import model, weights

BRIEF = {
    "tune": ["--budget", "1s"],
    "bench": ["--repetitions", "1", "--min-time", "1ms", "--threads", "1"],
    "check": ["--threshold", "1000%", "--inconclusive", "pass", "--budget", "2s"],
}


def readme_commands():
    lines = re.findall(r"^(?:temper|scripts/run) (.*)", (ROOT / "README.md").read_text(), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines if not line.startswith("finds ")]


def set_out_files(temper):
    Path("my.suite").write_text("softmax 64x128\n")
    layer = model(["p = MatMul(x, w)", "y = Relu(p)"], {"x": [4, 8]}, {"w": weights(8, 16)})
    onnx.save(layer, "model.onnx")
    shutil.copy(ROOT / "examples/plugin/panels.cpp", "mine.cpp")
    shutil.copytree(ROOT / "examples/kernels", "examples/kernels")
    for side in ("old", "new"):
        Path(side).mkdir()
        shutil.copy(temper.binary, side)


@only_cuda
def test_every_command_of_the_readme_runs(temper, vendor):
    set_out_files(temper)
    commands = readme_commands()
    assert len(commands) > 10
    for command in commands:
        # This one compiles before it has anything to check against.
        brief = ["--budget", "6s"] if command[-1].endswith("stencil.json") else BRIEF.get(command[0], [])
        temper(*command, *brief)
    assert any(entry["workload"].startswith("dense 128x") for entry in temper.entries())
    assert json.loads(Path("stencil.results.json").read_text())["results"]
    assert Path("net/CMakeLists.txt").exists()
    assert "<title>" in Path("report.html").read_text()
