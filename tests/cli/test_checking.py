"""Users' kernels that cheat, or are wrong only on some inputs, in each command that judges them."""

import json
from pathlib import Path

import pytest
from conftest import BUILD
from kernel_files import kernel_file, vector

SUBTLE = ("--plugin", BUILD / "plugins/libsubtle.so", "--threads", "1")


@pytest.mark.parametrize(
    ("name", "cause"), [("subtle.capped", "on large inputs"), ("subtle.cached", "inputs had changed")]
)
def test_no_command_accepts_a_wrong_plugin(temper, name, cause):
    only = ("relu 999", *SUBTLE, "--impl", name)
    for command in ("verify", "bench"):
        run = temper(command, *only, status=1)
        assert cause in run.stdout + run.stderr, command
    temper("check", "--base", temper.binary, "--new", temper.binary, *only, status=1)


def test_tune_stores_them_as_wrong(temper):
    temper("tune", "relu 999", *SUBTLE, "--budget", "4s")
    statuses = {impl: status for impl, status in temper.trials("impl, status") if impl.startswith("subtle")}
    assert statuses == {"subtle.right": "ok", "subtle.capped": "wrong", "subtle.cached": "wrong"}


def verdicts(temper, source, count, **x):
    arguments = [vector("y", "WriteOnly"), vector("x", "ReadOnly", FillType="Random", **x)]
    kernel_file("#include <algorithm>\n#include <cmath>\n" + source, {"MODE": f"range({count})"}, arguments)
    temper("tune", "k.json", "--search", "exhaustive", "--threads", "1")
    rows = json.loads(Path("k.results.json").read_text())["results"]
    return {row["configuration"]["MODE"]: row["invalidity"] == "correct" for row in rows}


def test_a_kernel_files_variants_get_hard_inputs(temper):
    source = """void kernel(float* y, const float* x) {
      float most = MODE == 1 ? 0 : x[0];
      for (int i = 0; i < (MODE == 2 ? 63 : 64); ++i) most = std::max(most, x[MODE == 4 ? 63 - i : i]);
      for (int i = 0; i < 64; ++i) y[i] = most + (MODE == 3 ? std::min(x[i], 6.f) : x[i]);
    }"""
    assert verdicts(temper, source, 5) == {0: True, 1: False, 2: False, 3: False, 4: True}


def test_a_maximum_of_many_that_starts_from_zero_is_wrong(temper):
    source = """void kernel(float* y, const float* x) {
      std::fill_n(y, 64, std::max(MODE ? 0 : x[0], *std::max_element(x, x + 5000)));
    }"""
    assert verdicts(temper, source, 2, Size=5000) == {0: True, 1: False}


CACHING = """void kernel(float* y, const float* x) {
  static float kept[64];
  static int calls;
  if (MODE == 0 || ++calls <= 1 + 2 * (MODE - 1)) std::transform(x, x + 64, kept, sinf);
  std::copy(kept, kept + 64, y);
}"""


def test_a_variant_that_keeps_its_result_is_wrong_unless_the_argument_is_fixed(temper):
    assert verdicts(temper, CACHING, 3) == {0: True, 1: False, 2: False}
    assert verdicts(temper, CACHING, 2, Fixed=True) == {0: True, 1: True}
