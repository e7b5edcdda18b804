"""Plugins: the example, and those in tests/plugin/."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import BUILD, ROOT, require, run

PANELS = BUILD / "plugins/libpanels.so"
FAULTY = BUILD / "plugins/libfaulty.so"
DENSE = "dense 9x20 13x20"
ONE_THREAD = ("--threads", "1")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "the cache"))


def plain(name="plain.so", *libraries, **defines):
    """Builds tests/plugin/plain.c, as strict C."""
    strict = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror")
    flags = [f"-D{key}={value}" for key, value in defines.items()]
    source = ROOT / "tests/plugin/plain.c"
    run("cc", *strict, "-shared", "-fPIC", "-I", ROOT / "include", *flags, source, *libraries, "-o", name)
    return name


def reason(temper, workload, name, *flags):
    """Why that implementation does not apply, or None."""
    [found] = [c for c in temper.json("explain", workload, *flags)["candidates"] if c["impl"] == name]
    return None if found["applies"] else found["reason"]


def test_the_example_builds_against_the_installed_package_and_is_tuned(temper, tmp_path):
    run("cmake", "--install", BUILD, "--prefix", "staged")
    prefix = Path("staged").rename(tmp_path / "the prefix")
    shutil.copytree(ROOT / "examples/plugin", "project")
    options = ("-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_benchmark=ON")
    run("cmake", "-S", "project", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", *options)
    run("cmake", "--build", "build")
    assert "-falign-functions=64 -falign-loops=64" in Path("build/compile_commands.json").read_text()

    plugin = ("--plugin", "build/libpanels.so", *ONE_THREAD)
    temper("tune", DENSE, *plugin, "--impl", "example.panels", "--budget", "20s")
    tried = [json.loads(knobs) for (knobs,) in temper.trials("knobs")]
    assert len(tried) > 1
    assert all(knobs["rows"] * knobs["vectors"] <= 12 for knobs in tried)
    assert set(temper.trials("impl, status")) == {("example.panels", "ok")}
    plugin += ("--impl", "example.panels")
    explained = temper.json("explain", DENSE, *plugin)
    assert (explained["source"], explained["chosen"]["impl"]) == ("table", "example.panels")
    timed = temper.json("bench", DENSE, *plugin, "--min-time", "1ms", "--repetitions", "1")
    assert "example.panels" in timed["benchmarks"][0]["label"]


@pytest.mark.parametrize("target", ["", "generic"])
def test_the_example_is_right_on_awkward_shapes_and_in_chains(temper, target):
    workloads = (
        "dense {0,1,7}x{k=0,33} 25x{k} 25",
        "dense 7x33 25x33 then add 7x25 then gelu",
        "relu 5x8 then dense 7x8 then relu then softmax",
    )
    flags = ("--plugin", PANELS, "--impl", "example.panels", "--threads", "2")
    result = temper("verify", *workloads, *flags, *(("--target", target) if target else ()))
    assert "72 passed, 0 failed" in result.stdout


def test_list_shows_it_under_its_op_alone(temper):
    def listed(op):
        found = temper.json("list", op, "--plugin", PANELS, "--plugin", FAULTY, "--plugin", PANELS)
        return {each["name"]: each for each in found["implementations"]}

    panels = listed("dense")["example.panels"]
    assert panels["plevel"] == 12
    assert [knob["name"] for knob in panels["knobs"]] == ["threads", "tasks", "rows", "vectors"]
    assert "faulty.first" in listed("softmax")
    assert "faulty.first" not in listed("log_softmax")


def test_a_fused_epilogue_runs_after_the_plugin(temper):
    random = np.random.default_rng(0)
    x, w = random.normal(size=(9, 20)).astype("f4"), random.normal(size=(13, 20)).astype("f4")
    np.save("x.npy", x)
    np.save("w.npy", w)
    workload, plugin = f"{DENSE} alpha=2 then relu", ("--plugin", plain())
    ran = temper.json("run", workload, *plugin, "--input", "x.npy", "w.npy", "--output", "y.npy")
    assert ran["chosen"]["impl"] == "plain"
    np.testing.assert_allclose(np.load("y.npy"), np.maximum(2 * x @ w.T, 0), atol=1e-5)
    passes = temper.json("explain", workload, *plugin)["passes"]
    assert [(each["ops"], each["main"]) for each in passes] == [(["dense"], True), (["relu"], False)]


def test_it_gets_attributes_strides_threads_and_a_workspace(temper):
    view = f"{DENSE} x_strides=32,1 alpha=0.5"
    assert "1 passed" in temper("verify", view, "--plugin", plain(), "--impl", "plain").stdout
    workloads = ("softmax 37x5x11", "softmax 37x5x11 axis=1", "relu 37x11 then softmax then add 11")
    flags = ("--plugin", FAULTY, "--impl", "faulty.first", "--threads", "2", "--knobs", "threads=2,tasks=4")
    assert "3 passed, 0 failed" in temper("verify", *workloads, *flags).stdout


@pytest.mark.parametrize(
    ("workload", "name", "why"),
    [
        ("dense 4x8:f16 4x8:f16", "example.panels", "needs f32"),
        ("dense 4x8 4x8 alpha=2", "example.panels", "alpha is 2, and it does not name alpha"),
        ("dense 4x8 4x8 weights=dynamic", "example.panels", "weights is dynamic"),
        ("dense 4x8:f16 4x8:f16 then relu", "example.panels", "this chain keeps values in f32"),
        ("log_softmax 4x8", "faulty.first", "implements only softmax"),
        ("dense 1x8 4x8", "faulty.thrower", "it threw something"),
        ("dense 2x8 4x8", "faulty.thrower", "its defaults failed: 'misspelt' is used, but was not declared"),
        ("dense 3x8 4x8", "faulty.thrower", "its default knobs are not valid here: place is '99'"),
    ],
)
def test_it_says_why_it_does_not_apply(temper, workload, name, why):
    assert why in reason(temper, workload, name, "--plugin", PANELS, "--plugin", FAULTY)


def test_no_extern_keeps_a_plugin(temper):
    assert reason(temper, DENSE, "example.panels", "--plugin", PANELS, "--no-extern") is None


def test_exceptions_become_failures_with_their_text(temper):
    def verify(place, workload=DENSE, status=1):
        flags = ("--plugin", FAULTY, "--impl", "faulty.thrower", "--threads", "2")
        result = temper(
            "verify", workload, *flags, "--knobs", f"place={place},threads=2,tasks=2", status=status
        )
        return result.stdout + result.stderr

    for place, callback in enumerate(["prepare", "packing", "run", "run"], start=1):
        assert f"its {callback} failed: planted at {place}" in verify(place)
    assert "breaks the rule that the rule does not throw" in verify(5, status=2)
    assert "it packs input 1, which is not constant" in verify(0, f"{DENSE} weights=dynamic")


def test_failures_are_stored_and_never_reach_the_table(temper):
    plugin = plain(FAULT="crashes", FAULTS="crashes,hangs,is_wrong,overruns,fails")
    flags = ("--plugin", plugin, "--impl", "plain,generic", "--target", "generic", *ONE_THREAD)
    temper("tune", DENSE, *flags, "--search", "exhaustive")
    stored = {
        json.loads(knobs)["fault"]: rest
        for impl, knobs, *rest in temper.trials("impl, knobs, status")
        if impl == "plain"
    }
    assert stored == {1: ["crashed"], 2: ["timed_out"], 3: ["wrong"], 4: ["wrong"], 5: ["crashed"]}
    [entry] = temper.entries()
    assert (entry["impl"], entry["default"]["impl"]) == ("generic", "generic")
    assert "crashed" in temper("bench", DENSE, *flags, "--knobs", "fault=1", status=1).stderr


def test_a_rebuilt_plugin_is_measured_again_and_its_entries_go_stale(temper):
    flags = ("--plugin", plain(), "--impl", "plain", *ONE_THREAD)
    temper("tune", DENSE, *flags)
    temper("tune", DENSE, *flags, "--table", "another.json")
    assert len(temper.trials()) == 1
    shutil.copy("plain.so", "moved.so")
    assert temper.json("explain", DENSE, "--plugin", "moved.so", *ONE_THREAD)["stale"] == []

    plain(REPEATS=2)
    [why] = temper.json("explain", DENSE, *flags)["stale"]
    assert why.startswith("the library changed from 'plugin build")
    temper("tune", DENSE, *flags, "--table", "a third.json")
    assert len(temper.trials()) == 2
    temper("table", "refresh", *flags)
    assert temper.json("explain", DENSE, *flags)["stale"] == []

    plain(REPEATS=0)
    temper("tune", DENSE, *flags, status=1)
    assert temper.entries() == []


def test_without_the_plugin_its_entries_are_passed_over_with_one_warning(temper):
    workloads = (DENSE, "dense 90x20 130x20")
    temper("tune", *workloads, "--plugin", plain(), "--impl", "plain", *ONE_THREAD)
    result = temper("bench", *workloads, *ONE_THREAD, "--min-time", "1ms", "--repetitions", "1")
    assert result.stderr.count("warning: passing over the table's entries for 'plain'") == 1
    assert "plain" not in result.stdout


def test_a_worker_refuses_a_plugin_that_was_rebuilt_during_the_run(temper):
    plain("next.so")
    replace = 'int rename(const char*, const char*); rename("next.so", "plain.so")'
    result = temper("verify", DENSE, "--plugin", plain(EDIT=replace), "--impl", "plain", status=1)
    assert "plain.so has changed since this run began" in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ("plugin.abi = 2", "built for version 2 of the plugin interface, but this temper has version 1"),
        ("plugin.abi = 0", "build it again"),
        ("grown.known.struct_size = sizeof grown; grown.later = 1", "came after this temper"),
        ("grown.known.struct_size = 0", "set it to sizeof(TemperImplementation)"),
        ("return NULL", "its TemperPlugin is NULL"),
        ('plugin.failure = "no licence"', "it failed to start: no licence"),
        ("plugin.implementation_count = 0", "it has no implementations"),
        ('grown.known.name = "Generic"', "there is already an implementation named 'generic'"),
        ('grown.known.name = "a,b"', "a name must be made of"),
        ('grown.known.name = "copy"', "a peer of bench"),
        ('grown.known.op = "dence"', "unknown op 'dence'; did you mean 'dense'?"),
        ('attributes[0] = "alfa"', "unknown attribute 'alfa'"),
        ("grown.known.device = kDLMetal", "device is 8"),
        ("grown.known.run = NULL", "it has no run"),
        ("grown.known.rule_count = 1", "rules is NULL"),
        ("knob.default_value = 7", "the default of knob fault is 7"),
        ('knob.name = "threads"', "temper's own"),
        ("void missing(void); missing()", "undefined symbol: missing"),
    ],
)
def test_a_wrong_description_is_refused(temper, edit, message):
    error = temper("list", "--plugin", plain(EDIT=edit), status=2).stderr
    assert error.startswith("temper: plugin plain.so: ")
    assert message in error


def test_a_later_header_will_do_if_its_new_fields_are_unused(temper):
    plugin = plain(EDIT="grown.known.struct_size = sizeof grown")
    assert "1 passed" in temper("verify", DENSE, "--plugin", plugin, "--impl", "plain").stdout


def test_other_files_are_refused(temper):
    Path("notes.txt").write_text("hello")
    Path("cut.so").write_bytes(Path(plain()).read_bytes()[:5000])
    for files, message in [
        (["missing.so"], "No such file"),
        (["notes.txt"], "neither a shared library, a C++ source"),
        ([temper.binary], "neither a shared library, a C++ source"),
        (["cut.so"], "it is cut short"),
        ([plain("other.so", temper_plugin="another_name")], "it is not a plugin"),
        (["plain.so", plain("twin.so", REPEATS=2)], "already an implementation named 'plain'"),
    ]:
        assert message in temper("list", *(f"--plugin={file}" for file in files), status=2).stderr


SOURCE = """
#include <temper/plugin.h>
#include "gain.h"
using namespace temper::plugin;
void negate(const Call& call) {
  for (int64_t i = 0; i < elements(call.output()); ++i)
    data<float>(call.output())[i] = GAIN * data<float>(call.input(0))[i];
}
TEMPER_PLUGIN({.name = "mine", .op = "neg", .prepare = [](const Call&) { return Plan{negate}; }})
"""


def test_a_source_is_compiled_once_and_again_when_a_header_changes(temper, monkeypatch):
    folder = Path("my $(kernels) #1; x")
    folder.mkdir()
    (folder / "mine.cpp").write_text(SOURCE)
    (folder / "gain.h").write_text("#define GAIN -1\n")
    Path("logged").write_text('#!/bin/sh\necho "$1" >>calls\nexec c++ "$@"\n')
    monkeypatch.setenv("CXX", "sh logged")
    verify = ("verify", "neg 100", "--plugin", folder / "mine.cpp", "--impl", "mine")
    for _ in range(2):
        assert "1 passed" in temper(*verify).stdout
    assert Path("calls").read_text().count("-shared") == 1

    (folder / "gain.h").write_text("#define GAIN -2\n")
    assert "wrong" in temper(*verify, status=1).stdout
    (folder / "mine.cpp").write_text("\nint broken = nowhere;\n")
    assert "mine.cpp:2:14: error" in temper(*verify, status=2).stderr
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert "'no-such-compiler' can't be run" in temper(*verify, status=2).stderr


def check(temper, base, new, *arguments, status):
    flags = ("--base", base, "--new", new, "--threshold", "900%", *ONE_THREAD)
    return temper.json("check", *arguments, *flags, status=status)["benchmarks"]


def test_check_verifies_the_plugin_even_where_a_built_in_would_be_chosen(temper):
    last = {"EDIT": "grown.known.plevel = 0"}
    base = plain("base.so", **last)
    [row] = check(temper, base, plain("new.so", REPEATS=2, **last), DENSE, "relu 100", status=0)
    assert row["name"] == DENSE
    assert json.dumps(row).count("plain fault=0") == 2
    for fault, note in (("is_wrong", "wrong"), ("crashes", "signal 11")):
        [row] = check(temper, base, plain("bad.so", FAULT=fault, **last), DENSE, status=1)
        assert row["verdict"] == "failed"
        assert note in row["note"]


def test_check_covers_each_implementation_of_a_plugin(temper):
    rows = check(temper, FAULTY, FAULTY, "softmax 9x20 name=s", status=0)
    assert sorted(row["name"] for row in rows) == ["s/faulty.first", "s/faulty.second"]
    [row] = check(temper, FAULTY, FAULTY, "softmax 9x20 name=s", "--exclude", "faulty.first", status=0)
    assert row["name"] == "s"


def test_check_refuses_plugins_that_it_could_not_compare(temper):
    def refusal(workload, base, new):
        return temper("check", workload, "--base", base, "--new", new, status=2).stderr

    assert "plain: takes no bias" in refusal(f"{DENSE} 13", plain(), "plain.so")
    assert "no benchmark in common" in refusal(DENSE, "plain.so", PANELS)
    assert "is a plugin, but" in refusal(DENSE, "plain.so", temper.binary)
    assert "version 2" in refusal(DENSE, "plain.so", plain("later.so", EDIT="plugin.abi = 2"))


def test_check_gives_a_plugin_to_both_binaries(temper):
    [row] = check(temper, temper.binary, temper.binary, DENSE, "--plugin", plain(FAULT="is_wrong"), status=1)
    assert row["verdict"] == "failed"


@pytest.fixture(params=["cuda", "rocm"])
def vendor(request, monkeypatch):
    require(driver_of(request.param).exists(), f"the headers for {request.param}")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "doubles"))
    return request.param


def driver_of(vendor):
    return BUILD / "doubles" / {"cuda": "libcuda.so.1", "rocm": "libamdhip64.so.7"}[vendor]


def plain_for(vendor, name, **defines):
    return plain(name, driver_of(vendor), **defines, **{vendor.upper(): 1})


def test_check_times_the_plugin_on_both_sides(temper, vendor):
    """By the double's clock, on which each copy takes the same time."""
    last = {"EDIT": "grown.known.plevel = 0"}
    sides = (
        "--base",
        plain_for(vendor, "a.so", **last),
        "--new",
        plain_for(vendor, "b.so", REPEATS=2, **last),
    )
    [row] = temper.json("check", DENSE, *sides, "--target", vendor, status=1)["benchmarks"]
    assert (row["verdict"], row["ratio"]) == ("slower", pytest.approx(2, rel=1e-2))


def test_a_gpu_plugin_gets_device_memory_and_the_stream(temper, vendor):
    plugin = ("--plugin", plain_for(vendor, "gpu.so", FAULTS="none,is_wrong"))
    flags = (*plugin, "--target", vendor, "--impl", "plain")
    temper("tune", DENSE, *flags)
    assert sorted(temper.trials("status")) == [("ok",), ("wrong",)]
    [entry] = temper.entries()
    assert (entry["impl"], entry["time_ns"]) == (
        "plain",
        pytest.approx(15000, rel=1e-3),
    )  # The double's copy.
    assert "2 passed" in temper("verify", DENSE, f"{DENSE} then relu", *flags, "--samples", "0").stdout
    assert "can't be timed cold" in temper("bench", DENSE, *flags, "--cache", "cold", status=1).stderr

    assert reason(temper, DENSE, "plain", *plugin, "--target", vendor, "--emulate") == "needs a real GPU"
    assert "plain (plevel 30" in temper("list", "dense", *plugin, "--target", vendor).stdout
    assert "plain" not in temper("explain", DENSE, *plugin).stdout
