"""What each folder and each library depends on, and what the libraries export."""

import re

import pytest
from conftest import BUILD, ROOT, run

# As docs/architecture.md lists them.
FOLDERS = [
    "include",
    "core",
    "device",
    "kernels",
    "schedules",
    "graph",
    "import",
    "measure",
    "tuner",
    "bench",
    "api",
    "cli",
]
RUNTIME, GRAPH = (BUILD / f"lib/libtemper-{name}.so" for name in ("runtime", "graph"))


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_includes_only_from_those_before_it(folder):
    """CMake sees to that only while no target links a later folder's, and no path leads out by `..`."""
    forbidden = {*FOLDERS[FOLDERS.index(folder) + 1 :], "tests", "examples"}
    included = [
        (file, path)
        for file in (ROOT / folder).rglob("*")
        if file.suffix in (".h", ".cpp", ".cuh")
        for path in re.findall(r'^# *include "(.+)"', file.read_text(), re.MULTILINE)
    ]
    assert included
    assert [(file, path) for file, path in included if path.split("/")[0] in forbidden or ".." in path] == []


@pytest.mark.parametrize("library", [RUNTIME, GRAPH], ids=["runtime", "graph"])
def test_the_libraries_link_no_tuner_database_or_vendor_library(library):
    needed = set(re.findall(r"\(NEEDED\).*\[(?:lib)?(.+?)\.so", run("readelf", "--dynamic", library)))
    assert "c" in needed
    system = {"c", "m", "dl", "pthread", "gcc_s", "stdc++", *(n for n in needed if n.startswith("ld"))}
    assert needed - system <= {"fmt", "tbb", "temper-runtime"}

    linked = set(run("nm", "--just-symbols", library).split())
    for folder in ["import", "measure", "tuner", "bench", "cli", *(["graph"] if library == RUNTIME else [])]:
        own = set(re.findall(r" T (\w+)", run("nm", BUILD / folder / f"libtemper_{folder}.a")))
        assert own
        assert not own & linked


def test_the_libraries_export_the_c_abi_and_the_rest_only_to_each_other():
    private = "TEMPER_PRIVATE_" + run(BUILD / "bin/temper", "--version").split()[-1]

    def public(library):
        exports = re.findall(
            r" (\S+)@@(\S+)", run("nm", "--dynamic", "--defined-only", "--extern-only", library)
        )
        return {(name, version) for name, version in exports if version != private}

    declared = set(re.findall(r"\b(temper_\w+)\(", (ROOT / "include/temper/c_api.h").read_text()))
    assert public(GRAPH) == {("temper_model_load", "TEMPER_1")}
    assert public(RUNTIME) == {(name, "TEMPER_1") for name in declared - {"temper_model_load"}}
