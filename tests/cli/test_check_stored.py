"""`check` on two files of Google Benchmark's JSON."""

import json
import math
import os
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD

SIDES = ("check", "--base", "old.json", "--new", "new.json")
STEADY = [100, 100.2, 99.8, 100.1, 99.9]


def store(path, times, unit="ns", **context):
    rows = [
        {"name": name, "run_name": name, "run_type": "iteration", "real_time": time, "time_unit": unit}
        for name, repetitions in times.items()
        for time in repetitions
    ]
    context = {"host_name": "a", "num_cpus": 4, "mhz_per_cpu": 2000, "cpu_scaling_enabled": False} | context
    Path(path).write_text(json.dumps({"context": context, "benchmarks": rows}, indent=2))


def test_verdicts_come_with_a_warning_that_nothing_is_paired(temper):
    store("old.json", {"same": STEADY, "up": STEADY, "noisy": STEADY, "once": [100], "gone": STEADY})
    new = {
        "same": STEADY,
        "up": [1.1 * t for t in STEADY],
        "noisy": [80, 100, 140],
        "once": [200],
        "fresh": STEADY,
    }
    store("new.json", {name: [t / 1000 for t in times] for name, times in new.items()}, unit="us")
    findings = temper.json(*SIDES, status=1)
    assert [row["verdict"] for row in findings["benchmarks"]] == [
        "unchanged",
        "slower",
        "inconclusive",
        "inconclusive",
        "added",
        "removed",
    ]
    assert findings["paired"] is False
    assert "unpaired" in temper(*SIDES, status=1).stdout


def test_the_interval_is_welchs(temper):
    store("old.json", {"a": [math.exp(x) for x in (-0.01, 0, 0.01)]})
    store("new.json", {"a": [math.exp(x) for x in (0.49, 0.5, 0.51)]})
    # Tables give 3.747 for a tail of 1% at 4 degrees of freedom.
    reach = 3.747 * 0.01 * math.sqrt(2 / 3)
    [row] = temper.json(*SIDES, status=1)["benchmarks"]
    assert row["interval"] == pytest.approx([math.exp(0.5 - reach), math.exp(0.5 + reach)], rel=1e-5)


@pytest.mark.parametrize("other", [{"host_name": "b"}, {"num_cpus": 8}, {"mhz_per_cpu": 3000}])
def test_different_machines_are_refused_unless_allowed(temper, other):
    store("old.json", {"a": STEADY})
    store("new.json", {"a": STEADY}, **other)
    assert next(iter(other)) in temper(*SIDES, status=2).stderr
    assert "different machines" in temper(*SIDES, "--allow-different-machines").stdout


def test_a_file_as_the_library_and_windows_write_it_is_read(temper):
    store("old.json", {"a": STEADY}, mhz_per_cpu=2001)
    store("new.json", {"a": STEADY})
    text = (
        Path("new.json").read_text().replace('"time_unit"', '"misses": NaN,\n"rate": -Infinity,\n"time_unit"')
    )
    Path("new.json").write_text("\ufeff" + text, newline="\r\n")
    Path("new.json").chmod(0o755)
    assert "pass: 1 unchanged" in temper(*SIDES).stdout
    Path("new.json").write_text(text[:-20])
    assert "new.json: it is not Google Benchmark's JSON" in temper(*SIDES, status=2).stderr


@pytest.mark.parametrize(
    ("member", "message"),
    [
        ('"family_index": 1e19', "a family_index is '1e+19', but must be a whole number from 0"),
        ('"per_family_instance_index": -1', "a per_family_instance_index is '-1'"),
        ('"label": ' + "[" * 200_000 + "]" * 200_000, "it is nested more than 64 deep"),
    ],
    ids=["large", "negative", "deep"],
)
def test_a_damaged_file_is_refused_with_the_cause(temper, member, message):
    store("old.json", {"a": STEADY})
    Path("new.json").write_text(
        Path("old.json").read_text().replace('"time_unit"', f'{member}, "time_unit"', 1)
    )
    assert f"new.json: {message}" in temper(*SIDES, status=2).stderr


def test_what_bench_writes_is_read_and_its_errors_fail(planted):
    quick = ("bench", "dense 4x32 16x32", "--repetitions", "2", "--min-time", "1ms")
    planted(*quick, "--out", "old.json")
    planted(*quick, "--out", "new.json", "--impl", "planted.zeros", status=1)
    [row] = planted.json(*SIDES, status=1)["benchmarks"]
    assert (row["verdict"], row["note"][:5]) == ("failed", "wrong")
    [row] = planted.json("check", "--base", "new.json", "--new", "new.json", status=1)["benchmarks"]
    assert row["verdict"] == "failed"


def test_an_error_in_both_files_is_no_regression(temper):
    row = {"name": "a", "error_occurred": True, "error_message": "no device"}
    for name in ("old.json", "new.json"):
        Path(name).write_text(json.dumps({"benchmarks": [row]}))
    assert "both sides skip it: no device" in temper(*SIDES).stdout


def test_whatever_the_library_writes_in_a_name_is_read_and_shown_as_text(temper, monkeypatch):
    names = [b"unit\x1f", b"esc\x1b[2J", b"latin\xe9", b"latin\xe8", b"cut\xe2\x82", 'é": NaN,\\'.encode()]
    monkeypatch.setenv("SCRIPT", os.fsdecode(b"\n".join(name + b"\t1000" for name in names)))
    for side in ("old", "new"):
        flags = [f"--benchmark_out={side}.json", "--benchmark_repetitions=3", "--benchmark_min_time=0.001"]
        subprocess.run([BUILD / "bin/gate-scripted", *flags], capture_output=True, check=True)
    shown = ["unit\\x1f", "esc\\x1b[2J", "latin\\xe9", "latin\\xe8", "cut\\xe2\\x82", 'é": NaN,\\']
    lines = temper(*SIDES).stdout.splitlines()
    assert [line.partition("/manual_time")[0] for line in lines[1:7]] == shown
    assert "pass: 6 unchanged" in lines
    temper("report", "old.json", "new.json")


def test_counters_of_any_name_and_value_are_read_on_one_line_too(temper):
    store("old.json", {"a": STEADY, "b": STEADY})
    file = json.loads(Path("old.json").read_text())
    for row in file["benchmarks"]:
        row.update(skipped=3.0, label=2.0, rate=math.inf, share=math.nan)
    file["benchmarks"][-1]["real_time"] = math.nan
    Path("new.json").write_text(json.dumps(file, separators=(",", ":")))
    rows = temper.json(*SIDES, status=1)["benchmarks"]
    assert [(row["verdict"], row["note"]) for row in rows] == [
        ("unchanged", ""),
        ("failed", "its time is not a finite number"),
    ]
