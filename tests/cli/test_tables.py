"""Shapes that were never tuned, and tables over time."""

import json
from pathlib import Path

import pytest

TABLE = Path("temper-table.json")
ONE = ("--threads", "1")


def save(entries, path=TABLE):
    Path(path).write_text(json.dumps({"format": "temper-table", "version": 1, "entries": entries}))


@pytest.fixture
def entries(temper):
    """Of relu 1000, 2000 and 4000."""
    temper("tune", "relu {1000,2000,4000}", *ONE, "--no-extern", "--budget", "3s")
    assert len(temper.entries()) == 3
    return temper.entries()


def test_a_near_shape_is_served_and_misses_are_logged_or_refused(temper, entries):
    explained = temper.json("explain", "relu 1100", *ONE)
    assert (explained["source"], explained["entry"]) == ("nearest", entries[0]["workload"])
    assert "nearest, relu 1000" in temper("explain", "relu 1100", *ONE).stdout

    Path("my.suite").write_text("relu 1000 count=7\nrelu 1100 count=3\ngelu 9 cache=cold\n")
    bench = ("bench", "my.suite", *ONE, "--min-time", "1ms", "--log-misses", "misses.suite")
    assert "nearest" in temper(*bench).stdout
    Path("misses.suite").write_text(Path("misses.suite").read_text() + "# mine\ntanh 3")
    assert "no usable entry for relu 1100, nor for 1 more" in temper(*bench, "--strict", status=1).stderr
    logged = Path("misses.suite").read_text().splitlines()[1:]
    assert logged == ["relu 1100 count=6", "gelu 9 cache=cold count=2", "# mine", "tanh 3"]
    temper("explain", "relu 1000", *ONE, "--strict")
    temper("explain", "relu 1000", *ONE, "--cache", "cold", "--log-misses", "misses.suite")
    assert Path("misses.suite").read_text().endswith("relu 1000 cache=cold count=1\n")
    before = TABLE.read_text()
    Path("other.json").write_text(before)
    assert "must be a suite" in temper("explain", "gelu 1", "--log-misses", "other.json", status=2).stderr
    assert Path("other.json").read_text() == before


def test_coverage_is_a_share_of_time(temper, entries):
    for entry in entries:
        entry["time_ns"] = 1000
    save(entries)
    Path("my.suite").write_text("relu 1000 count=3\nrelu 2000\nrelu 1001\n")
    shares = temper.json("table", "show", "--coverage", "my.suite", *ONE)["shares"]
    assert shares == pytest.approx({"table": 0.8, "nearest": 0.2, "plevel": 0}, abs=0.001)
    assert "100.0% is left to plevel" in temper("table", "show", "--coverage", "gelu 5", *ONE).stdout


def test_stale_entries_serve_and_only_they_are_refreshed(temper, entries):
    entries[0]["impl_version"] = 0
    entries[1]["toolchain"] = "Old 1.0"
    save(entries)
    stale = [entry.get("stale", []) for entry in temper.json("table", "show")["entries"]]
    assert "changed from version 0" in stale[0][0]
    assert "compiler changed from 'Old 1.0'" in stale[1][0]
    assert stale[2] == []
    assert temper("table", "show").stdout.count("stale: ") == 2
    explained = temper.json("explain", "relu 1000", *ONE)
    assert (explained["source"], explained["stale"]) == ("table", stale[0])

    assert "2 workloads still stale" in temper("table", "refresh", "--budget", "1ms", status=3).stderr
    before = len(temper.trials())
    temper("table", "refresh", "--no-extern", "--budget", "20s")
    again = temper.trials()[before:]
    assert {workload for workload, _, _ in again} == {"relu 1000", "relu 2000"}
    assert (entries[0]["impl"], entries[0]["knobs"]) in [(impl, json.loads(k)) for _, impl, k in again[:4]]
    assert temper.entries()[2] == entries[2]
    assert "stale" not in temper("table", "show").stdout
    assert temper.json("table", "refresh")["trials"] == 0


def test_knobs_that_are_no_longer_valid_and_unknown_implementations_do_not_serve(temper, entries):
    entries[0]["knobs"]["chunk"] = 3
    entries[1]["impl"] = entries[2]["impl"] = "gone"
    save(entries)
    result = temper("bench", "relu {1000,2000,4000}", *ONE, "--min-time", "1ms")
    assert result.stdout.count("plevel") == 3
    assert result.stderr.count("'gone'") == 1
    assert "no longer valid: chunk is '3'" in temper("table", "show").stdout
    assert "2 workloads with an op or implementation" in temper("table", "refresh").stderr
    assert temper.entries()[1:] == entries[1:]
    assert temper.json("explain", "relu 1000", *ONE)["source"] == "table"


def test_a_changed_library_concerns_only_the_entries_that_call_it(temper):
    if "eigen" not in temper("explain", "relu 9").stdout:
        pytest.skip("needs x86")
    temper("tune", "relu {9,10}", "--no-extern", *ONE)
    entries = [{**entry, "time_ns": 1} for entry in temper.entries()]
    entries[1] |= temper.json("explain", "relu 9", "--impl", "eigen", *ONE)["chosen"]
    save(entries)
    temper("tune", "relu 9", "--no-extern", *ONE)
    assert temper.entries() == entries
    save([entries[0], entries[1] | {"library": "Eigen 2"}])
    stale = {entry["workload"]: entry.get("stale") for entry in temper.json("table", "show")["entries"]}
    assert stale["relu 10"] is None
    assert "the library changed from 'Eigen 2" in stale["relu 9"][0]


def test_an_unchanged_winner_keeps_its_line(temper):
    command = ("tune", "relu 1000", *ONE, "--impl", "generic", "--knobs", "chunk=512,prefetch=0,store=cached")
    temper(*command)
    before = TABLE.read_bytes()
    assert temper.json(*command, "--fresh")["trials"] > 0
    assert TABLE.read_bytes() == before


DENSE = "dense 64x256 256x256"
NEAR = "dense 96x256 256x256"


def chosen(temper, workload, *flags):
    return temper.json("explain", workload, *ONE, *flags)["chosen"]


@pytest.mark.parametrize("flags", [("--impl", "generic"), ("--knobs", "mr=1")])
def test_a_narrowed_run_makes_no_shape_slower(temper, flags):
    untuned = [chosen(temper, workload) for workload in (DENSE, NEAR)]
    if untuned[0]["impl"] == "generic":
        pytest.skip("needs x86")
    [row] = temper.json("tune", DENSE, *flags, *ONE, "--budget", "1s")["workloads"]
    assert [chosen(temper, workload) for workload in (DENSE, NEAR)] == untuned
    assert chosen(temper, DENSE, *flags)["impl"] == row["impl"]
    assert flags[0] == "--knobs" or chosen(temper, DENSE, *flags)["knobs"] == row["knobs"]

    # An entry whose default was narrowed too.
    [entry] = temper.entries()
    forced = {name: row[name] for name in ("impl", "impl_version", "knobs", "time_ns", "default")}
    save(
        [{name: value for name, value in entry.items() if name not in ("narrowed", "plevel_choice")} | forced]
    )
    explained = temper.json("explain", NEAR, *ONE)
    assert (explained["source"], explained["chosen"]) == ("plevel", untuned[1])
    assert "never timed against" in explained["passed_over"][0]
    assert "never timed against" in temper.json("table", "show")["entries"][0]["stale"][0]
    assert flags[0] == "--knobs" or chosen(temper, DENSE) == untuned[0]
    save([entry | {"time_ns": 1e9}], "sound.json")
    merged = json.loads(temper("table", "merge", str(TABLE), "sound.json").stdout)
    assert merged["entries"][0]["knobs"] == untuned[0]["knobs"]
    temper("table", "refresh", *flags, *ONE, "--budget", "1s")
    assert chosen(temper, DENSE) == untuned[0]


@pytest.fixture
def entry(temper):
    temper("tune", "relu 1000", *ONE, "--no-extern", "--budget", "1s")
    return temper.entries()[0]


def test_an_entry_that_does_not_say_how_the_plevel_choice_did_is_current(temper, entry):
    del entry["plevel_choice"]
    save([entry])
    assert not temper.json("table", "show")["entries"][0].get("stale")
    assert temper.json("explain", "relu 1100", *ONE)["source"] == "nearest"


def test_refresh_counts_the_stale_entries_that_it_did_not_take_on(temper, entry):
    save([entry | {"workload": f"relu {size}", "toolchain": "old"} for size in range(1, 4500)])
    result = temper("table", "refresh", *ONE, "--budget", "300ms", status=3)
    left = sum(each["toolchain"] == "old" for each in temper.entries())
    assert f"\n{left} workloads still stale" in result.stderr


SLOW_PLUGIN = """#include <temper/plugin.h>
#include <unistd.h>
using namespace temper::plugin;
void negate(const Call& call) {
  usleep(50);
  for (int64_t i = 0; i < elements(call.output()); ++i)
    data<float>(call.output())[i] = -data<float>(call.input(0))[i];
}
TEMPER_PLUGIN({.name = "slow", .op = "neg", .plevel = 99,
               .prepare = [](const Call&) { return Plan{negate}; }})
"""


def test_a_win_over_a_plugin_alone_decides_nothing_where_it_is_not_loaded(temper):
    untuned = chosen(temper, "neg 999")
    if untuned["impl"] == "generic":
        pytest.skip("needs x86")
    Path("p.cpp").write_text(SLOW_PLUGIN)
    for names in ("generic", "slow,generic"):
        TABLE.unlink(missing_ok=True)
        result = temper("tune", "neg 999", "--plugin", "p.cpp", "--impl", names, *ONE, "--budget", "1s")
        assert "generic is not written" in result.stderr
        assert chosen(temper, "neg 999") == untuned


def test_another_processors_entry_serves_but_is_a_miss(temper, entries):
    save([entry | {"device": entry["device"] | {"model": "Another CPU"}} for entry in entries])
    assert temper.json("explain", "relu 1000", *ONE)["entry"] == "relu 1000"
    result = temper("explain", "relu 1000", *ONE, "--strict", "--log-misses", "misses.suite", status=1)
    assert "was tuned on Another CPU" in result.stderr
    assert Path("misses.suite").read_text().endswith("relu 1000 count=1\n")
    assert temper.json("table", "show", "--coverage", "relu 1000", *ONE)["shares"]["table"] == 0


def test_diff_shows_winners_and_times(temper, entries):
    save(entries[:2], "old.json")
    was = entries[1]["knobs"]["chunk"]
    entries[1]["knobs"]["chunk"] = 7
    entries[1]["time_ns"] *= 1.5
    save(entries[1:], "new.json")
    changes = temper.json("table", "diff", "old.json", "new.json")["changes"]
    assert [change["change"] for change in changes] == ["removed", "changed", "added"]
    text = temper("table", "diff", "old.json", "new.json").stdout
    assert f"chunk={was} -> 7" in text
    assert "+50.0%" in text
    assert temper("table", "diff", "old.json", "old.json").stdout == "no differences\n"


def test_merge_prefers_current_and_then_faster_in_any_order_and_loses_nothing(temper, entries):
    first, second, third = entries
    faster = {**first, "time_ns": first["time_ns"] / 2, "later": [1]}
    stale = {**second, "time_ns": second["time_ns"] / 2, "impl_version": 0}
    elsewhere = {**third, "device": {"kind": "cuda", "model": "A", "arch": "sm_90"}}
    save([first, second], "a.json")
    save([faster, stale, elsewhere], "b.json")
    save([third], "out.json")
    result = temper("table", "merge", "a.json", "b.json")
    assert json.loads(result.stdout)["entries"] == [elsewhere, faster, second]
    assert result.stderr.count("conflict: ") == 2
    assert temper("table", "merge", "b.json", "a.json").stdout == result.stdout
    temper("table", "merge", "a.json", "b.json", "--out", "out.json")
    assert json.loads(Path("out.json").read_text())["entries"] == [elsewhere, faster, second, third]
