// Turns a point into the numbers that the surrogate model learns from. It goes by the knobs' values, never
// their names, so it works for any space.
//
// A knob of numbers gives its position, whether it is a power of two, and its bare identity, since
// neighbouring sizes can behave quite differently. Two sizes give their product too: threads in a block and
// elements in a tile are such.
#pragma once

#include "schedules/dispatch/space.h"

namespace temper::tuner {

class Features {
 public:
  explicit Features(const Space& space);

  std::vector<float> of(const Places& places) const;

  // How much each feature is taken to matter before any trial.
  const std::vector<double>& weights() const { return weights_; }

  // How many of its sizes are not powers of two.
  float odd_sizes(const Places& places) const;

 private:
  // A feature is the sum of its terms, each of which has a number for every value of one knob.
  struct Term {
    size_t knob;
    std::vector<float> by_place;
  };

  void add(double weight, std::vector<Term> terms);
  void add_products(const std::vector<Term>& logarithms);

  std::vector<std::vector<Term>> features_;
  std::vector<double> weights_;
  std::vector<Term> odd_;
};

}  // namespace temper::tuner
