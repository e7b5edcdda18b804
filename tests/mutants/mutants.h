// Plain f32 kernels as a user might write them, each with the everyday bugs that it could have.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "core/tensor/element.h"

namespace temper::testing {

using Numbers = std::vector<double>;

// From the inputs' elements to those of each output in turn, which are then rounded to its dtype.
using PlainKernel = std::function<Numbers(const std::vector<Numbers>& inputs)>;

struct Mutant {
  std::string bug;
  PlainKernel kernel;
};

struct Mutated {
  std::string workload;
  std::vector<PlainKernel> right;
  std::vector<Mutant> mutants;
};

std::vector<Mutated> convolution_mutants();
std::vector<Mutated> attention_mutants();
std::vector<Mutated> elementwise_mutants();
std::vector<Mutated> joining_mutants();
std::vector<Mutated> moving_mutants();
std::vector<Mutated> nbits_mutants();
std::vector<Mutated> product_mutants();
std::vector<Mutated> quantized_mutants();
std::vector<Mutated> several_output_mutants();

inline float half(float x) { return static_cast<float>(round_to(DType::f16, x)); }

// NaN goes through it.
inline float greater_of(float a, float b) { return std::isnan(a) || a > b ? a : b; }

// Gives each of that many outputs from its position.
inline PlainKernel each(int64_t count, std::function<double(const std::vector<Numbers>&, int64_t)> output) {
  return [count, output = std::move(output)](const std::vector<Numbers>& inputs) {
    Numbers y(count);
    for (int64_t i = 0; i < count; ++i) y[i] = output(inputs, i);
    return y;
  };
}

// Tells a kernel that is written with all its bugs which one to have.
struct Flaw {
  std::string chosen;

  bool operator()(std::string_view bug) const { return bug == chosen; }
};

// The kernel with no flaw, and with each of those in the lists.
inline Mutated with_flaws(std::string workload, const std::vector<std::vector<std::string>>& lists,
                          PlainKernel (*kernel)(const Flaw&)) {
  Mutated mutated{std::move(workload), {kernel({})}, {}};
  for (const std::vector<std::string>& bugs : lists) {
    for (const std::string& bug : bugs) mutated.mutants.push_back({bug, kernel({bug})});
  }
  return mutated;
}

}  // namespace temper::testing
