"""Writes k.json and its source."""

import json
import subprocess
from pathlib import Path

from conftest import require


def require_compiler(temper, target):
    command = [temper.binary, "verify", "relu 1", "--target", target, "--compile-only", "--samples", "0"]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    require("not installed" not in run.stderr, f"the compiler for {target}")


def vector(name, access, **more):
    return {"Name": name, "Type": "float", "MemoryType": "Vector", "AccessType": access, "Size": 64} | more


def scalar(kind, value):
    return {"Type": kind, "MemoryType": "Scalar", "FillValue": value}


def kernel_file(source, parameters, arguments, conditions=(), top=None, **kernel):
    typed = {
        name: given if isinstance(given, tuple) else ("int", given) for name, given in parameters.items()
    }
    space = {
        "TuningParameters": [
            {"Name": name, "Type": kind, "Values": values} for name, (kind, values) in typed.items()
        ],
        "Conditions": [{"Expression": condition} for condition in conditions],
    }
    kernel = {
        "Language": "C++",
        "KernelName": "kernel",
        "KernelFile": "k.cpp",
        **kernel,
        "Arguments": arguments,
    }
    Path("k.cpp").write_text(source)
    Path("k.json").write_text(
        json.dumps({**(top or {}), "ConfigurationSpace": space, "KernelSpecification": kernel})
    )
