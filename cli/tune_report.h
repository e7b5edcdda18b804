// What `tune` prints at the end.
#pragma once

#include <deque>

#include "cli/selection_flags.h"
#include "schedules/dispatch/table/ranking_json.h"
#include "schedules/ops/suite.h"
#include "tuner/tuner.h"

namespace temper::cli {

// The workloads of a run that share a thread count and a cache mode.
struct TunePart {
  Scope scope;
  Suite suite;
  std::vector<tuner::Task> tasks;
  tuner::TuneResult result;
  Suite unreached;  // Not in `suite`, since the budget is far too short to get to them.

  std::string conditions_text() const;
};

struct TuneReport {
  const std::deque<TunePart>& parts;
  Names written;  // The table, or a kernel file's outputs.
  double elapsed_seconds;
  bool interrupted;
  std::string standard;  // What a kernel file's results were checked against. It is empty for workloads.
};

// What --json prints, and in each row what only the text shows. So the reports of shards can be joined.
Json describe_tuning(const TuneReport& report);
void add_tuning(Json& whole, const Json& part);
void order_tuning(Json& document, const Suite& suite);

// The parts give a row of JSON for each unreached workload, of which the document has only the number.
void print_tuning(Json document, bool as_json, const std::deque<TunePart>& parts = {});

}  // namespace temper::cli
