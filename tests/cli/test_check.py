"""`check` on live programs. Their times are scripted, or differ a hundredfold, so no test trusts a clock."""

import json
import os
import shlex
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


def test_a_library_that_both_sides_load_is_named(temper):
    subprocess.run(["c++", "-shared", "-x", "c++", "/dev/null", "-o", "libmine.so"], check=True)
    for side in ("old", "new"):
        program(side, "env", "SCRIPT=a\t5", "LD_PRELOAD=./libmine.so", BUILD / "bin/gate-scripted")
    [note] = temper.json(*SIDES)["notes"]
    assert note.endswith(f"is not seen: {Path.cwd()}/libmine.so")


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


def test_two_temper_binaries_are_checked_against_the_reference(temper):
    program("old", BUILD / "bin/temper")
    program("new", "env", "PLANTED_PLEVEL=99", BUILD / "bin/temper-planted")
    findings = temper.json(
        *SIDES, DENSE, "relu 100 cache=cold", "--threshold", "500%", "--threads", "1", status=1
    )
    assert verdicts(findings) == {DENSE: "failed", "relu 100": "unchanged"}
    assert by_name(findings)[DENSE]["new"]["chosen"] == "planted.crash variety=0"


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
