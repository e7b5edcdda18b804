#pragma once

#include "schedules/dispatch/ranking.h"

namespace temper {

// A pruned candidate was compiled, and was not worth running.
enum class Status : uint8_t { ok, rejected, wrong, crashed, timed_out, pruned };

std::string_view name_of(Status status);
Status parse_status(std::string_view name);

// The detail of a crash that may have nothing to do with what was asked.
constexpr std::string_view killed_from_outside = "the worker was killed, perhaps for lack of memory";

struct Outcome {
  Status status = Status::ok;
  double seconds = 0;  // Of one call, if it is ok.
  std::string detail;  // What happened, if it isn't.

  bool ok() const { return status == Status::ok; }
  std::optional<double> time() const { return ok() ? std::optional(seconds) : std::nullopt; }

  // "crashed: Segmentation fault"
  std::string text() const;
};

struct Trial {
  Candidate candidate;
  int version = 1;
  Outcome outcome;
  double elapsed_seconds = 0;  // What it took from the budget.
};

}  // namespace temper
