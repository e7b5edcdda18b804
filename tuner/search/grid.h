// Draws points from a space of knobs, and finds a point's neighbours, without listing the space, which may be
// huge.
#pragma once

#include <unordered_set>

#include "schedules/dispatch/space.h"

namespace temper::tuner {

struct PlacesHash {
  size_t operator()(const Places& places) const;
};

using PlacesSet = std::unordered_set<Places, PlacesHash>;

class Grid {
 public:
  // The place of a value that the knob doesn't have.
  static constexpr uint32_t nowhere = UINT32_MAX;

  Grid(const Space& space, std::optional<uint64_t> shuffle_seed);

  const Space& space() const { return space_; }
  Places locate(const Knobs& point) const;
  bool worth_trying(const Places& places);

  // The next of the points that are worth trying, each once. Nothing if there is none, or none among that
  // many.
  std::optional<Places> draw(uint64_t most_looks = UINT64_MAX);

  // Points that differ in one knob, valid or not. Of a long list of values, only those 1, 2, 4... places
  // away.
  std::vector<Places> neighbours(const Places& places) const;

 private:
  const Space& space_;
  std::optional<uint64_t> shuffle_seed_;
  uint64_t drawn_ = 0;
  std::optional<double> cost_limit_;  // Worked out on first use.
};

}  // namespace temper::tuner
