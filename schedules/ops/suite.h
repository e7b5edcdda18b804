// A suite: lines of workloads with labels, call counts, comments, and sizes that expand.
#pragma once

#include "device/target.h"
#include "schedules/ops/op_table.h"
#include "schedules/ops/workload.h"

namespace temper::inline schedules {

constexpr int64_t max_suite_workloads = 100'000;
constexpr int64_t max_suite_bytes = 64'000'000;
constexpr size_t max_line_bytes = 16'000;
constexpr int64_t max_count = 1'000'000'000'000;  // Keeps sums of counts far from overflow.

struct SuiteItem {
  Workload workload;
  std::string label;  // Unique, and free of `/`.
  int64_t count = 1;  // Calls in one run of the model.
  Cache cache = Cache::warm;
};

using Suite = std::vector<SuiteItem>;

struct SuiteText {
  std::string origin;  // The file that messages name. Empty for a workload on the command line.
  std::string text;
};

// Reads the texts as one suite.
Suite parse_suite(const OpTable& ops, std::span<const SuiteText> texts);

// One item for each look-up key and cache mode, with the first label and the sum of the counts.
Suite merge_duplicates(Suite suite);

// The `name=` that gives a suite's label again, in quotes where it needs them.
std::string label_setting(const std::string& label);

}  // namespace temper::inline schedules
