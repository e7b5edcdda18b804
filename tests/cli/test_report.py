"""`temper report`, with its page opened in headless Chromium."""

import json
import random
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from statistics import geometric_mean

import onnx
import pytest
from browser import Browser
from conftest import ROOT, require
from onnx_models import model

QUICK = ("--min-time", "1ms", "--repetitions", "2", "--threads", "1")
PAGE = Path("report.html")
TIMES = "\u00d7"
ROWS = "> .scroll > table > tbody > tr:not(.detail)"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    require(shutil.which("chromium"), "chromium")
    with closing(Browser(tmp_path_factory.mktemp("profile"))) as started:
        yield started


@pytest.fixture
def page(chromium):
    """The browser, on a page that must have no error, make no request and show no broken number."""
    yield chromium
    assert chromium.complaints() == []
    assert not re.search(r"NaN|undefined|Infinity|null", str(chromium.each("main", "node.innerHTML")))


def column(page, table, number):
    return page.each(f"#{table} {ROWS} > td:nth-child({number})", r"node.innerText.split('\n')[0].trim()")


def sort_by(page, table, number):
    page.click(f"#{table} th:nth-child({number}) button")


def write_results(path, times, **context):
    """As any program that uses Google Benchmark might."""
    rows = [{"name": name, "real_time": time, "time_unit": "ms"} for name, time in times.items()]
    Path(path).write_text(json.dumps({"context": context, "benchmarks": rows}))


def make_up_store(temper, workloads, trials, runs):
    """`tile` alone decides a trial's time. Every tenth workload gets 30% slower halfway through the runs."""
    temper("tune", "relu 8", "--threads", "1", "--budget", "200ms")
    temper("bench", "relu 8", *QUICK)
    Path("temper-table.json").unlink()
    chance = random.Random(1)
    keys = [f"relu {1000 + number}" for number in range(workloads)]

    def trial(key, number):
        knobs = {
            "tile": chance.randrange(4),
            "idle": chance.randrange(4),
            "slot": number % 7,
            "lap": number // 7,
        }
        seconds = 1e-6 * (1 + knobs["tile"]) * chance.lognormvariate(0, 0.03)
        outcome = ("wrong", None, f"element {number} is 0") if number % 10 == 9 else ("ok", seconds, "")
        return (key, json.dumps(knobs), *outcome)

    def result(run, number):
        slowdown = 1.3 if number % 10 == 0 and run >= runs // 2 else 1
        seconds = 1e-6 * (1 + number) * slowdown * chance.lognormvariate(0, 0.01)
        return run, f"w{number}", keys[number], 1000 + number, 4000 + 99 * number, f"[{seconds}]"

    with closing(sqlite3.connect("temper.db")) as store, store:
        [(device,)] = store.execute("SELECT device FROM bench_runs")
        for table in ("trials", "finals", "bench_results", "bench_runs"):
            store.execute(f"DELETE FROM {table}")
        store.executemany(
            "INSERT INTO trials (context, workload, impl, impl_version, knobs, status, seconds, detail, "
            "elapsed_seconds, seed) VALUES (1, ?, 'made.up', 1, ?, ?, ?, ?, 0, '0')",
            (trial(key, number) for key in keys for number in range(trials)),
        )
        store.executemany(
            "INSERT INTO bench_runs VALUES (?, ?, ?, 0, ?, 1, '{}')",
            ((run, f"2025-01-01T00:00:00.{run:03}Z", f"c{run}", device) for run in range(runs)),
        )
        store.executemany(
            "INSERT INTO bench_results "
            "VALUES (NULL, ?, ?, ?, 'warm', 1, ?, ?, 'made.up', 'table', '', ?, '{}', 0)",
            (result(run, number) for run in range(runs) for number in range(workloads)),
        )


def test_a_real_run_fills_every_section_and_changes_no_input(planted, page):
    Path("s").write_text("dense 16x64 32x64 name=d count=3\ndense 40x64 48x64 name=e\n")
    impls = "generic,planted.zeros,planted.crash"
    planted("tune", "s", "--target", "generic", "--threads", "1", "--budget", "2s", "--impl", impls)
    planted(
        "bench", "s", *QUICK, "--target", "generic", "--peers", "--out", "peers.json", "--impl", "generic"
    )
    before = {path: path.read_bytes() for path in Path().iterdir()}
    planted("report", "peers.json")
    assert {path: path.read_bytes() for path in Path().iterdir() if path != PAGE} == before

    page.open(PAGE)
    every_row = json.loads(before[Path("peers.json")])["benchmarks"]
    rows = [row for row in every_row if row["name"].endswith("median")]
    # The rate at the median time is not the median rate.
    flops = {
        row["run_name"]: row["flops_per_second"] * row["real_time"]
        for row in every_row
        if row["run_type"] == "iteration" and "ceiling:fma" in row["name"]
    }
    peak = max(flops[row["run_name"]] / row["real_time"] for row in rows if row["run_name"] in flops)
    shown = re.search(r"([\d.]+) GFLOP/s of multiply-adds", page.text("#roofline p"))
    assert float(shown[1]) == pytest.approx(peak / 1e9, rel=0.01)
    assert len(page.each("#roofline circle")) == 2
    sort_by(page, "speeds-table", 1)
    assert float(column(page, "speeds-table", 8)[0].rstrip(TIMES)) == pytest.approx(
        rows[0]["over_library"], 0.01, 0.01
    )
    assert page.text("#summary .tile:nth-child(4) b") == f"{len(planted.trials()):,}"
    assert sorted(column(page, "failures-table", 1)) == ["crashed", "wrong"]
    assert "Segmentation fault" in page.text("#failures")
    assert column(page, "history-table", 2) == ["1", "1"]


def test_a_history_is_of_one_model_at_one_size(temper, page):
    for op, length in (("Relu", 8), ("Relu", 16), ("Neg", 8), ("Relu", 8)):
        onnx.save(model([f"y = {op}(x)"], {"x": ["length"]}), "model.onnx")
        temper("bench", "model.onnx", "--end-to-end", "--dim", f"length={length}", *QUICK)
    temper("report")
    page.open(PAGE)
    assert sorted(column(page, "history-table", 2)) == ["1", "1", "1", "1", "2", "2"]


def test_a_rate_above_a_ceiling_has_a_remark(temper, page):
    temper("bench", "relu 8", *QUICK)
    with closing(sqlite3.connect("temper.db")) as store, store:
        store.execute("UPDATE bench_results SET counters = ?", [json.dumps({"above_ceiling": 1.5})])
    temper("report")
    page.open(PAGE)
    assert "50% above the machine's measured ceiling" in page.text("#speeds-table")
    assert "Above a measured ceiling: 1 workload" in page.text("#roofline")

    temper("tune", "relu 16", "--threads", "1", "--budget", "200ms")
    with closing(sqlite3.connect("temper.db")) as store, store:
        store.execute("UPDATE trials SET detail = 'it is too fast'")
    temper("report")
    page.open(PAGE)
    assert "it is too fast" in page.text("#speeds-table")


def test_two_thousand_workloads_are_analysed_sorted_and_filtered(temper, page):
    make_up_store(temper, workloads=2000, trials=30, runs=16)
    temper("report")
    page.open(PAGE)
    assert page.run("document.querySelectorAll('*').length") < 6000
    assert len(page.each("#roofline circle")) == 2000
    assert "No ceiling is drawn" in page.text("#roofline")
    assert "200 steps slower, 0 faster" in page.text("#summary")
    assert "between c7 and c8" in page.text("#history .detail")
    assert len(page.each("#history .detail path.step")) == 1
    assert column(page, "knobs-table", 1)[0] == "tile"
    assert [int(share.rstrip("%")) > 90 for share in column(page, "knobs-table", 3)] == [
        True,
        False,
        False,
        False,
    ]
    assert column(page, "failures-table", 5) == ["6,000"]

    sort_by(page, "history-table", 1)
    assert column(page, "history-table", 1) == [f"w{number}" for number in range(15)]
    page.click("#history-table .pager button:nth-of-type(2)")
    assert column(page, "history-table", 1)[0] == "w15"
    sort_by(page, "history-table", 1)
    assert column(page, "history-table", 1)[0] == "w1999"
    for _ in range(2):
        sort_by(page, "speeds-table", 4)
    assert column(page, "speeds-table", 1)[:3] == ["w0", "w1", "w2"]
    for text, count in (("nothing", 0), ("W199 relu", 11)):
        page.each("#filter", f"(node.value = '{text}', node.dispatchEvent(new Event('input')))")
        assert len(page.each("#roofline circle")) == len(column(page, "history-table", 2)) == count


def test_files_are_compared_by_workload_and_weighted_by_count(temper, page):
    Path("a").write_text("relu 64 name=x count=3\ngelu 64 name=y\ntanh 64\n")
    Path("b").write_text("gelu 64 name=renamed\nrelu 64 name=x\n")
    medians = []
    for suite, flags in (("a", ()), ("b", ("--peers", "--target", "generic", "--commit", "other"))):
        temper("bench", suite, *QUICK, *flags, "--out", f"{suite}.json", "--store", "/dev/null")
        rows = reversed(json.loads(Path(f"{suite}.json").read_text())["benchmarks"])
        medians.append(
            {row["name"].split("/")[0]: row["real_time"] for row in rows if "_median" in row["name"]}
        )
    temper("report", "a.json", "b.json")
    page.open(PAGE)
    a, b = medians
    expected = geometric_mean([a["x"] / b["x"]] * 3 + [a["y"] / b["renamed"]])
    assert float(page.each("#comparison .tile b")[1].rstrip(TIMES)) == pytest.approx(expected, 0.01, 0.01)
    assert "every file timed: 2 of 3" in page.text("#comparison p")
    assert {"commit", "timing"} <= set(page.each("#conditions-table b"))
    assert not Path("temper.db").exists()


def test_another_programs_files_compare_and_empty_sections_name_their_command(temper, page):
    write_results("old.json", {"BM_a/8": 4, "BM_a/64": 2, "BM_gone": 1}, host_name="one")
    write_results("new.json", {"BM_a/64": 1, "BM_a/8/real_time": 0.5}, host_name="two")
    temper("report", "old.json", "new.json")
    page.open(PAGE)
    assert page.each("#comparison .tile b") == [f"1.00{TIMES}", f"4.00{TIMES}"]
    assert page.text("#conditions-table tbody").split() == ["host", "name", "one", "two"]
    for _ in range(2):
        sort_by(page, "comparison-table", 5)
        assert column(page, "comparison-table", 1)[-1] == "BM_gone"
    assert page.each("section:not(#comparison)", "node.querySelector('code').innerText.split(' ')[1]") == [
        *("bench", "tune", "tune", "tune", "tune", "bench")
    ]


def test_a_table_alone_is_shown_by_machine(temper, page):
    source = ROOT / "results/xeon-skylake/table.json"
    temper("report", "--table", source, "--out", PAGE)
    page.open(PAGE)
    entries = json.loads(source.read_text())["entries"]
    names = page.each(".machine option")
    assert len(names) == len({entry["threads"] for entry in entries}) > 1
    for index, name in enumerate(names):
        page.each(
            ".machine select", f"(node.selectedIndex = {index}, node.dispatchEvent(new Event('change')))"
        )
        own = [entry for entry in entries if f", {entry['threads']} thread" in name]
        expected = geometric_mean(entry["default"]["time_ns"] / entry["time_ns"] for entry in own)
        assert page.text("#summary b") == f"{expected:.2f}{TIMES}"
        assert f"{len(own)} workloads, weighted" in page.text("#summary")


def test_a_users_text_stays_text(temper, page):
    hostile = "</script><img src=x onerror=document.title=1><!--<script>&amp;{data}`\\"
    make_up_store(temper, workloads=1, trials=30, runs=8)
    with closing(sqlite3.connect("temper.db")) as store, store:
        text = {"text": hostile.encode() + b"\xff"}
        for table, columns in (
            ("trials", "impl detail"),
            ("bench_runs", "commit_id"),
            ("bench_results", "label candidate"),
        ):
            for name in columns.split():
                store.execute(f"UPDATE {table} SET {name} = CAST(:text AS TEXT)", text)
        store.execute("UPDATE trials SET knobs = replace(knobs, '\"tile\"', ?)", [json.dumps(hostile)])
    write_results("<b>.json", {hostile: 1}, **{hostile: hostile, "__proto__": "x", "caches": hostile})
    temper("report", "<b>.json")
    page.open(PAGE)
    page.each("circle", "node.dispatchEvent(new PointerEvent('pointerenter'))")
    for place in ("#speeds", "#searches", "#failures", "#history", "#tip"):
        assert hostile + "\ufffd" in page.each(place, "node.textContent")[0], place
    assert column(page, "knobs-table", 1)[0] == column(page, "comparison-table", 1)[0] == hostile
    assert page.text("footer").endswith("<b>.json")
    assert (page.run("document.title"), page.each("img"), len(page.each("script"))) == (
        "temper report",
        [],
        2,
    )

    page.run(
        "document.body.append(Object.assign(document.createElement('script'), {text: 'document.title=1'}))"
    )
    assert page.run("document.title") == "temper report"
    assert "Content Security Policy" in str(page.complaints())
    page.events.clear()


def test_it_reads_in_light_and_dark_and_fits_a_phone(temper, page):
    def luminance(colour):
        channels = [int(value) / 255 for value in re.findall(r"\d+", colour)]
        linear = [((value + 0.055) / 1.055) ** 2.4 for value in channels]
        return 0.05 + 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    make_up_store(temper, workloads=20, trials=30, runs=8)
    temper("report")
    for scheme, width in (("light", 1280), ("dark", 380)):
        page.open(PAGE, width=width, scheme=scheme)
        ground = luminance(page.each(".detail", "getComputedStyle(node).backgroundColor")[0])
        assert (ground < 0.5) == (scheme == "dark")
        for colour in set(
            page.each("h2, p, th, td, small, text, .good, .bad", "getComputedStyle(node).color")
        ):
            assert max(ground / luminance(colour), luminance(colour) / ground) >= 4.5, (scheme, colour)
        assert page.run("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "nothing to report in temper.db or temper-table.json; run tune or bench first"),
        (["--store", "gone.db"], "can't read gone.db"),
        (["--store", "notes"], "notes: the store is damaged"),
        (["--table", "gone.json"], "can't read gone.json"),
        (["notes"], "notes: it is not Google Benchmark's JSON"),
        (["none.json"], "none.json holds no benchmark"),
        (["odd.json"], 'odd.json: temper_workloads: it has no "count"'),
        (["deep.json"], "deep.json: temper_workloads: it is nested more than 16 deep"),
        (["a.json", "--out", "./a.json"], "a.json, which this command also uses"),
        (["a.json", "--out", "temper.db"], "temper.db, which this command also uses"),
        (["a.json", "--out", "no/report.html"], "can't write no/report.html"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(temper, arguments, message):
    Path("notes").write_text("these are my notes, and not a database")
    write_results("a.json", {"a": 1})
    write_results("none.json", {})
    write_results("odd.json", {"a": 1}, temper_workloads=[3])
    write_results("deep.json", {"a": 1}, temper_workloads="[" * 200_000 + "]" * 200_000)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in temper("report", *arguments, status=2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
