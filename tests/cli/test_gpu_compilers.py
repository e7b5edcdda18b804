"""The vendors' real compilers, which need no GPU."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, require

ARCHITECTURES = ["cuda -arch=sm_80", "cuda -arch=sm_90a", "rocm -arch=gfx90a", "rocm -arch=gfx1030"]
# Sizes that fill a GPU, and some that are past its grid and past 32 bits.
LARGE = [
    "dense 4096x1024 1024x1024 1024 then gelu",
    "batch_matmul 70000x32x64:f16 70000x64x512:f16 transpose_b=false",
    "softmax 3000000x1000:f16",
    "attention 2x32x2048x128:f16 2x8x2048x128:f16 2x8x2048x128:f16 is_causal=1",
]


def compile_only(temper, target, *arguments):
    probe = [BUILD / "bin/temper", "verify", "relu 1", "--samples", "0", "--compile-only", "--target", target]
    result = subprocess.run(probe, capture_output=True, text=True, check=False)
    require("is not installed" not in result.stderr, f"the compiler for {target}")
    return temper.json("verify", *arguments, "--compile-only", "--target", target)


def check_every_implementation(temper, target):
    suite = ROOT / "tests/cli/every-kernel.suite"
    results = compile_only(temper, target, suite, *LARGE, "--samples", "1")["results"]
    own = {"tiled", "split_k", "streaming", "warp", "block", "split", "window", "map", "transpose", "serial"}
    own |= {"select", "scatter", "implicit_gemm", "depthwise", "unfused", "range_and_map"}
    own |= {"append"}
    own |= {"mma", "mma_streaming", "implicit_mma"} if "cuda" in target else set()
    own |= {"fused", "decoding"}
    own |= {"wgmma"} if "sm_90" in target else set()
    results = [result for result in results if result["impl"].startswith("gpu.")]
    assert {result["impl"] for result in results} == {f"gpu.{name}" for name in own}
    assert all(kernel["registers"] > 0 for result in results for kernel in result["kernels"])
    assert [result for result in results if result["kernels"][0]["spilled_bytes"] > 0] == []


@pytest.mark.parametrize("target", ARCHITECTURES)
def test_defaults_and_samples_compile_and_no_default_spills(temper, target):
    check_every_implementation(temper, target)


def test_the_mi300_with_rocm_6(temper, monkeypatch):
    require("ROCM_6" in os.environ, "ROCM_6, the folder of a ROCm 6")
    monkeypatch.setenv("ROCM_PATH", os.environ["ROCM_6"])
    check_every_implementation(temper, "rocm -arch=gfx942")


@pytest.mark.parametrize("target", ["cuda -arch=sm_90", "rocm -arch=gfx90a"])
def test_convolutions_that_fill_a_gpu_do_not_spill(temper, target):
    dense = "conv 64x28x28x128:f16 128x128x3x3:f16 128:f16 pads=1,1,1,1 layout=NHWC then relu"
    depthwise = "conv 32x192x28x28 192x1x7x7 group=192 pads=3,3,3,3"
    results = compile_only(temper, target, dense, depthwise, "--samples", "0", "--no-extern")["results"]
    assert {kernel["spilled_bytes"] for result in results for kernel in result["kernels"]} == {0}


@pytest.mark.parametrize("target", ["cuda -arch=sm_80", "rocm -arch=gfx90a"])
def test_spills_and_shared_memory_are_read_from_the_compiler(temper, target):
    knobs = "tile_m=256,tile_n=256,each_m=8,each_n=8,depth=8,slices=1"
    dense = "dense 1024x1024 1024x1024" + (" then tan" if "rocm" in target else "")
    [result] = compile_only(temper, target, dense, "--knobs", knobs, "--samples", "0")["results"]
    [kernel] = result["kernels"]
    assert kernel["shared_bytes"] == 2 * 8 * (256 + 256 + 8) * 4
    assert kernel["spilled_bytes"] > 0


@pytest.mark.parametrize("target", ["cuda -arch=sm_99", "rocm -arch=gfx9ff"])
def test_an_architecture_that_the_compiler_lacks_is_a_failure_and_no_crash(temper, target):
    compile_only(temper, target.split()[0], "relu 1", "--samples", "0")
    result = temper("verify", "relu 1", "--samples", "0", "--compile-only", "--target", target, status=1)
    assert "1 failed" in result.stdout


@pytest.mark.parametrize(
    ("knobs", "depth"),
    [("tile_n=256,stages=4", 1024), ("tile_n=256,stages=4", 65536), ("tile_n=32,stages=8", 1024)],
)
def test_wgmmas_large_tiles_get_the_producers_registers(temper, knobs, depth):
    flags = ["--impl", "gpu.wgmma", "--knobs", f"tile_m=128,parts=1,{knobs}", "--samples", "0"]
    dense = f"dense 4001x{depth}:f16 4001x{depth}:f16 4001:f16"
    [result] = compile_only(temper, "cuda -arch=sm_90", dense, *flags)["results"]
    [kernel] = result["kernels"]
    # With fewer than its whole share at the start, a block would wait for ever for the rest.
    assert (kernel["registers"], kernel["spilled_bytes"]) == (168, 0)


def test_sm_70_takes_nvrtc_12_from_where_pip_put_it(temper, monkeypatch):
    require("NVRTC_12" in os.environ, "NVRTC_12, the --target of pip install nvidia-cuda-nvrtc-cu12")
    monkeypatch.setenv("XDG_CACHE_HOME", str(temper.folder / "cache"))
    # The wheel's copy has a RUNPATH that leads to its builtins. The toolkit's has none, and now nor has this.
    folder = Path(
        shutil.copytree(Path(os.environ["NVRTC_12"], "nvidia/cuda_nvrtc/lib"), "packages/nvidia/nvrtc/lib")
    )
    library = folder / "libnvrtc.so.12"
    library.write_bytes(library.read_bytes().replace(b"$ORIGIN:\0", b"/nowhere\0"))
    monkeypatch.setenv("PYTHONPATH", str(temper.folder / "packages"))
    flags = ["--compile-only", "--samples", "0", "--target", "cuda -arch=sm_70"]
    assert temper.json("verify", "dense 40x64:f16 40x64:f16 then gelu", *flags)["failed"] == 0
