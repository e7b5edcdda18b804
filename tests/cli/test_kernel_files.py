"""Kernel files in C++, and what is the same for every language. Times differ a hundredfold."""

import json
import os
import subprocess
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from conftest import ROOT, require
from kernel_files import kernel_file, require_compiler, scalar, vector

EXAMPLES = ROOT / "examples/kernels"
TWICE = "void kernel(float* y, const float* x) { for (int i = 0; i < 64; ++i) y[i] = 2 * x[i]; BODY }"
Y_AND_X = [vector("y", "WriteOnly"), vector("x", "ReadOnly", FillType="Random")]
QUICK = ("--search", "exhaustive", "--threads", "1")


def twice(body="", values="[0]", **more):
    return kernel_file(TWICE.replace("BODY", body), {"MODE": values}, Y_AND_X, **more)


def results():
    return json.loads(Path("k.results.json").read_text())


def invalidities():
    return {row["configuration"]["MODE"]: row["invalidity"] for row in results()["results"]}


def shared_format(name):
    path = Path(os.environ.get("TEMPER_TEST_DATA", "/nowhere"), "formats", name)
    require(path.exists(), "the samples of T1 and T4")
    return json.loads(path.read_text())


def test_the_stencil_tunes_and_its_header_builds_it(temper):
    run = temper(
        "tune", EXAMPLES / "stencil.json", "--knobs", "LANES=4,vectors=2,strip=64,unroll=1,prefetch=0"
    )
    assert "checked against the default configuration's out (LANES=4," in run.stdout
    rows = json.loads(Path("stencil.results.json").read_text())["results"]
    assert {row["configuration"]["ROWS"]: row["correctness"] for row in rows} == dict.fromkeys(
        [1, 2, 3, 4, 6, 8], 1
    )
    assert "#define VECTORS 2\n" in Path("stencil.tuned.h").read_text()
    assert not Path("temper-table.json").exists()

    command = [
        "c++",
        "-shared",
        "-fPIC",
        "-include",
        "stencil.tuned.h",
        EXAMPLES / "stencil.cpp",
        "-o",
        "s.so",
    ]
    subprocess.run(command, check=True)
    x, weights = (np.random.default_rng(0).random(shape, np.float32) for shape in ((28, 68), (5, 5)))
    y = np.zeros((24, 64), np.float32)
    np.ctypeslib.load_library("s.so", ".")._Z7stencilPfPKfS1_ii(y.ctypes, x.ctypes, weights.ctypes, 64, 24)
    windows = np.lib.stride_tricks.sliding_window_view(x, (5, 5))
    np.testing.assert_allclose(y, (windows * weights).sum((2, 3)), rtol=1e-5)


def test_bad_variants_are_results_and_the_fastest_right_one_wins(temper):
    twice(
        """
        if (MODE == 0) for (volatile int i = 0; i < 99999;) i = i + 1;
        if (MODE == 1) __builtin_trap();
        if (MODE == 2) for (volatile int i = 1; i;) {}
        if (MODE == 3) y[63] += 0.001f;
        if (MODE == 4) y[64] = 1;
        if (MODE == 5) *(volatile float*)x = 1;
        static int calls;
        if (MODE == 6 && ++calls > 2) y[0] = -1;
        static_assert(MODE != 7, "no seven");
        if (MODE == 8) for (volatile int i = 0; i < 999;) i = i + 1;
        """,
        "range(9)",
    )
    run = temper("tune", "k.json", *QUICK)
    kinds = "correct runtime timeout correctness correctness runtime correctness compile correct"
    assert invalidities() == dict(enumerate(kinds.split()))
    assert all(cause in run.stderr for cause in ("y[63] is", "past the end of y", "k.cpp:10:", "no seven"))
    assert Path("k.tuned.h").read_text().endswith("#define MODE 8\n")
    assert results()["metadata"]["winner"]["configuration"] == {"MODE": 8}
    temper("report", "--out", "report.html")
    assert "no seven" in Path("report.html").read_text()
    jsonschema.validate(results(), shared_format("t4.schema.json"))


def test_a_run_resumes_until_a_file_that_it_includes_changes(temper):
    Path("factor.h").write_text("#define FACTOR 2\n")
    kernel_file(
        '#include "factor.h"\n' + TWICE.replace("2 *", "FACTOR *").replace("BODY", ""),
        {"MODE": "0, 1"},
        Y_AND_X,
    )
    counts = []
    for text in ("2", "2", "3"):
        Path("factor.h").write_text(f"#define FACTOR {text}\n")
        run = temper.json("tune", "k.json", *QUICK)
        counts.append((run["trials"], run["resumed_trials"], len(results()["results"])))
    temper("tune", "k.json", "--header", "factor.h", status=2)
    assert counts == [(2, 0, 2), (0, 2, 2), (2, 0, 2)]


def test_an_argument_changed_in_place_is_restored_before_every_call(temper):
    source = "void kernel(int* n) { if (n[0] != 5) __builtin_trap(); ++n[0]; }"
    kernel_file(source, {"MODE": "[0, 1]"}, [vector("n", None, Type="int32", FillValue=5)])
    temper("tune", "k.json", *QUICK)
    assert invalidities() == {0: "correct", 1: "correct"}


@pytest.mark.parametrize(
    ("method", "threshold", "passing"),
    [
        ("SideBySideComparison", 0.15, 2),
        ("SideBySideRelativeComparison", 0.025, 3),
        ("AbsoluteDifference", 1, 1),
    ],
)
def test_a_reference_is_compared_as_the_file_says(temper, method, threshold, passing):
    np.arange(10, 74, dtype=np.float32).tofile("right.bin")
    reference = {"TargetName": "y", "FillType": "BinaryRaw", "DataSource": "right.bin"}
    kernel_file(
        "void kernel(float* y, const float* x, char c, double more) {"
        "  for (int i = 0; i < 64; ++i) y[i] = x[i] + c + more; }",
        {"MODE": "range(4)"},
        [
            vector("y", "WriteOnly"),
            vector("x", "ReadOnly", FillType="Generator", DataSource="i + 3"),
            scalar("int8", 7),
            scalar("double", "MODE / 10"),
        ],
        ReferenceArguments=[reference | {"ValidationMethod": method, "ValidationThreshold": threshold}],
    )
    assert temper.json("verify", "k.json", status=1)["passed"] == passing


def test_the_file_may_set_a_tolerance_and_a_budget(temper):
    twice("y[5] += MODE * 1e-3f;", "[0, 1]")
    assert "--knobs MODE=1: wrong: y[5]" in temper("verify", "k.json", status=1).stdout
    temper("verify", "k.json", "--knobs", "MODE=1", "--samples", "0", status=1)
    budget = [{"Type": "ConfigurationCount", "BudgetValue": 2}, {"Type": "TuningDuration", "BudgetValue": 99}]
    twice("y[5] += MODE * 1e-3f;", "range(9)", Tolerance=0.01, top={"Budget": budget})
    assert "for 99 s" in temper("tune", "k.json", *QUICK).stderr
    assert invalidities() == {0: "correct", 1: "correct"}


@pytest.mark.parametrize(
    "body",
    ["y[0] = 3e38f; y[9] += MODE;", "for (int i = 0; !MODE && i < 64; ++i) y[i] = y[i] > 0 ? y[i] : 0;"],
)
def test_no_sentinel_hides_a_mistake_and_inputs_have_both_signs(temper, body):
    twice(body, "[0, 1]")
    assert temper.json("verify", "k.json", status=1)["passed"] == 1


def test_an_output_without_a_reference_is_checked_beside_one_that_has_it(temper):
    outputs = [vector(name, "WriteOnly", Size=1, Output=1) for name in "yz"]
    source = "void kernel(float* y, float* z) { *y = 1, *z = 2 + MODE; }"
    kernel_file(source, {"MODE": "[0, 1]"}, outputs, ReferenceArguments=[{"TargetName": "y", "FillValue": 1}])
    assert "MODE=1: wrong: z[0] is 3" in temper("verify", "k.json", status=1).stdout


@pytest.mark.parametrize(
    ("default", "warning"), [("[0]", "did you mean 'Tolerance'"), ("7", "not among its Values")]
)
def test_a_default_that_will_not_do_gives_way_and_typos_are_named(temper, default, warning):
    twice(values="[0, 1]", conditions=["MODE"], Tolerence=1)
    Path("k.json").write_text(
        Path("k.json").read_text().replace('"Values"', f'"Default": {default}, "Values"')
    )
    said = temper("verify", "k.json").stderr
    assert warning in said
    assert "default configuration's y (MODE=1)" in said


def test_parameters_of_every_type_reach_a_template(temper):
    source = """namespace mine { template <class T, int Count> void kernel(float* y) {
                  y[0] = sizeof(T) * Count * SCALE * (WANTED ? 1 : 0) * (1 / SCALE); } }"""
    parameters = {
        "TYPE": ("string", "['long long']"),
        "N": [3],
        "SCALE": ("float", "[2]"),
        "WANTED": ("bool", "[True]"),
    }
    reference = {"TargetName": "y", "FillValue": 24}
    kernel_file(
        source,
        parameters,
        [vector("y", "WriteOnly", Size=1)],
        KernelName="mine::kernel<TYPE, N>",
        ReferenceArguments=[reference],
    )
    temper("tune", "k.json", "--out", "k.results.json", "--header", "best.h")
    assert results()["results"][0]["configuration"] == {
        "TYPE": "long long",
        "N": 3,
        "SCALE": 2.0,
        "WANTED": 1,
    }
    assert "#define TYPE long long\n#define N 3\n#define SCALE 2.0\n" in Path("best.h").read_text()


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("void kernel(float*, const float*) {}", "a kernel that computes nothing would pass"),
        ('void kernel(float* y, const float*) { *y = __builtin_nanf(""); }', "computes nothing"),
        ("void kernel(float* y, const float* x) { *y += *x; }", "read although it is WriteOnly"),
        ("#define MODE 3\nvoid kernel(float*, const float*) {}", "the source defines MODE itself"),
        ("void kernel(float*, const float*) { __builtin_trap(); }", "Illegal instruction"),
        ("void kernel(float*, int) {}", "its parameters must be the Arguments: pointer, pointer"),
        ("void kernel(float*, const float*);", "undefined reference"),
    ],
)
def test_a_default_that_can_be_no_standard_ends_the_run(temper, source, cause):
    kernel_file(source, {"MODE": "range(50)"}, Y_AND_X)
    assert cause in temper("tune", "k.json", status=1).stderr
    assert not Path("k.tuned.h").exists()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"[0]"', "\"__import__('os').system('touch ran')\"", "parameter MODE: Values"),
        ('"[0]"', '"[]"', "parameter MODE: it has no values"),
        ('"FillType"', '"DataSource"', "it has a DataSource, but no"),
        ('"MODE"', '"A; B"', "can't be the name of a define"),
        ('"Conditions": []', '"Conditions": [{"Expression": "MODEE > 0"}]', "did you mean 'MODE'"),
        ('"Conditions": []', '"Conditions": [{"Expression": "MODE > 0"}]', "it does not hold that MODE > 0"),
        ('"C++"', '"OpenCL"', "temper takes CUDA, HIP, C++"),
        ('"Random"', '"Script"', "temper takes Constant, Random, Generator, BinaryRaw"),
        ('"Random"', '"BinaryRaw", "DataSource": "k.cpp"', "it takes 256 bytes, but"),
        ('"Size": 64', '"Size": -1', "argument y: its Size is -1"),
        ('"WriteOnly"', '"ReadOnly"', "no result could be checked"),
        ('"k.cpp"', '"gone.cpp"', "gone.cpp"),
        ("]}}", "]", "it is not valid JSON"),
        ('"C++"', "[" * 70 + "]" * 70, "it is nested more than 64 deep"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(temper, old, new, cause):
    twice()
    Path("k.json").write_text(Path("k.json").read_text().replace(old, new))
    assert cause in temper("tune", "k.json", status=2).stderr
    assert sorted(path.name for path in Path().iterdir()) == ["k.cpp", "k.json"]


def test_a_list_of_two_million_objects_is_read_to_its_end(temper):
    """In quadratic time, it would outlast the limit on a command."""
    Path("k.json").write_text(json.dumps({"KernelSpecification": {}, "Budget": [{}] * 2_000_000}))
    assert 'it has no "Language"' in temper("tune", "k.json", status=2).stderr


def test_flags_that_would_lose_a_file_or_mean_nothing_are_refused(temper):
    twice()
    for flags in (
        ["--header", "k.cpp"],
        ["--out", "k.json"],
        ["--table", "t.json"],
        ["smoke"],
        ["--target", "cuda"],
    ):
        temper("tune", "k.json", *flags, status=2)
    assert "tune and verify" in temper("bench", "k.json", status=2).stderr
    assert "tuned by itself" in temper("list", "--plugin", "k.json", status=2).stderr
    assert sorted(path.name for path in Path().iterdir()) == ["k.cpp", "k.json"]


def dense_file(fault=""):
    source = f"""void kernel(const float* x, float* y, const float* w, int m, int n, int k) {{
      for (int i = 0; i < m * n; ++i) {{
        float sum = 0;
        for (int j = 0; j < k {fault}; j += STEP)
          for (int s = j; s < j + STEP; ++s) sum += x[i / n * k + s] * w[i % n * k + s];
        y[i] = sum;
      }} }}"""
    arguments = [vector("x", "ReadOnly"), vector("y", "WriteOnly"), vector("w", "ReadOnly")]
    kernel_file(
        source,
        {"STEP": "[4, 2]"},
        arguments + [scalar("int32", size) for size in ("m", "n", "max_k")],
        conditions=["max_k % STEP == 0", "m < 100"],
        Implements={"Workload": "dense {m}x{max_k} {n}x{max_k}", "Name": "mine", "Plevel": 99},
    )


def test_a_file_that_implements_an_op_is_given_only_what_it_claims(temper):
    dense_file()

    def reason(workload):
        explained = temper.json("explain", workload, "--plugin", "k.json")
        [mine] = [row for row in explained["candidates"] if row["impl"] == "mine"]
        return explained["chosen"]["knobs"] if mine["applies"] else mine["reason"]

    assert reason("dense 3x8 5x8") == {"STEP": 4}
    assert reason("dense 3x6 5x6") == {"STEP": 2}
    assert "max_k % STEP == 0" in reason("dense 3x7 5x7")
    assert "m < 100" in reason("dense 300x8 5x8")
    for other in ("3x8 5x8 5", "3x8 5x8:bf16", "3x8 8x8 transpose_b=false", "3x8 5x8 weights=dynamic"):
        assert "implements only dense {m}x" in reason(f"dense {other}")
    assert "--plugin k.json" in temper("tune", "k.json", status=2).stderr


def test_it_then_gets_the_reference_chains_and_tables(temper):
    dense_file()
    mine = ("--plugin", "k.json", "--impl", "mine", "--threads", "1")
    assert temper.json("verify", "dense 3x8 5x8", "dense 3x8 5x8 then relu", *mine)["passed"] == 4
    temper("tune", "dense 3x8 5x8", *mine)
    assert [(entry["impl"], list(entry["knobs"])) for entry in temper.entries()] == [("mine", ["STEP"])]
    assert temper.json("explain", "dense 3x8 5x8", *mine)["source"] == "table"
    dense_file("- STEP")
    assert temper.json("verify", "dense 3x8 5x8", *mine, status=1)["failed"] == 2


@pytest.mark.parametrize("sample", ["t1_ktt.json", "t1_kernel_tuner.json"])
def test_files_of_kernel_tuner_and_ktt_are_read(temper, sample):
    require_compiler(temper, "cuda")
    description = shared_format(sample)
    Path("k.json").write_text(json.dumps(description))
    np.zeros(1 << 20, np.float32).tofile("ArgumentData.bin")
    Path(description["KernelSpecification"]["KernelFile"]).write_text(
        """__constant__ float d_filter[33 * 33];
        extern "C" __global__ void vectorAddition(const float* a, const float* b, float* y, float s) {
          *y = *a + *b + s;
        }
        __global__ void convolution_kernel(float* y, float* x, float*) {
        #ifdef kernel_tuner
          static_assert(grid_size_x == 4095 / (block_size_x * tile_size_x) + 1, "");
        #endif
          *y = *x * d_filter[threadIdx.x];
        }"""
    )
    run = temper("verify", "k.json", "--compile-only", "--samples", "2")
    assert "3 compiled" in run.stdout
    assert "warning" not in run.stderr
