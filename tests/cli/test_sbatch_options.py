"""What `--slurm` gives sbatch, and makes of its answer. Stand-ins take Slurm's place, and run nothing."""

import os
from pathlib import Path

import pytest


@pytest.fixture
def sbatch(temper, monkeypatch):
    """Takes what it prints. squeue lists the job once, as if it then died."""
    monkeypatch.setenv("PATH", f"{temper.folder}:{os.environ['PATH']}")

    def install(answer):
        scripts = {
            "sbatch": 'echo "$*" >calls; for last; do :; done; echo "41|1|RUNNING|None|a|$last" >jobs; '
            f'printf "{answer}"',
            "squeue": "touch jobs; cat jobs; : >jobs",
        }
        for name, text in scripts.items():
            Path(name).write_text(f"#!/bin/sh\n{text}\n")
            Path(name).chmod(0o755)

    return install


@pytest.mark.parametrize("answer", ["41\\n", "41;far\\nquota low\\n", "Submitted batch job 41\\n", ""])
def test_a_job_that_was_accepted_is_watched(temper, sbatch, answer):
    sbatch(answer)
    result = temper("tune", "relu 8", "--slurm", "--quiet -HQ --qui --qos=low -Q", status=1)
    assert "submitted as Slurm job 41" in result.stderr
    assert Path("calls").read_text().startswith("--job-name=temper -H --qos=low --parsable ")


def test_an_option_of_tempers_own_is_refused_behind_another(temper, sbatch):
    sbatch("41")
    assert "can't have -W" in temper("tune", "relu 8", "--slurm", "-HW", status=2).stderr
    assert not Path("calls").exists()
