// Runs a search on a recorded space, with no device and no noise, to score it against random search. This is
// how the search's constants were chosen.
#pragma once

#include <span>

#include "core/progress.h"
#include "tuner/problems/recorded/recorded_space.h"

namespace temper::tuner {

struct ReplayRequest {
  std::string space;  // A CSV file.
  Names priors;       // Likewise.
  int64_t trials = 100;
  int64_t repeats = 20;
  int64_t seed = 0;
  std::string search = SearchOptions().name;
};

struct ReplayResult {
  using Runs = std::vector<std::vector<size_t>>;  // The rows that each repeat tried.

  std::string search;  // In words.
  Record record;
  Runs runs;
  Runs random_runs;
};

ReplayResult replay_space(const ReplayRequest& request, const ProgressCallback& progress = {});

std::string report_text(const ReplayResult& result);
std::string report_json(const ReplayResult& result);

}  // namespace temper::tuner
