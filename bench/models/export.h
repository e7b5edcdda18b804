// Writes a model or a suite as a CMake project with its kernels fixed: `temper export`. This selects the
// kernels, and graph/executors/aot/ writes the code.
#pragma once

#include "bench/selector.h"

namespace temper::bench {

struct ExportRequest {
  const Registry& registry;
  importer::Sources sources;  // One model, or workloads.
  std::string executor;
  std::string out;   // The folder to write.
  std::string name;  // Of the library. Empty for the first source's.
  tuner::ScopeOptions scope;
  SelectorOptions selector;
};

struct ExportResult {
  std::string name;
  std::string header;  // Its path.
  Names entries;       // The functions that it declares.
  int64_t workspace_bytes = 0;
};

ExportResult export_project(const ExportRequest& request, const ProgressCallback& progress = {});

}  // namespace temper::bench
