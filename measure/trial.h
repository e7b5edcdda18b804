// The result of trying one candidate: its time, or how it failed. A failure is data, and not an exception.
#pragma once

#include "schedules/dispatch/table/ranking.h"

namespace temper::measure {

// A pruned candidate was compiled, and was not worth running.
enum class Status : uint8_t { ok, rejected, wrong, crashed, timed_out, pruned };

std::string_view name_of(Status status);
Status parse_status(std::string_view name);

// The detail of a crash that may have nothing to do with what was asked.
constexpr std::string_view killed_from_outside = "the worker was killed, perhaps for lack of memory";

struct Outcome {
  Status status = Status::ok;
  double seconds = 0;  // Of one call, as it was measured, if it is ok.
  std::string detail;  // What happened if it isn't ok, and otherwise any remark on its time.
  // How fast the machine was then, over how fast it was for the workload's baseline.
  double drift = 1;
  bool was_under_load = false;  // Other programs kept it waiting for a CPU.

  bool ok() const { return status == Status::ok; }
  std::optional<double> time() const { return ok() ? std::optional(seconds) : std::nullopt; }

  // What trials are ranked by, since the machine's speed drifts between them. It is never shown as a time.
  double score() const { return seconds * drift; }
  std::optional<double> score_if_ok() const { return ok() ? std::optional(score()) : std::nullopt; }

  // "crashed: Segmentation fault"
  std::string text() const;
};

// Even an idle machine disturbs a timing now and then.
inline bool is_much_load(int64_t disturbed, int64_t timings) { return 4 * disturbed > timings; }

struct Trial {
  Candidate candidate;
  int version = 1;
  Outcome outcome;
  double elapsed_seconds = 0;  // What it took from the budget.
};

}  // namespace temper::measure
