// Reads Google Benchmark's JSON, whether temper wrote it or any other program.
#pragma once

#include <map>
#include <vector>

#include "core/system/file.h"

namespace temper::bench {

constexpr int64_t max_result_file_bytes = int64_t{256} << 20;

struct ResultRow {
  std::string name;  // Its `run_name`.
  std::string label;
  std::string failure;

  // The wall time of one call, for each repetition. A file with only aggregates gives their median alone.
  std::vector<double> seconds;
  std::map<std::string, double> counters;  // The median over the repetitions.
};

struct ResultFile {
  std::map<std::string, std::string> context;  // A value that is not text is in JSON.
  std::vector<ResultRow> rows;                 // Each has a time or a failure.
};

// Google Benchmark lets several have one name. The second is called "NAME #2".
std::string numbered_name(const std::string& name, int occurrence);

ResultFile read_result_file(const Path& path);

}  // namespace temper::bench
