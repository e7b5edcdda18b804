// The `aot` executor: a CMake project that runs some networks with their kernels and knobs fixed.
//
// It holds the sources of the kernels that it needs, and makes each with the very arguments that its schedule
// would. So it computes the same bits as `graph` does, as fast.
#pragma once

#include "core/system/file.h"
#include "graph/executors/aot/entry.h"

namespace temper::aot {

constexpr size_t max_kernels = 5000;

struct Project {
  std::string name;  // An identifier.
  Values options;    // The executor's.
  std::vector<Entry> entries;

  // In a folder of its own, where it can't hide a system header with that name.
  std::string header_path() const { return fmt::format("include/{0}/{0}.h", name); }
  bool takes_structs() const { return options.word("interface-api") == "c"; }
  int64_t alignment() const { return options.integer("workspace-byte-alignment"); }
  int64_t workspace_bytes() const;
};

// What an entry's executable must be made with.
ExecutableOptions executable_options(const Values& options);

// Rejects a folder that holds anything but an earlier export.
void check_folder(const Path& folder);

// Removes the files of an earlier export that this one lacks.
void write_project(const Project& project, const Path& folder);

}  // namespace temper::aot
