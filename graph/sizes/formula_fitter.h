// Finds the formula for a number from its values at the sample points.
#pragma once

#include <optional>

#include "graph/sizes/samples.h"

namespace temper::graph {

// A bit for each of the dimensions that the samples move.
using Moves = uint64_t;

// No formulas hold while those dimensions move.
struct Unfit {
  Moves moves;
  bool at_any_size = false;  // Otherwise it may be only near these sizes.
};

class FormulaFitter {
 public:
  explicit FormulaFitter(SamplePoints samples, std::vector<SizeSum> known_sums = {});

  const SamplePoints& samples() const { return samples_; }
  const std::vector<SizeSum>& known_sums() const { return sums_; }

  // A sum of the dimensions that move, or a product of that and of sums that it has met before.
  std::optional<SizeFormula> fit(std::span<const int64_t> values);
  SizeFormula fit_or_throw(std::span<const int64_t> values);  // Throws Unfit.

  Moves moves_in(std::span<const int64_t> values) const;
  Moves moves_in(const SizeFormula& formula) const;
  Moves all_moves() const { return ~Moves{0}; }

  // That the two stay in the order in which all the samples have them. Nothing if those disagree.
  std::optional<SizeGuard> order_of(const SizeFormula& left, const SizeFormula& right) const;

 private:
  std::optional<SizeFormula> fit_sum(std::span<const int64_t> values) const;
  std::optional<SizeFormula> fit_product(std::span<const int64_t> values, int factors) const;

  SamplePoints samples_;
  std::vector<SizeSum> sums_;
};

}  // namespace temper::graph
