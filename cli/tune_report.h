// What `tune` prints at the end.
#pragma once

#include <deque>

#include "cli/selection_flags.h"
#include "schedules/ops/suite.h"
#include "tuner/tuner.h"

namespace temper::cli {

// The workloads of a run that share a thread count and a cache mode.
struct TunePart {
  Scope scope;
  Suite suite;
  std::vector<Task> tasks;
  TuneResult result;

  std::string conditions_text() const;
};

struct TuneReport {
  const std::deque<TunePart>& parts;
  Names written;  // The table, or a kernel file's outputs.
  double elapsed_seconds;
  bool interrupted;
  std::string standard;  // What a kernel file's results were checked against. It is empty for workloads.
};

void print_tune_text(const TuneReport& report);
void print_tune_json(const TuneReport& report);

}  // namespace temper::cli
