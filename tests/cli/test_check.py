"""`check` on live programs. Their times are scripted, or differ a hundredfold, so no test trusts a clock."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import BUILD
from markdown_it import MarkdownIt

SIDES = ("check", "--base", "old", "--new", "new")
DENSE = "dense 4x32 16x32"


def program(name, *command):
    Path(name).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n', errors="surrogateescape")
    Path(name).chmod(0o755)


def scripted(old, new):
    for name, script in (("old", old), ("new", new)):
        lines = "\n".join(f"{benchmark}\t{what}" for benchmark, what in script.items()).replace(" again", "")
        program(name, "env", f"SCRIPT={lines}", BUILD / "bin/gate-scripted")


def by_name(findings):
    return {row["name"].removesuffix("/manual_time"): row for row in findings["benchmarks"]}


def verdicts(findings):
    return {name: row["verdict"] for name, row in by_name(findings).items()}


def test_each_benchmark_gets_a_verdict_a_ratio_and_an_interval(temper):
    scripted(
        {"same": 100, "near": 100, "up": 100, "down": 3000, "gone": 1},
        {"same": 100, "near": 102, "up": 105, "down": 1500, "fresh": 7},
    )
    findings = temper.json(*SIDES, status=1)
    assert verdicts(findings) == {
        "same": "unchanged",
        "near": "unchanged",
        "up": "slower",
        "down": "faster",
        "gone": "removed",
        "fresh": "added",
    }
    up = by_name(findings)["up"]
    assert [up["ratio"], *up["interval"]] == pytest.approx([1.05] * 3, rel=1e-4)
    assert (up["base"]["time_ns"], up["new"]["time_ns"]) == pytest.approx((100e3, 105e3), rel=1e-4)
    assert up["samples"] > 2 * by_name(findings)["same"]["samples"]
    assert (findings["result"], findings["paired"]) == ("fail", True)


def test_a_worker_runs_from_its_own_copy_of_its_code(temper):
    scripted({"a": "own-code"}, {"a": "own-code"})
    assert verdicts(temper.json(*SIDES)) == {"a": "unchanged"}
    alone = subprocess.run(["./new"], capture_output=True, text=True, check=False)
    assert "its code is the file's" in alone.stdout


def test_thresholds_and_filters_take_patterns(temper):
    scripted({"a/1": 100, "a/2": 100, "b": 100}, {"a/1": 108, "a/2": 108, "b": 104})
    output = temper(*SIDES, "--threshold", "a/*=10%", "--threshold", "5%", "--threshold", "typo=1%").stdout
    assert "pass: 3 unchanged" in output
    assert "no benchmark matches 'typo'" in output
    assert "chatter" not in output
    assert verdicts(temper.json(*SIDES, "--filter", "a*", "--skip", "a/2*", status=1)) == {"a/1": "slower"}


def test_names_and_settings_of_any_kind_are_timed(temper, monkeypatch):
    monkeypatch.setenv("BENCHMARK_FILTER", "nothing")
    monkeypatch.setenv("BENCHMARK_OUT", "stray.json")
    names = ["sort<int[3]>(a+b)*{2}?|^$\\d", "-minus", "a.c", "abc", "aggregated", "threaded"]
    scripted(
        {name: 100 * (i + 1) for i, name in enumerate(names)},
        {name: 50 * (i + 1) for i, name in enumerate(names)},
    )
    rows = temper.json(*SIDES)["benchmarks"]
    assert [row["ratio"] for row in rows] == pytest.approx([0.5] * len(names), rel=1e-3)
    assert [row["base"]["time_ns"] for row in rows[:5]] == pytest.approx([1e5, 2e5, 3e5, 4e5, 5e5], rel=1e-3)
    assert not Path("stray.json").exists()


@pytest.mark.parametrize(
    ("fault", "note"),
    [("error", "wrong <sum>"), ("crash", "last words"), ("late-crash", "Aborted"), ("hang", "timed out")],
)
def test_a_fault_on_the_new_side_fails_and_the_rest_is_still_judged(temper, fault, note):
    scripted({"a": 1000, "b": 1000, "c": 1000}, {"a": 1000, "b": fault, "c": 2000})
    findings = temper.json(*SIDES, "--timeout", "2s", "--inconclusive", "pass", status=1)
    assert verdicts(findings) == {"a": "unchanged", "b": "failed", "c": "slower"}
    assert note in by_name(findings)["b"]["note"]


def test_a_fault_of_the_base_is_inconclusive_and_one_of_an_added_benchmark_fails(temper):
    scripted({"a": "crash"}, {"a": 5})
    assert "the base failed" in temper(*SIDES, status=3).stdout
    scripted({"a": 5}, {"a": 5, "b": "error"})
    assert verdicts(temper.json(*SIDES, status=1)) == {"a": "unchanged", "b": "failed"}


def test_no_budget_is_inconclusive_but_still_finds_a_wrong_result(temper):
    scripted({"a": 5, "b": 5}, {"a": 5, "b": 5})
    assert "the budget ended" in temper(*SIDES, "--budget", "1ms", "--junit", "x.xml", status=3).stdout
    assert len(ElementTree.parse("x.xml").findall(".//error")) == 2
    assert (
        temper.json(*SIDES, "--budget", "1ms", "--inconclusive", "pass", "--junit", "x.xml")["result"]
        == "inconclusive"
    )
    assert len(ElementTree.parse("x.xml").findall(".//skipped")) == 2
    scripted({"a": 5, "b": 5}, {"a": 5, "b": "error"})
    temper(*SIDES, "--budget", "1ms", "--inconclusive", "pass", status=1)


def test_a_gross_slowdown_is_not_excused_by_the_end_of_the_budget(temper):
    scripted({"a": 5}, {"a": 500})
    [row] = temper.json(*SIDES, "--budget", "1ms", "--inconclusive", "pass", status=3)["benchmarks"]
    assert (row["verdict"], row["suspect"], row["interval"]) == ("inconclusive", True, None)


def test_a_crash_on_exit_fails(temper):
    scripted({"a": 1000}, {"a": "exit-crash"})
    assert verdicts(temper.json(*SIDES, status=1)) == {"a": "unchanged", "(on exit)": "failed"}


def test_benchmarks_that_share_a_name_are_told_apart(temper):
    scripted({"a": 1, "a again": 100}, {"a": 1, "a again": 200})
    expected = {"a": "unchanged", "a/manual_time #2": "slower"}
    assert verdicts(temper.json(*SIDES, status=1)) == expected
    for side in ("old", "new"):
        flags = [f"--benchmark_out={side}.json", "--benchmark_repetitions=3", "--benchmark_min_time=0.001"]
        subprocess.run([f"./{side}", *flags], capture_output=True, check=True)
    assert verdicts(temper.json("check", "--base", "old.json", "--new", "new.json", status=1)) == expected


def test_the_verdict_is_that_of_the_mean_over_a_normal_run(temper):
    costs = {
        "periodic": ("50", "50 every 4096 409600", "slower"),
        "rare": ("50", "50 every 8000 60000", "slower"),
        "cured": ("50 every 1000 25000", "55", "faster"),
        "lazy": ("50", "40 first 1 20000", "faster"),
        "dear set-up": ("50", "48 first 1 200000", "slower"),
        "amortised": ("50", "50 first 1 1000", "unchanged"),
        "growing": ("50", "50 after 5000 30", "slower"),
        "shrinking": ("50", "25 first 500 75", "faster"),
        "hidden": ("50 first 1 20000", "55 first 1 20000", "slower"),
        "alike": ("50 every 4096 409600", "50 every 4096 409600", "unchanged"),
    }
    scripted(*({name: cost[side] for name, cost in costs.items()} for side in (0, 1)))
    findings = temper.json(*SIDES, status=1)
    assert verdicts(findings) == {name: verdict for name, (_, _, verdict) in costs.items()}

    old, new = (by_name(json.loads(plain_run(side))) for side in ("old", "new"))
    for name, row in by_name(findings).items():
        assert row["ratio"] == pytest.approx(new[name]["real_time"] / old[name]["real_time"], rel=0.01), name
    assert by_name(findings)["alike"]["base"]["time_ns"] == pytest.approx(old["alike"]["real_time"], rel=0.01)


def plain_run(side):
    flags = [f"--benchmark_out={side}.json"]
    subprocess.run([f"./{side}", *flags], capture_output=True, check=True)
    return Path(f"{side}.json").read_text()


def test_a_steady_benchmark_needs_one_normal_run(temper):
    scripted({"same": 100, "up": 100}, {"same": 100, "up": 110})
    assert [row["normal_runs"] for row in temper.json(*SIDES, status=1)["benchmarks"]] == [1, 1]


def test_an_error_on_both_sides_is_no_regression_but_a_crash_is(temper):
    both = {"a": "error", "late": "50 fails 3000"}
    scripted(both, both)
    findings = temper.json(*SIDES, "--junit", "x.xml")
    assert verdicts(findings) == {"a": "skipped", "late": "skipped"}
    assert by_name(findings)["a"]["note"] == "both sides skip it: wrong <sum>"
    assert len(ElementTree.parse("x.xml").findall(".//skipped")) == 2

    scripted(
        {"a": "crash", "b": "error", "late": "50"}, {"a": "crash", "b": "crash", "late": "50 fails 3000"}
    )
    assert set(verdicts(temper.json(*SIDES, status=1)).values()) == {"failed"}


def sides_loading(tmp_path, sides, loaded, built=()):
    """Makes each side load a library, and gives the arguments of their check."""
    subprocess.run(["c++", "-shared", "-x", "c++", "/dev/null", "-o", "empty"], check=True)
    for path in map(Path, (*sides, *loaded, *built)):
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy("empty", path)
    for side, library in zip(sides, loaded, strict=True):
        program(side, "env", "SCRIPT=a\t500", f"LD_PRELOAD={tmp_path / library}", BUILD / "bin/gate-scripted")
    return "check", "--base", sides[0], "--new", sides[1]


@pytest.mark.parametrize(
    ("sides", "loaded", "cause"),
    [
        (
            ("old/bench", "new/bench"),
            ["old/libx.so"] * 2,
            "the new side loads {}/old/libx.so, which is in the base",
        ),
        (
            ("old/a/b/bench", "new/a/b/bench"),
            ["new/lib/libx.so.1"] * 2,
            "the base side loads {}/new/lib/libx.so.1",
        ),
        (("old/bench", "new/bench"), ["new/libx.so", "old/libx.so"], "the new side loads {}/old/libx.so"),
        (("saved", "build/bench"), ["build/src/libx.so"] * 2, "the base side loads {}/build/src/libx.so"),
        (("build/saved/bench", "build/bench"), ["build/libx.so"] * 2, "the base side loads {}/build/libx.so"),
        (("b/bin/saved", "b/bin/bench"), ["b/lib/libx.so"] * 2, "loads {}/b/lib/libx.so"),
        (("old", "new"), ["libx.so"] * 2, "loads {}/libx.so"),
    ],
)
def test_a_library_from_the_other_sides_folder_is_an_error(temper, tmp_path, sides, loaded, cause):
    check = sides_loading(tmp_path, sides, loaded)
    assert cause.format(tmp_path) in temper(*check, status=2).stderr
    assert temper.json(*check, "--allow-shared-library", "libx.*")["notes"] == []


@pytest.mark.parametrize(
    ("sides", "loaded"),
    [
        (("old/bench", "new/bench"), ["old/libx.so", "new/libx.so"]),
        (("saved/bench", "bench"), ["saved/libx.so", "libx.so"]),
        (("old", "new"), ["libx-old.so", "libx-new.so"]),
    ],
)
def test_sides_with_libraries_of_their_own_are_compared(temper, tmp_path, sides, loaded):
    assert temper.json(*sides_loading(tmp_path, sides, loaded))["notes"] == []


def test_an_installed_library_is_named_and_is_an_error_if_a_side_has_built_its_own(temper, tmp_path):
    sides, loaded = ("old/bench", "new/bench"), ["local/lib/libx.so.1.2"] * 2
    [note] = temper.json(*sides_loading(tmp_path, sides, loaded))["notes"]
    assert note.endswith(f"is not seen: {tmp_path / loaded[0]}")
    check = sides_loading(tmp_path, sides, loaded, ["new/src/libx.so.1.3"])
    assert f"own {tmp_path}/new/src/libx.so.1.3 is not run" in temper(*check, status=2).stderr


def test_one_copy_of_a_library_from_a_sides_build_tree_is_an_error(temper, tmp_path):
    check = sides_loading(tmp_path, ("b/tests/saved", "b/tests/bench"), ["b/src/libx.so"] * 2)
    Path("b/CMakeCache.txt").touch()
    assert f"load {tmp_path}/b/src/libx.so, from the new side's build tree" in temper(*check, status=2).stderr


def test_a_worker_whose_threads_spin_is_stopped_between_its_turns(temper):
    scripted({"a": "spin", "b": "spin"}, {"a": "spin", "b": "spin"})
    process = temper.start(*SIDES)

    def has_stopped_worker():
        assert process.poll() is None
        return (
            "T"
            in subprocess.run(
                ["ps", "-o", "state=", "--ppid", str(process.pid)],
                capture_output=True,
                text=True,
                check=False,
            ).stdout
        )

    temper.wait_until(has_stopped_worker)
    assert "pass: 2 unchanged" in process.communicate()[0]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_workers_end_with_the_check(temper, stop):
    scripted({"a": 5}, {"a": "hang"})
    process = temper.start(*SIDES)
    assert "checking 1" in process.stderr.readline()
    temper.wait_until(lambda: len(temper.workers(process.pid)) == 2)
    os.kill(process.pid, stop)
    process.wait()
    temper.wait_until(lambda: not temper.workers(process.pid))


def test_names_stay_text_in_every_format(temper):
    names = ["a|b", "<img src=x>&amp;", "`x` **y** [l](u) \\|", '@all #1 "q" ]]>', "esc\x1b[2J", "bad\udcff"]
    shown = [name.replace("\x1b", "\\x1b").replace("\udcff", "") + "/manual_time" for name in names]
    scripted(dict.fromkeys(names, 100), dict.fromkeys(names, 100) | {"a|b": 200})
    result = temper(*SIDES, "--out", "x.json", "--markdown", "x.md", "--junit", "x.xml", status=1)
    assert "\x1b" not in result.stdout + result.stderr
    assert json.loads(Path("x.json").read_text())["counts"]["unchanged"] == 5

    [suite] = ElementTree.parse("x.xml").getroot()
    assert [case.get("name") for case in suite.iter("testcase")] == shown
    assert (suite.get("tests"), suite.get("failures")) == ("6", "1")
    assert "2.000" in suite.find("testcase/failure").get("message")

    html = MarkdownIt().enable("table").render(Path("x.md").read_text())
    cells = [row[0] for row in ElementTree.fromstring(f"<p>{html}</p>").iterfind(".//tbody/tr")]
    assert [([child.tag for child in cell.iter()], cell[0].text) for cell in cells] == [
        (["td", "code"], name) for name in shown
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--base", "old"], "needs --base and --new"),
        (["--base", "old", "--new", "missing"], "can't read missing"),
        (["--base", "old", "--new", "."], "not a plain file"),
        (["--base", "old", "--new", "other"], "no benchmark in common"),
        (["--base", "old", "--new", "/bin/true"], "linked with temper::benchmark_main"),
        (["--base", "old", "--new", "plain"], "chmod +x"),
        (
            ["--base", "old", "--new", BUILD / "bin/temper"],
            "is temper, but old is a Google Benchmark program",
        ),
        (["--base", "old", "--new", "table.json"], "old is a program, but table.json is a schedule table"),
        ([*SIDES[1:], "smoke"], "a SOURCE means nothing to Google Benchmark programs"),
        ([*SIDES[1:], "--target", "generic"], "--target means nothing"),
        ([*SIDES[1:], "--filter", "z*"], "leave none"),
        ([*SIDES[1:], "--threshold", "0.05"], "could mean 0.05% or 5%"),
        ([*SIDES[1:], "--inconclusive", "pas"], "did you mean 'pass'?"),
        ([*SIDES[1:], "--out", "./new"], "which this command also uses"),
        ([*SIDES[1:], "--junit", "no/x.xml"], "can't write no/x.xml"),
    ],
)
def test_bad_usage_names_its_cause(temper, arguments, cause):
    scripted({"a": 1}, {"z": 1})
    Path("new").rename("other")
    scripted({"a": 1}, {"a": 1})
    Path("plain").write_text("#!/bin/sh\n")
    Path("table.json").write_text('{"format":"temper-table","version":1,"entries":[]}')
    assert cause in temper("check", *arguments, status=2).stderr


# Written from docs/formats.md. Every later temper must drive it as it is.
VERSION_1_WORKER = """
import os, socket, sys
version, nanoseconds = sys.argv[1:3]
assert sys.argv[-1] == "--temper_check_worker"
link = socket.socket(fileno=3).makefile("rw", newline="\\n")
for line in link:
    replies = {"hello": f"ok\\t{version}\\tbenchmarks\\t{os.getpid()}", "list": "ok\\tone",
               "open": "ok", "verify": "ok", "time": f"ok\\t{nanoseconds}\\t10"}
    print(replies.get(line.rstrip("\\n").split("\\t")[0], "unknown"), file=link, flush=True)
"""


def test_a_worker_of_protocol_version_1_is_driven_and_a_later_one_is_refused(temper):
    program("old", sys.executable, "-c", VERSION_1_WORKER, 1, 1000)
    program("new", sys.executable, "-c", VERSION_1_WORKER, 1, 500)
    [row] = temper.json(*SIDES)["benchmarks"]
    assert (row["verdict"], row["new"]["time_ns"]) == ("faster", pytest.approx(50))
    program("new", sys.executable, "-c", VERSION_1_WORKER, 99, 500)
    assert "use a newer temper" in temper(*SIDES, status=2).stderr


# Each call takes 10 us by its account, and every 30,000th that many microseconds more.
PERIODIC_WORKLOAD = """
import os, socket, sys
link = socket.socket(fileno=3).makefile("rw", newline="\\n")
done = 0
for request, *fields in (line.rstrip("\\n").split("\\t") for line in link):
    reply = f"ok\\t1\\tworkloads\\t{os.getpid()}" if request == "hello" else "ok"
    if request == "time":
        calls = max(1, int(fields[0]) // 10_000)
        dear = (done + calls) // 30_000 - done // 30_000
        done += calls
        reply += f"\\t{10_000 * calls + 1000 * int(sys.argv[1]) * dear}\\t{calls}"
    print(reply, file=link, flush=True)
"""


def test_a_workload_with_a_rare_slow_call_is_slower(temper):
    program("old", sys.executable, "-S", "-c", PERIODIC_WORKLOAD, 0)
    program("new", sys.executable, "-S", "-c", PERIODIC_WORKLOAD, 100_000)
    [row] = temper.json(*SIDES, "relu 8", status=1)["benchmarks"]
    assert (row["verdict"], row["ratio"]) == ("slower", pytest.approx(1.25, rel=0.01))


# Its first long run waits for the other side's to start, and then fails.
CLASHING_BENCHMARK = """
import glob, os, socket, sys, time
link = socket.socket(fileno=3).makefile("rw", newline="\\n")
for request, *fields in (line.rstrip("\\n").split("\\t") for line in link):
    replies = {"hello": f"ok\\t1\\tbenchmarks\\t{os.getpid()}", "list": "ok\\tone", "time": "ok\\t1000\\t10"}
    if request == "time" and int(fields[0]) > 10**8 and not os.path.exists(sys.argv[1] + ".cpus"):
        with open(sys.argv[1] + ".cpus", "w") as file:
            print(*os.sched_getaffinity(0), file=file)
        while len(glob.glob("*.cpus")) < 2:
            time.sleep(0.01)
        replies["time"] = "error\\tthe port is taken"
    print(replies.get(request, "ok"), file=link, flush=True)
"""


def test_normal_runs_share_one_cpu_and_are_parted_if_they_clash(temper):
    for side in ("old", "new"):
        program(side, sys.executable, "-S", "-c", CLASHING_BENCHMARK, side)
    assert verdicts(temper.json(*SIDES)) == {"one": "unchanged"}
    assert int(Path("old.cpus").read_text()) == int(Path("new.cpus").read_text())


def test_two_temper_binaries_are_checked_against_the_reference(temper):
    program("old", BUILD / "bin/temper")
    program("new", "env", "PLANTED_PLEVEL=99", BUILD / "bin/temper-planted")
    findings = temper.json(
        *SIDES, DENSE, "relu 100 cache=cold", "--threshold", "500%", "--threads", "1", status=1
    )
    assert verdicts(findings) == {DENSE: "failed", "relu 100": "unchanged"}
    assert by_name(findings)[DENSE]["new"]["chosen"] == "planted.crash variety=0"


# It is right until `verify` is long over.
TIRING_PLUGIN = """
#include <temper/plugin.h>
using namespace temper::plugin;
void relu(const Call& call) {
  static int64_t calls = 0;
  const float* x = data<float>(call.input(0));
  for (int64_t i = 0; i < elements(call.output()); ++i)
    data<float>(call.output())[i] = x[i] < 0 && calls < 50000 ? 0 : x[i];
  ++calls;
}
TEMPER_PLUGIN({.name = "tiring", .op = "relu", .prepare = [](const Call&) { return Plan{relu}; }})
"""


def test_a_kernel_that_goes_wrong_while_it_is_timed_is_never_a_skip(temper):
    Path("tiring.cpp").write_text(TIRING_PLUGIN)
    flags = ("relu 256", "--threads", "1", "--plugin", "tiring.cpp", "--impl", "tiring")
    temper("bench", *flags, "--out", "run.json", status=1)
    for arguments in (
        ("--base", temper.binary, "--new", temper.binary, *flags),
        ("--base", "run.json", "--new", "run.json"),
    ):
        [row] = temper.json("check", *arguments, status=1)["benchmarks"]
        assert (row["verdict"], row["note"][:11]) == ("failed", "wrong: in a")


def table_choosing(temper, name, impl):
    temper("tune", DENSE, "--impl", "generic", "--threads", "1", "--budget", "1s", "--table", name)
    table = json.loads(Path(name).read_text())
    table["entries"][0].update(impl=impl, impl_version=1, knobs={"variety": 0})
    Path(name).write_text(json.dumps(table))


def test_two_tables_are_raced_where_they_differ(planted):
    Path("old").write_text('{"format":"temper-table","version":1,"entries":[]}')
    table_choosing(planted, "new", "planted.slow")
    findings = planted.json(*SIDES, "--threads", "1", status=1)
    assert verdicts(findings) == {DENSE: "slower"}
    assert findings["base"]["hits"] == {"table": 0, "nearest": 0, "plevel": 1}
    assert findings["new"]["hits"] == {"table": 1, "nearest": 0, "plevel": 0}
    assert (
        "to planted.slow"
        in planted("check", "--base", "old", "--new", "new", "--threads", "1", status=1).stdout
    )

    for arguments in (
        [*SIDES, "relu 100"],
        ["check", "--base", "new", "--new", "new"],
        ["check", "--base", "old", "--new", "old"],
    ):
        assert "no entry that differs between the tables was used" in planted(*arguments, status=3).stdout

    Path("new").write_text(Path("new").read_text().replace("planted.slow", "planted.drop_term"))
    [row] = planted.json(*SIDES, "--threads", "1", status=1)["benchmarks"]
    assert row["note"].startswith("wrong: ")

    Path("new").write_text(Path("new").read_text().replace('"variety": 0', '"variety": 7'))
    assert (
        "the new side passed over the table's 'planted.drop_term'"
        in planted(*SIDES, "--threads", "1", status=3).stdout
    )
