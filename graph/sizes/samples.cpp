#include "graph/sizes/samples.h"

#include <algorithm>
#include <numeric>
#include <optional>

namespace temper::graph {
namespace {

// Each costs a lowering.
constexpr size_t most_movable = 6;

SizeSum dimension_alone(size_t dimension) { return {0, {{dimension, 1}}}; }

std::optional<SizeSum> sum_that_gives(int64_t size, const std::map<int64_t, SizeSum>& smaller) {
  if (smaller.contains(size)) return smaller.at(size);
  for (auto [part, sum] : smaller) {
    const auto rest = smaller.find(size - part);
    if (rest == smaller.end()) continue;
    sum.constant += rest->second.constant;
    sum.terms.insert(sum.terms.end(), rest->second.terms.begin(), rest->second.terms.end());
    return sum;
  }
  // A model for one token at a time has no dimension for that.
  if (!smaller.contains(size - 1)) return std::nullopt;
  SizeSum next = smaller.at(size - 1);
  ++next.constant;
  return next;
}

}  // namespace

SizeRelations::SizeRelations(Sizes sizes, const std::set<size_t>& fixed)
    : sizes_(sizes.begin(), sizes.end()), sums_(sizes.size()) {
  std::vector<size_t> rising(sizes.size());
  std::iota(rising.begin(), rising.end(), 0);
  std::ranges::stable_sort(rising, {}, [&](size_t dimension) { return sizes[dimension]; });
  std::map<int64_t, SizeSum> known;
  for (const size_t dimension : rising) {
    const int64_t size = sizes[dimension];
    const bool is_fixed = size <= 1 || fixed.contains(dimension);
    const std::optional<SizeSum> sum = is_fixed ? std::nullopt : sum_that_gives(size, known);
    sums_[dimension] = sum.value_or(dimension_alone(dimension));
    if (!is_fixed && !sum && movable_.size() < most_movable) movable_.push_back(dimension);
    if (size > 1) known.try_emplace(size, sums_[dimension]);
  }
}

Integers SizeRelations::after(std::span<const size_t> moved, std::span<const int64_t> steps) const {
  Integers own = sizes_;
  for (size_t i = 0; i < moved.size(); ++i) own[moved[i]] += steps[i];
  Integers all(own.size());
  std::ranges::transform(sums_, all.begin(), [&](const SizeSum& sum) { return sum.at(own); });
  return all;
}

std::vector<SizeGuard> SizeRelations::guards(std::span<const size_t> moved) const {
  std::vector<SizeGuard> guards;
  for (size_t dimension = 0; dimension < sums_.size(); ++dimension) {
    const SizeFormula own{1, {dimension_alone(dimension)}};
    if (std::ranges::count(moved, dimension) != 0) {
      guards.push_back({{1}, own});
    } else if (sums_[dimension] == own.factors.front()) {
      guards.push_back({{sizes_[dimension]}, own, true});
    } else {
      guards.push_back({{1, {sums_[dimension]}}, own, true});
    }
  }
  return guards;
}

}  // namespace temper::graph
