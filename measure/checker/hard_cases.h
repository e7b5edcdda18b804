// Hard inputs: the edge cases on which everyday bugs show, and random numbers would not.
//
// A maximum that drops its tail is right on nearly all random rows, and a tanh that overflows is right on
// small ones. Each schema says what is hard for its op (`HardInputs`), and this turns that into cases.
#pragma once

#include "measure/checker/test_inputs.h"

namespace temper::measure {

// Rounding errors don't cancel where terms are equal, or are added to a far larger one. With this much slack,
// one f32 accumulator passes up to about 50,000 equal terms.
constexpr double one_sided_slack = 16;

struct HardCase {
  std::string name;  // It follows "on".
  Patterns patterns;
  double slack = 1;  // Multiplies the tolerance.
  // It differs from the case before in one element, so only a comparison of the whole output is sure to show
  // a kernel that kept its result. That is too slow to spend on temper's own kernels.
  bool seeks_cache = false;
};

// The most telling come first. There is one of every kind that applies, and then as many more positions of
// the deciding element as can be had by making and comparing about `effort` elements.
std::vector<HardCase> hard_cases(const Workload& workload, uint64_t seed, double effort);

// What one case takes, in the units of `effort`.
double case_effort(const Workload& workload);

// That many places in a line, or all of them. Those where a kernel's loops begin and end come first.
std::vector<int64_t> telling_positions(int64_t length, int64_t count, uint64_t seed);

}  // namespace temper::measure
