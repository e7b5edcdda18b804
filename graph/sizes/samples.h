// Chooses the sizes at which a model is lowered, so that formulas can be fitted to what comes of it.
//
// A model seldom says how its dimensions are related. So each relation that holds at a call's sizes, such as
// total = past + length, is taken to be needed. If it is not, the network only serves fewer sizes than it
// could. Sizes of 0 and 1 stay fixed, since they change what ops do.
#pragma once

#include <set>

#include "schedules/network/sized/formula.h"

namespace temper::graph {

// The first point is a call's own. Then each of `moved` is moved alone, and last they are all moved at once.
struct SamplePoints {
  std::vector<size_t> moved;
  std::vector<Integers> points;
};

class SizeRelations {
 public:
  SizeRelations(Sizes sizes, const std::set<size_t>& fixed);

  // The dimensions that follow from no others, and that may take other sizes.
  const std::vector<size_t>& movable() const { return movable_; }

  // All the sizes, once those dimensions have moved by these steps.
  Integers after(std::span<const size_t> moved, std::span<const int64_t> steps) const;

  // That the relations hold, and that only these dimensions have other sizes.
  std::vector<SizeGuard> guards(std::span<const size_t> moved) const;

 private:
  Integers sizes_;
  std::vector<SizeSum> sums_;  // Of each dimension. One that follows from no others is its own only term.
  std::vector<size_t> movable_;
};

}  // namespace temper::graph
