import csv
import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from kernel_files import kernel_file, vector

HEADER = "tile,layout,ratio,time_ms"
POINTS = [p for p in itertools.product(range(1, 21), "abc", (0.5, 1, 1.5, 2)) if p[0] * p[2] < 35]


def time_of(tile, layout, ratio):
    return "" if tile < 4 else 1 + abs(tile - 13) / 4 + "abc".index(layout) / 3 + abs(ratio - 1.5)


def write(name, times):
    rows = [",".join(map(str, (*point, time))) for point, time in zip(POINTS, times, strict=True)]
    Path(name).write_text("\n".join([HEADER, *rows]) + "\n")
    return name


TIMES = [time_of(*point) for point in POINTS]


def test_it_beats_random_and_its_score_is_that_of_its_rows(temper):
    command = ("replay", write("s.csv", TIMES), "--trials", "25", "--repeats", "5")
    result = temper.json(*command)
    assert [len(set(run)) for run in result["runs"]] == [25] * 5
    assert len({tuple(run) for run in result["runs"]}) == 5
    found = [min(TIMES[row] or 99 for row in run) for run in result["runs"]]
    assert result["score"] == pytest.approx(sum(1 / time for time in found) / 5)
    assert result["score"] > 0.95 > result["random_score"]
    assert f"{result['score']:.3f}   {result['random_score']:.3f}" in temper(*command).stdout


def test_a_time_is_revealed_only_when_its_row_is_tried(temper):
    options = ("--trials", "30", "--repeats", "1", "--seed", "7")
    [run] = temper.json("replay", write("s.csv", TIMES), *options)["runs"]
    others = [time if row in run else ("", 0.001)[row % 2] for row, time in enumerate(TIMES)]
    assert temper.json("replay", write("t.csv", others), *options)["runs"] == [run]


def test_more_trials_than_rows_try_each_once_and_a_prior_comes_first(temper):
    [run] = temper.json(
        "replay", write("s.csv", TIMES), "--trials", "9999", "--repeats", "1", "--prior", "s.csv"
    )["runs"]
    assert sorted(run) == list(range(len(POINTS)))
    assert POINTS[run[0]] == (13, "a", 1.5)


def test_rows_that_are_rare_among_the_combinations_are_found(temper):
    rows = [",".join(str(row * (k + 3) % 101) for k in range(30)) + f",{1 + row}" for row in range(60)]
    Path("s.csv").write_text("\n".join([",".join(f"k{k}" for k in range(30)) + ",time_ms", *rows]))
    assert temper.json("replay", "s.csv", "--trials", "60", "--repeats", "1")["score"] == 1


def test_a_spreadsheets_file_reads_the_same(temper):
    options = ("--trials", "10", "--repeats", "2")
    text = Path(write("s.csv", TIMES)).read_text()
    saved = text.replace(",", ";").replace(".", ",").replace(";a;", '; "a" ;').replace("\n", "\r\n")
    Path("t.csv").write_text("\ufeff" + saved + ";;;\r\n\r\n", newline="")
    assert temper.json("replay", "t.csv", *options) == temper.json("replay", "s.csv", *options)


def test_numpys_files_read_the_same(temper):
    options = ("--trials", "3", "--repeats", "4")
    Path("s.csv").write_text("tile,time_ms\n1,0.5\n2,\n4,0.25\n8,\n16,1\n")
    expected = temper.json("replay", "s.csv", *options)
    rows = [[1, 0.5], [2, np.nan], [4, 0.25], [8, np.inf], [16, 1]]
    for separator in ", \t":
        np.savetxt(
            "t.csv", rows, delimiter=separator, header=f"one run\ntile{separator}time_ms", footer="end"
        )
        assert temper.json("replay", "t.csv", *options) == expected
    Path("t.csv").write_text(
        '# a 5" disk\ntile,time_ms\n1,0.5\n2,NaN\n # large\n4,0.25 # the best, "so far\n#6,0.1\n8,NA\n16,1\n'
    )
    assert temper.json("replay", "t.csv", *options) == expected


def test_no_recorded_word_is_a_formula(temper):
    words = ["=1+1", "+a", "-b", "@c", "plain"]
    parameters = {"TAG": ("string", words), "SHIFT": [-1]}
    kernel_file(
        "void kernel(float* y) { for (int i = 0; i < 64; ++i) y[i] = i; }",
        parameters,
        [vector("y", "WriteOnly")],
    )
    temper("tune", "k.json", "--record", "r.csv", "--search", "exhaustive")
    with Path("r.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert sorted(row["TAG"] for row in rows) == ["'+a", "'-b", "'=1+1", "'@c", "plain"]
    assert {row["SHIFT"] for row in rows} == {"-1"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no row with a time"),
        ("a,time_ms\n1,\n", "no row with a time"),
        ("a,b\n1,2\n", "s.csv:1: the header has no column time_ms"),
        ("a,a,time_ms\n1,2,3\n", "has 'a' twice"),
        ("a,time_ms\n1,2\n2\n", "s.csv:3: it has 1 cell, but the header has 2"),
        ("a,time_ms\n1,fast\n", "s.csv:2: time_ms is 'fast'"),
        ('a,time_ms\n1,"1,234"\n', "time_ms is '1,234'"),
        ('a,time_ms\n1,2\n"2,3\n', 's.csv:3: a " is never closed'),
        ('a,time_ms\n5",1\n5",2\n', """'a=5"' has two rows"""),
        ("a,time_ms\n1,2\n1,3\n", "'a=1' has two rows"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(temper, text, message):
    Path("s.csv").write_text(text)
    assert message in temper("replay", "s.csv", status=2).stderr


def test_an_exhaustive_tune_writes_a_space(temper):
    command = ("tune", "relu 100", "--threads", "1", "--search", "exhaustive", "--record", "s.csv")
    trials = temper.json(*command)["trials"]
    with Path("s.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == trials
    assert "generic" in {row["impl"] for row in rows} or "impl" not in rows[0]
    assert temper.json("replay", "s.csv", "--trials", str(trials), "--repeats", "1")["score"] == 1
    assert "one workload" in temper(*command, "relu 5", status=2).stderr


def test_the_public_spaces_score_far_above_random(temper):
    spaces = Path(os.environ.get("TEMPER_TEST_DATA", "missing")) / "spaces"
    if not spaces.is_dir():
        pytest.skip("needs TEMPER_TEST_DATA")
    command = [
        sys.executable,
        ROOT / "scripts/replay_scores.py",
        spaces,
        "--repeats=2",
        "--temper",
        temper.binary,
    ]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    random, model, primed = ([float(cell) for cell in line.split("|")[2:-1]] for line in lines[2:])
    assert model[2] > random[2] + 0.08
    assert primed[0] > model[0] + 0.08
