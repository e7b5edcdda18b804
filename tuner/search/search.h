#pragma once

#include <memory>

#include "schedules/dispatch/space.h"

namespace temper {

// Chooses which points of one space to try.
class Search {
 public:
  virtual ~Search() = default;

  // A point that is worth trying, and has been neither proposed nor observed. Nothing once there is none.
  virtual std::optional<Knobs> propose() = 0;

  // The time of a point, or nothing if it failed. Points that this search never proposed are told too:
  // the defaults, and the trials of earlier runs.
  virtual void observe(const Knobs& point, std::optional<double> seconds) = 0;
};

// The default is first.
Names search_names();

// The space must outlive the search.
std::unique_ptr<Search> make_search(std::string_view name, const Space& space, uint64_t seed);

}  // namespace temper
