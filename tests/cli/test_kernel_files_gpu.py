"""Kernel files in CUDA and HIP: in the emulator, the vendors' compilers, and doubles of the drivers."""

import json
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, require
from kernel_files import kernel_file, require_compiler, scalar, vector

EXAMPLES = ROOT / "examples/kernels"
LANGUAGES = {"CUDA": "cuda_runtime.h", "HIP": "hip/hip_runtime.h"}

# It transposes 37 x 21 through a tile, in two planes.
TRANSPOSE = """
__constant__ float factors[2];
__global__ void other(float* y) {
  float big[99];
  for (int i = 0; i < 99; ++i) big[i] = y[i];
  *y = big[int(*y)];
}
template <int Tile>
__global__ void kernel(float* __restrict__ y, short rows, const float* x, int columns) {
  extern __shared__ float tile[];
  const int plane = blockIdx.z * rows * columns;
  int row = blockIdx.y * Tile + threadIdx.y, column = blockIdx.x * Tile + threadIdx.x;
  if (row < rows && column < columns)
    tile[threadIdx.y * Tile + threadIdx.x] = x[plane + row * columns + column];
  row += threadIdx.x - threadIdx.y, column += threadIdx.y - threadIdx.x;
  if (row >= rows || column >= columns) return;
  __syncthreads();
  y[plane + column * rows + row] = tile[threadIdx.x * Tile + threadIdx.y] * factors[blockIdx.z];
}
"""


def transpose(language, source=TRANSPOSE, **more):
    size = {"Size": 2 * 37 * 21}
    right = "(i // 777 * 777 + i % 37 * 21 + i % 777 // 37) * (i // 777 + 2)"
    geometry = {
        "GlobalSizeType": "OpenCL",
        "GlobalSize": {"X": "21", "Y": "37", "Z": "2"},
        "LocalSize": {"X": "TILE", "Y": "TILE"},
        "SharedMemory": "4 * TILE * TILE",
    }
    kernel_file(
        f"#include <{LANGUAGES[language]}>\n{source}",
        {"TILE": "[8, 5, 64]"},
        [
            vector("y", "WriteOnly", **size),
            scalar("int16", 37),
            vector("factors", None, MemoryType="Symbol", Size=2, FillType="Generator", DataSource="i + 2"),
            vector("x", "ReadOnly", FillType="Generator", DataSource="i", **size),
            scalar("int32", 21),
        ],
        Language=language,
        KernelName="kernel<TILE>",
        CompilerOptions=["-std=c++14", "-O3"],
        ReferenceArguments=[{"TargetName": "y", "FillType": "Generator", "DataSource": right}],
        **geometry | more,
    )


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_kernel_is_emulated_and_compiled_by_its_vendor(temper, language):
    transpose(language)
    assert temper.json("verify", "k.json", "--emulate")["passed"] == 2
    require_compiler(temper, "rocm" if language == "HIP" else "cuda")
    [row] = temper.json("verify", "k.json", "--compile-only", "--samples", "0")["results"]
    [used] = row["kernels"]
    assert (used["shared_bytes"], used["stack_bytes"]) == (256, 0)


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_host_code_launches_it_through_the_driver(temper, language, monkeypatch, tmp_path):
    driver = {"CUDA": "libcuda.so.1", "HIP": "libamdhip64.so.7"}[language]
    require((BUILD / "doubles" / driver).exists(), f"the headers for {language}")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "doubles"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("DOUBLE_FAST", "#define TILE 5")
    monkeypatch.setenv("DOUBLE_SPILL", "#define TILE 5")
    transpose(language)
    assert "checked against the file's reference for y" in temper("tune", "k.json").stdout
    assert Path("k.tuned.h").read_text().endswith("#define TILE 5\n")
    assert json.loads(Path("k.results.json").read_text())["metadata"]["winner"]["time"] == pytest.approx(
        3e-3, rel=0.02
    )


@pytest.mark.parametrize(
    ("old", "new", "more", "cause"),
    [
        ("__syncthreads();", "", {}, "wrong: y["),
        ("", "", {"SharedMemory": 64}, "wrote past its SharedMemory"),
        ("__syncthreads();", "__syncthreads(); y[-1] = 0;", {}, "before the start of y"),
        ("__syncthreads();", "__syncthreads(); *(float*)x = 9;", {}, "it wrote to x, which is ReadOnly"),
        ("__syncthreads();", "\n#if __CUDA_ARCH__ != 900\n__syncthreads();\n#endif\n", {}, "wrong: y["),
        ("factors[2]", "factors[1]", {}, "factors has room for 4 bytes"),
    ],
)
def test_the_emulator_finds_mistakes(temper, old, new, more, cause):
    transpose("CUDA", TRANSPOSE.replace(old, new), **more)
    assert cause in temper("verify", "k.json", "--emulate", "--samples", "0", status=1).stdout


def test_warps_shuffle_vote_and_add_as_they_do_on_a_gpu(temper):
    source = """__global__ void kernel(int* y) {
      const int t = threadIdx.x;
      int got = __shfl_down_sync(~0U, t, 3, 8) + 100 * __shfl_up_sync(~0U, t, 2);
      if (t % 32 < 4) got += 10000 * __ballot_sync(0xf, t % 2);
      atomicAdd(y + t, got + 1000000 * __syncthreads_count(t < 7));
    }"""
    right = "1 + (i + 3 if i % 8 < 5 else i) + 100 * (i - 2 if i % 32 > 1 else i)"
    right += " + 100000 * (i % 32 < 4) + 7000000"
    kernel_file(
        source,
        {},
        [vector("y", "ReadWrite", Type="int32", Size=48, FillValue=1)],
        Language="CUDA",
        GlobalSize={"X": "1"},
        LocalSize={"X": "48"},
        ReferenceArguments=[{"TargetName": "y", "FillType": "Generator", "DataSource": right}],
    )
    assert temper.json("verify", "k.json", "--emulate")["passed"] == 1


def test_the_example_is_right_by_itself_and_as_an_op(temper):
    assert temper.json("verify", EXAMPLES / "softmax.json", "--emulate", "--samples", "1")["passed"] == 2
    as_op = (
        "--plugin",
        EXAMPLES / "softmax-op.json",
        "--impl",
        "example.softmax",
        "--target",
        "cuda",
        "--samples",
        "0",
    )
    assert temper.json("verify", "softmax 5x333", "softmax 2x7 then neg", *as_op, "--emulate")["passed"] == 2
    require_compiler(temper, "cuda")
    assert temper.json("verify", "softmax 5x333", *as_op, "--compile-only")["passed"] == 1


@pytest.mark.parametrize(("language", "target"), [("CUDA", "cuda -arch=sm_80"), ("HIP", "rocm -arch=gfx90a")])
def test_shared_memory_counts_what_the_text_declares(temper, language, target):
    require_compiler(temper, target)
    source = """__global__ void kernel(float* y) {
      __shared__ float turned[N];
      turned[threadIdx.x] = y[threadIdx.x];
      __syncthreads();
      y[threadIdx.x] = turned[N - 1 - threadIdx.x];
    }"""
    sizes = {"GlobalSize": {"X": "1"}, "LocalSize": {"X": "N"}, "SharedMemory": "16"}
    kernel_file(source, {"N": "[64]"}, [vector("y", "ReadWrite")], Language=language, **sizes)
    [result] = temper.json("verify", "k.json", "--target", target, "--compile-only")["results"]
    assert result["kernels"][0]["shared_bytes"] == 4 * 64 + 16
