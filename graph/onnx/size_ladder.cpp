#include "graph/onnx/size_ladder.h"

#include <algorithm>
#include <bit>
#include <set>

namespace temper::graph {
namespace {

// Of the ranges' sizes. A model has a dozen workloads or more at each, and those need a second or so apiece.
constexpr double most_combinations_taken_whole = 16;
constexpr double most_combinations_of_doublings = 64;

// Both ends, and the powers of two down from the top, `doublings` apart. With two, every size is within a
// factor of 2 of a rung, which is near enough to borrow from along several dimensions at once. 0 is near no
// other size, and at 1 a model may call other ops than at any other, so the ladder starts again above each.
std::set<int64_t> ladder_over(ListedRange range, int doublings) {
  std::set<int64_t> rungs{range.least, range.most};
  if (range.least <= 1 && range.most >= 1) rungs.insert(1);
  for (uint64_t rung = std::bit_ceil(static_cast<uint64_t>(range.most)) >> doublings;
       static_cast<int64_t>(rung) > range.least; rung >>= doublings)
    rungs.insert(static_cast<int64_t>(rung));
  return rungs;
}

// Lists of single sizes don't count, since they are what was asked for.
template <class Count>
double combinations_in_ranges(std::span<const SizeList> lists, const Count& count_of) {
  double combinations = 1;
  for (const SizeList& list : lists) {
    double sizes = 0;
    for (const ListedRange range : list) sizes += range.least < range.most ? count_of(range) : 0;
    combinations *= std::max(sizes, 1.0);
  }
  return combinations;
}

}  // namespace

std::optional<std::vector<Integers>> pick_sizes(std::span<const SizeList> lists) {
  const auto all = [](ListedRange range) { return static_cast<double>(range.most - range.least) + 1; };
  const auto powers = [](ListedRange range) { return static_cast<double>(ladder_over(range, 1).size()); };
  if (combinations_in_ranges(lists, all) <= most_combinations_taken_whole) return std::nullopt;
  const int doublings = combinations_in_ranges(lists, powers) <= most_combinations_of_doublings ? 1 : 2;
  std::vector<Integers> picked(lists.size());
  for (size_t i = 0; i < lists.size(); ++i) {
    for (const ListedRange range : lists[i])
      std::ranges::copy(ladder_over(range, doublings), std::back_inserter(picked[i]));
  }
  return picked;
}

}  // namespace temper::graph
