// A prior: a guess at every point's score, made from the trials of another shape, device or build.
#pragma once

#include <unordered_map>

#include "tuner/search/grid.h"
#include "tuner/search/search.h"

namespace temper::tuner {

// What the search maximises: a power of the speed, which is 1 for the best, and near 0 for all that are far
// slower.
constexpr double score_exponent = 0.55;
double score_of(double seconds, double best_seconds);

class Prior {
 public:
  Prior(const Grid& grid, const Record& record);

  // The point's score there. If it wasn't tried there, the sum of what each of its values did.
  float score(const Places& places) const;

  // The best of its points that this space can express, best first.
  const std::vector<Places>& best_points() const { return best_points_; }

 private:
  std::unordered_map<Places, float, PlacesHash> scores_;
  float mean_ = 0;
  std::vector<std::vector<float>> effects_;  // By knob and place.
  std::vector<Places> best_points_;
};

}  // namespace temper::tuner
