"""Builds a project that `temper export` wrote into a shared library, and calls it."""

import ctypes
import re
import subprocess
from pathlib import Path

import numpy as np

WRAPPER = """cmake_minimum_required(VERSION 3.24)
project(wrapper LANGUAGES C CXX)
add_subdirectory("{folder}" exported)
add_library(wrapper SHARED header.c)
target_compile_options(wrapper PRIVATE -std=c99 -Wall -Wextra -Wpedantic -Werror)
target_link_libraries(wrapper PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,{name}::{name}>)
target_link_options(wrapper PRIVATE -Wl,--no-undefined)
"""


def build(source, *options):
    subprocess.check_call(["cmake", "-S", source, "-B", f"{source}/build", "-GNinja", *options])
    subprocess.check_call(["cmake", "--build", f"{source}/build"])
    return Path(source, "build").absolute()


def aligned(count, alignment, past=0):
    memory = np.full(count + alignment + past, 0xFF, "u1")
    return memory[-memory.ctypes.data % alignment + past :][:count]


def address(array):
    return ctypes.c_void_p(array.ctypes.data)


def struct_of(*arrays):
    return (ctypes.c_void_p * len(arrays))(*map(address, arrays))


class Exported:
    def __init__(self, folder, name):
        self.header = Path(folder, "include", name, f"{name}.h").read_text()
        self.constants = {key: int(value) for key, value in re.findall(r"#define (\w+) (\d+)", self.header)}
        self.workspace_bytes = self.constants[f"{name.upper()}_WORKSPACE_BYTES"]
        self.workspace = aligned(self.workspace_bytes, self.constants[f"{name.upper()}_WORKSPACE_ALIGNMENT"])
        wrapper = Path(f"{name}-wrapper")
        wrapper.mkdir()
        (wrapper / "CMakeLists.txt").write_text(WRAPPER.format(folder=Path(folder).absolute(), name=name))
        (wrapper / "header.c").write_text(f"#include <{name}/{name}.h>\n")
        self.path = build(wrapper) / "libwrapper.so"
        self.library = ctypes.CDLL(str(self.path))
