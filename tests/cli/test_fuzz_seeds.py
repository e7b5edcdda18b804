"""The fuzz targets and their seeds, without libFuzzer. A seed that is refused takes the fuzzer nowhere."""

import re
import subprocess
import sys

import pytest
from conftest import BUILD, ROOT

sys.path.insert(0, str(ROOT / "tests" / "fuzz"))

import seeds


@pytest.mark.parametrize("parser", seeds.PARSERS)
def test_most_seeds_are_accepted_and_none_is_a_finding(parser, tmp_path):
    paths = seeds.write_seeds(parser, tmp_path)
    result = subprocess.run(
        [BUILD / "bin" / "temper-fuzz-replay", parser, *paths], capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    answers = result.stdout.splitlines()
    assert len(answers) == len(paths)
    assert answers.count("accepted") > len(paths) / 2, result.stdout


def test_the_script_runs_every_parser():
    listed = re.search(r"known=\((.*)\)", (ROOT / "scripts" / "fuzz").read_text())[1]
    assert listed.split() == list(seeds.PARSERS)
