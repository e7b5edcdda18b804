// What tuning concluded about one workload: the fastest candidate and the default that it was compared with,
// each with its time. The store and the table both keep it in this form.
#pragma once

#include "schedules/dispatch/space.h"

namespace temper::inline schedules {

struct Candidate {
  std::string impl;
  Knobs knobs;

  std::string text() const { return knobs.empty() ? impl : impl + " " + knobs.text(); }
  bool operator==(const Candidate&) const = default;
};

struct Interval {
  double estimate = 0;
  double low = 0;
  double high = 0;
};

struct Timed {
  Candidate candidate;
  int version = 1;  // The implementation's.
  Interval seconds;
};

struct Ranking {
  Timed winner;
  Timed baseline;            // What runs with no table. It is the winner too, unless it was beaten.
  std::optional<Timed> own;  // Where an extern won, the best of temper's own.
};

}  // namespace temper::inline schedules
