"""The libraries as they are installed and packaged, with the examples built against them."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import BUILD, ROOT
from exported import build
from onnx_models import declared, model

LAYER = "dense 8x768 3072x768 3072 then gelu"
GELU_OF_2 = "1.9545"


def output(*command):
    return subprocess.check_output(command, text=True)


def embedding():
    """It has the inputs of BERT, and only looks each token up."""
    sizes = ["batch_size", "sequence_length"]
    inputs = [declared(name, sizes, onnx.TensorProto.INT64) for name in ("ids", "mask", "types")]
    return model(["y = Gather(words, ids)"], inputs, {"words": np.arange(9, dtype="f4").reshape(3, 3)})


@pytest.fixture
def prefix(temper, tmp_path):
    """The .deb's files, somewhere else than it would put them."""
    output(
        "cpack",
        "--config",
        BUILD / "CPackConfig.cmake",
        "-B",
        "packages",
        "-D",
        "CPACK_DEBIAN_COMPRESSION_TYPE=zstd",
    )
    [package] = Path("packages").glob("temper_*.deb")
    assert "libtbb12" in output("dpkg-deb", "--field", package, "Depends")
    output("dpkg-deb", "--extract", package, "root")
    temper.binary = tmp_path / "root/usr/bin/temper"
    return tmp_path / "root/usr"


def test_programs_in_c_and_cpp_run_with_what_the_installed_command_tuned(temper, prefix, monkeypatch):
    temper("tune", LAYER, "--budget", "5s", "--no-extern")
    programs = build(shutil.copytree(ROOT / "examples/library", "examples"), f"-DCMAKE_PREFIX_PATH={prefix}")
    value, description = output(programs / "layer").splitlines()
    [chosen] = json.loads(description)["nodes"]
    assert (value, chosen["source"], chosen["chosen"]["knobs"]) == (
        GELU_OF_2,
        "table",
        temper.entries()[0]["knobs"],
    )
    assert output(programs / "layer-c").strip() == GELU_OF_2

    needed = output("ldd", programs / "layer")
    assert f"{prefix}/lib" in needed
    assert "temper-graph" not in needed

    onnx.save(embedding(), "model.onnx")
    assert output(programs / "model", "model.onnx", "2", "0").split() == ["6", "7", "8"]

    [folder] = prefix.glob("lib*/**/pkgconfig")
    monkeypatch.setenv("PKG_CONFIG_PATH", str(folder))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder.parent))
    flags = shlex.split(output("pkg-config", "--cflags", "--libs", "temper"))
    output("cc", "-std=c99", "-Wall", "-Wpedantic", "-Werror", "examples/layer.c", *flags)
    assert output("./a.out").strip() == GELU_OF_2


def test_the_example_of_aot_runs(temper):
    shutil.copytree(ROOT / "examples/aot", "example")
    temper("export", LAYER, "--name", "layer", "--out", "example/layer", "--target", "generic")
    assert output(build("example") / "main").strip() == GELU_OF_2
