// The parts of an exported project: its C header, its C++ with the weights, and the sources and CMake that
// build it. Each has its own writer.
#pragma once

#include "graph/executors/aot/project.h"

namespace temper::aot {

constexpr std::string_view first_line =
    "# Written by `temper export`, which replaces these files when it runs again.\n";
constexpr std::string_view header_first_line = "// Written by `temper export`.\n";

// What the generated code needs of temper's sources.
struct Needs {
  std::set<std::string> headers;
  std::map<std::string, std::set<std::string>> kernel_types;  // By the instruction set of their microkernels.
  bool threads = false;
};

struct Body {
  std::string text;
  std::string weights;
  Needs needs;
};

using Files = std::map<std::string, std::string>;

std::string header_text(const Project& project);
Body body_of(const Project& project);

// The header that declares a kernel's class.
std::string header_of(const std::string& kernel_type);

// Of every file of temper's that a project may hold.
Names copied_paths();

// CMakeLists.txt, and under temper/ the sources that it names.
Files build_files(const Project& project, const Needs& needs);

}  // namespace temper::aot
