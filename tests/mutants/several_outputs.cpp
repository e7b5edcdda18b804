// Ops with several outputs. Most of these mutants get the first output right, and only a later one wrong.
#include <numeric>
#include <span>

#include "mutants/mutants.h"

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of a std::function in a braced list.
namespace temper::testing {
namespace {

enum class OutputBug : uint8_t {
  none,
  last_of_equals,
  ignores_nan,
  drops_tail,
  wrong_base,
  wrong_order,
  no_epsilon,
  unwritten
};

// Whether `a` is taken before `b`, which lies before it.
bool outranks(double a, double b, OutputBug bug) {
  if (std::isnan(a) || std::isnan(b)) return bug == OutputBug::ignores_nan ? !std::isnan(a) : !std::isnan(b);
  return bug == OutputBug::last_of_equals ? a >= b : a > b;
}

// top_k 3x70 k=4
PlainKernel selecting(OutputBug bug) {
  return [bug](const std::vector<Numbers>& x) {
    Numbers y(24);
    for (int64_t row = 0; row < 3; ++row) {
      const std::span line(&x[0][row * 70], 70);
      std::vector<int64_t> left(bug == OutputBug::drops_tail ? 64 : 70);
      std::iota(left.begin(), left.end(), 0);
      for (int64_t at = row * 4; at < row * 4 + 4; ++at) {
        int64_t best = left.front();
        for (const int64_t i : left) best = outranks(line[i], line[best], bug) ? i : best;
        std::erase(left, best);
        y[at] = line[best];
        y[12 + at] = static_cast<double>(bug == OutputBug::wrong_base ? row * 70 + best : best);
      }
    }
    if (bug == OutputBug::unwritten) y.resize(12);
    return y;
  };
}

// split 5x12 axis=1 split=3,7,2
PlainKernel splitting(OutputBug bug) {
  return [bug](const std::vector<Numbers>& x) {
    Numbers y;
    const int64_t last = bug == OutputBug::wrong_base ? 7 : 10;
    for (const auto& [start, width] : {std::pair<int64_t, int64_t>{0, 3}, {3, 7}, {last, 2}}) {
      for (int64_t i = 0; i < 5 * width; ++i) y.push_back(x[0][i / width * 12 + start + i % width]);
    }
    if (bug == OutputBug::unwritten) y.pop_back();
    return y;
  };
}

// max_pool 1x2x4x6 kernel_shape=2,2 strides=2,2 outputs=2
PlainKernel locating(OutputBug bug) {
  return [bug](const std::vector<Numbers>& x) {
    Numbers y(24);
    for (int64_t at = 0; at < 12; ++at) {
      const int64_t corner = at / 3 * 12 + at % 3 * 2;
      int64_t best = corner;
      for (const int64_t tap : {corner + 1, corner + 6, corner + 7})
        best = outranks(x[0][tap], x[0][best], bug) ? tap : best;
      y[at] = x[0][best];
      if (bug == OutputBug::wrong_base) best %= 24;
      if (bug == OutputBug::wrong_order) best = best / 24 * 24 + best % 6 * 4 + best % 24 / 6;
      y[12 + at] = static_cast<double>(best);
    }
    return y;
  };
}

// layer_normalization 3x50 outputs=3
PlainKernel giving_statistics(OutputBug bug) {
  return [bug](const std::vector<Numbers>& x) {
    Numbers y(156);
    for (int64_t row = 0; row < 3; ++row) {
      const std::span line(&x[0][row * 50], 50);
      const double mean = std::accumulate(line.begin(), line.end(), 0.0) / 50;
      double variance = 0;
      for (const double value : line) variance += (value - mean) * (value - mean) / 50;
      for (int64_t i = 0; i < 50; ++i) y[row * 50 + i] = (line[i] - mean) / std::sqrt(variance + 1e-5);
      y[150 + row] =
          bug == OutputBug::drops_tail ? std::accumulate(line.begin(), line.end() - 2, 0.0) / 48 : mean;
      y[153 + row] = 1 / std::sqrt(bug == OutputBug::no_epsilon ? variance : variance + 1e-5);
    }
    if (bug == OutputBug::unwritten) y.resize(153);
    return y;
  };
}

}  // namespace

std::vector<Mutated> several_output_mutants() {
  return {{"top_k 3x70 k=4",
           {selecting(OutputBug::none)},
           {{"gives the last index of equal elements", selecting(OutputBug::last_of_equals)},
            {"counts its indices from the start of the tensor", selecting(OutputBug::wrong_base)},
            {"writes no indices", selecting(OutputBug::unwritten)},
            {"takes a NaN for the smallest", selecting(OutputBug::ignores_nan)},
            {"drops its tail", selecting(OutputBug::drops_tail)}}},
          {"split 5x12 axis=1 split=3,7,2",
           {splitting(OutputBug::none)},
           {{"starts a part at the length of the one before", splitting(OutputBug::wrong_base)},
            {"misses the last element of the last part", splitting(OutputBug::unwritten)}}},
          {"max_pool 1x2x4x6 kernel_shape=2,2 strides=2,2 outputs=2",
           {locating(OutputBug::none)},
           {{"gives the last index of equal elements", locating(OutputBug::last_of_equals)},
            {"counts its indices from the start of each plane", locating(OutputBug::wrong_base)},
            {"counts its indices by columns", locating(OutputBug::wrong_order)}}},
          {"layer_normalization 3x50 outputs=3",
           {giving_statistics(OutputBug::none)},
           {{"leaves the tail out of the mean that it reports", giving_statistics(OutputBug::drops_tail)},
            {"leaves epsilon out of the deviation that it reports", giving_statistics(OutputBug::no_epsilon)},
            {"writes no deviation", giving_statistics(OutputBug::unwritten)}}}};
}

}  // namespace temper::testing
// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
