// Numbers that follow the sizes of a call, and conditions on them.
#pragma once

#include <compare>
#include <span>

#include "core/value.h"

namespace temper::inline schedules {

// The value of each open dimension of a model, by its number.
using Sizes = std::span<const int64_t>;

// Such as past + length + 1.
struct SizeSum {
  struct Term {
    size_t dimension;
    int64_t multiple;
    auto operator<=>(const Term&) const = default;
  };

  int64_t constant = 0;
  std::vector<Term> terms;

  int64_t at(Sizes sizes) const;
  auto operator<=>(const SizeSum&) const = default;
};

// A product of sums, such as 12 * batch * (past + length).
struct SizeFormula {
  int64_t coefficient = 0;
  std::vector<SizeSum> factors;

  int64_t at(Sizes sizes) const;  // Rejects an overflow.
  bool varies() const { return !factors.empty(); }
  auto operator<=>(const SizeFormula&) const = default;
};

// What sizes must satisfy for a set of formulas to hold.
struct SizeGuard {
  SizeFormula left;
  SizeFormula right;
  bool is_equality = false;  // Otherwise the left is less.

  bool holds(Sizes sizes) const {
    return is_equality ? left.at(sizes) == right.at(sizes) : left.at(sizes) < right.at(sizes);
  }
  auto operator<=>(const SizeGuard&) const = default;
};

}  // namespace temper::inline schedules
