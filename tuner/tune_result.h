// What tune() gives back, and its renderings as text and as JSON.
#pragma once

#include "core/progress.h"
#include "schedules/dispatch/table/table.h"
#include "schedules/ops/suite.h"

namespace temper::tuner {

enum class TuneStatus : uint8_t {
  untuned,   // The budget never reached it.
  failed,    // It could not be set up, or no candidate passed.
  tuned,     // The finals decided.
  unproven,  // They didn't, so the default stands.
  kept,      // They didn't, so the table's entry stands.
};

// One workload or kernel, at one thread count and in one cache mode.
struct ProblemResult {
  std::string name;
  std::string workload;  // Its key in the table and the store.
  int64_t count = 1;     // Calls in one run of the model.
  std::string device;
  bool is_gpu = false;
  int threads = 1;
  std::string cache;
  double flops = 0;  // Of one call.
  double bytes = 0;

  TuneStatus status = TuneStatus::untuned;
  std::optional<Ranking> ranking;  // The winner and the default, with their times.
  int64_t trials = 0;              // With those of earlier runs.
  bool is_finished = false;        // Its search ended before the budget did.
  bool reached_trial_limit = false;
  bool too_slow = false;        // It is untuned because one trial would not fit in the budget.
  bool was_under_load = false;  // Other programs disturbed many of its timings.
  bool keeps_entry = false;     // The table had an entry for it, which has not failed.
  std::string error;            // Why it failed.
  std::string remark;           // A doubt about the winner's time.
  std::string default_impl;     // If what runs with no table failed: which that is, and how.
  std::string default_error;
};

struct TuneTotals {
  int64_t trials = 0;  // Of this run.
  int64_t failed_trials = 0;
  int64_t resumed_trials = 0;   // Taken from the store.
  int64_t races = 0;            // Paired comparisons, such as finals.
  double thinking_seconds = 0;  // Spent in choosing candidates.
  int64_t unreached = 0;        // Workloads for which the budget was far too short.

  TuneTotals& operator+=(const TuneTotals& more);
};

struct UnreachedWorkloads {
  Conditions conditions;
  Suite suite;
};

struct TuneResult {
  Ending ending = Ending::fine;
  bool is_cut_short = false;  // It was interrupted, or a shard did not finish.
  double seconds = 0;
  TuneTotals totals;
  std::vector<ProblemResult> problems;
  std::vector<UnreachedWorkloads> unreached;  // Not in `problems`. Shards give only their number.

  std::string table;  // Where workloads' winners are. Empty for other kinds of problem, which have these:
  Names written;      // Files.
  std::string checked_against;  // What was taken for the right answer, in words.
};

std::string report_text(const TuneResult& result);
std::string report_json(const TuneResult& result);

// "2 threads, warm cache"
std::string conditions_text(bool is_gpu, int threads, const std::string& cache);

}  // namespace temper::tuner
