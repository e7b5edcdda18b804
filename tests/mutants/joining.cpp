// Ops that join the elements of a line or a window.
#include <numeric>
#include <optional>

#include "mutants/mutants.h"

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of a std::function in a braced list.
namespace temper::testing {
namespace {

using Line = std::vector<float>;
using OfLine = std::function<Numbers(const Line&)>;
using Skips = bool (*)(int64_t position, int64_t length);

bool skips_none(int64_t /*position*/, int64_t /*length*/) { return false; }

// Ways for a loop to miss elements.
const std::vector<std::pair<std::string, Skips>>& omissions() {
  static const std::vector<std::pair<std::string, Skips>> all{
      {"drops its tail", [](int64_t i, int64_t n) { return i >= n - n % 16; }},
      {"drops its first element", [](int64_t i, int64_t) { return i == 0; }},
      {"drops the first of its tail", [](int64_t i, int64_t n) { return i == n - n % 16; }},
      {"drops one lane of 64", [](int64_t i, int64_t) { return i % 64 == 37; }},
      {"drops an element between two threads", [](int64_t i, int64_t n) { return i == n / 2; }}};
  return all;
}

PlainKernel by_lines(int64_t length, OfLine of_line) {
  return [length, of_line = std::move(of_line)](const std::vector<Numbers>& x) {
    Numbers y;
    for (auto start = x[0].begin(); start != x[0].end(); start += length)
      std::ranges::copy(of_line({start, start + length}), std::back_inserter(y));
    return y;
  };
}

// `make` gives the kernel that misses those elements.
Mutated lines(const std::string& workload, int64_t length, const std::function<OfLine(Skips)>& make,
              const std::vector<std::pair<std::string, OfLine>>& bugs) {
  Mutated made{workload, {by_lines(length, make(skips_none))}};
  for (const auto& [bug, skips] : omissions()) made.mutants.push_back({bug, by_lines(length, make(skips))});
  for (const auto& [bug, of_line] : bugs) made.mutants.push_back({bug, by_lines(length, of_line)});
  return made;
}

template <class Join>
float folded(const Line& x, Skips skips, float total, Join join) {
  for (int64_t i = 0; i < std::ssize(x); ++i) total = skips(i, std::ssize(x)) ? total : join(total, x[i]);
  return total;
}

OfLine folding(Skips skips, float start, float (*join)(float, float), float divisor = 1) {
  return [=](const Line& x) { return Numbers{folded(x, skips, start, join) / divisor}; };
}

float plus(float a, float b) { return a + b; }
float lesser_of(float a, float b) { return -greater_of(-a, -b); }
float ignoring_nan(float a, float b) { return std::fmax(a, b); }

Mutated maximum(const std::string& workload, int64_t length) {
  return lines(
      workload, length, [](Skips skips) { return folding(skips, -INFINITY, greater_of); },
      {{"starts from 0", folding(skips_none, 0, greater_of)},
       {"starts from -1e9", folding(skips_none, -1e9, greater_of)},
       {"ignores NaN", folding(skips_none, -INFINITY, ignoring_nan)},
       {"forgets a NaN", folding(skips_none, -INFINITY, [](float a, float b) { return a > b ? a : b; })}});
}

OfLine arg_max(Skips skips, float start = -INFINITY, bool (*wins)(float, int64_t, float, int64_t) = nullptr) {
  return [=](const Line& x) {
    float best = start;
    int64_t at = 0;
    for (int64_t i = 0; i < std::ssize(x) && !std::isnan(best); ++i) {
      const bool is_better = wins != nullptr ? wins(x[i], i, best, at) : !(x[i] <= best);
      if (is_better && !skips(i, std::ssize(x))) best = x[at = i];
    }
    return Numbers{static_cast<double>(at)};
  };
}

// Only the pass for the maximum misses anything.
OfLine softmax(Skips skips, float start = -INFINITY, bool takes_log = false, float floor = -INFINITY) {
  return [=](const Line& x) {
    const float high = std::isnan(start) ? 0 : folded(x, skips, start, greater_of);
    const float sum =
        folded(x, skips_none, 0, [&](float total, float value) { return total + std::exp(value - high); });
    Numbers y;
    for (const float value : x)
      y.push_back(takes_log ? value - high - std::log(sum) : std::exp(std::max(value - high, floor)) / sum);
    return y;
  };
}

Numbers online_softmax_of_masks(const Line& x) {
  return std::isinf(x.front()) ? Numbers(x.size(), NAN) : softmax(skips_none)(x);
}

Numbers log_of_softmax(const Line& x) {
  Numbers y = softmax(skips_none)(x);
  for (double& value : y) value = std::log(value);
  return y;
}

enum class Norm : uint8_t { right, one_pass, no_epsilon, epsilon_outside, half_squares };

OfLine normalising(Skips skips, bool centres, Norm kind = Norm::right) {
  return [=](const Line& x) {
    const auto count = static_cast<float>(x.size());
    const float mean = centres ? folded(x, skips_none, 0, plus) / count : 0;
    const float centre = kind == Norm::one_pass ? 0 : mean;
    float variance =
        folded(x, skips, 0,
               [&](float total, float value) {
                 const float square = (value - centre) * (value - centre);
                 return total + (kind == Norm::half_squares && square > 65504 ? INFINITY : square);
               }) /
        count;
    if (kind == Norm::one_pass) variance -= mean * mean;
    const float deviation = kind == Norm::epsilon_outside
                                ? std::sqrt(variance) + 1e-5F
                                : std::sqrt(variance + (kind == Norm::no_epsilon ? 0 : 1e-5F));
    Numbers y;
    for (const float value : x) y.push_back((value - mean) / deviation);
    return y;
  };
}

// 3x3 windows with a pad of 1, on two planes of 9x9.
PlainKernel pooling(float start, float (*join)(float, float), std::optional<float> padding,
                    bool averages = false) {
  return each(162, [=](const std::vector<Numbers>& x, int64_t i) {
    float total = start;
    float count = 0;
    for (int64_t tap = 0; tap < 9; ++tap) {
      const int64_t row = i / 9 % 9 + tap / 3 - 1;
      const int64_t column = i % 9 + tap % 3 - 1;
      const bool is_inside = std::min(row, column) >= 0 && std::max(row, column) < 9;
      if (!is_inside && !padding) continue;
      total = join(total, is_inside ? static_cast<float>(x[0][i / 81 * 81 + row * 9 + column]) : *padding);
      ++count;
    }
    return averages ? total / count : total;
  });
}

// Over the 20 channels of one pixel.
OfLine lrn(int64_t after, float most_square) {
  return [=](const Line& x) {
    Numbers y;
    for (int64_t c = 0; c < 20; ++c) {
      float sum = 0;
      for (int64_t near = std::max<int64_t>(0, c - 2); near <= std::min<int64_t>(19, c + after); ++near)
        sum += std::min(x[near] * x[near], most_square);
      y.push_back(x[c] / std::pow(1 + 1e-4F / 5 * sum, 0.75F));
    }
    return y;
  };
}

OfLine packing(bool (*is_set)(float)) {
  return [=](const Line& x) {
    return Numbers{std::accumulate(x.begin(), x.end(), 0.0, [&](double bits, float value) {
      return 2 * bits + (is_set(value) ? 1 : 0);
    })};
  };
}

std::vector<Mutated> reductions() {
  const auto summing = [](float divisor) {
    return [divisor](Skips skips) { return folding(skips, 0, plus, divisor); };
  };
  return {
      maximum("reduce_max 1x259 axes=1", 259),
      maximum("global_max_pool 1x2x11x13", 143),
      maximum("max_pool 1x2x15x15 kernel_shape=15,15", 225),
      lines("reduce_min 3x1001 axes=1", 1001, [](Skips skips) { return folding(skips, INFINITY, lesser_of); },
            {{"starts from 0", folding(skips_none, 0, lesser_of)},
             {"starts from 65504", folding(skips_none, 65504, lesser_of)}}),
      lines("reduce_sum 2x4099 axes=1", 4099, summing(1),
            {{"adds in f16", folding(skips_none, 0, [](float a, float b) { return half(a + b); })},
             {"skips NaN",
              folding(skips_none, 0, [](float a, float b) { return std::isnan(b) ? a : a + b; })}}),
      lines("global_average_pool 1x2x11x13", 143, summing(143),
            {{"divides by the padded count", folding(skips_none, 0, plus, 144)}}),
      {"reduce_sum 70000",
       {by_lines(70000, [](const Line& x) { return Numbers{std::accumulate(x.begin(), x.end(), 0.0)}; })},
       {{"has one f32 accumulator", by_lines(70000, folding(skips_none, 0, plus))}}},
      lines("arg_max 1x1001 axis=1", 1001, [](Skips skips) { return arg_max(skips); },
            {{"starts from 0", arg_max(skips_none, 0)},
             {"takes the last of equals",
              arg_max(skips_none, -INFINITY,
                      [](float x, int64_t, float best, int64_t) { return !(x < best); })},
             {"takes the lowest lane of equals", arg_max(skips_none, -INFINITY,
                                                         [](float x, int64_t i, float best, int64_t at) {
                                                           return !(x <= best) ||
                                                                  (x == best && i % 16 < at % 16);
                                                         })},
             {"ignores NaN", arg_max(skips_none, -INFINITY,
                                     [](float x, int64_t, float best, int64_t) { return x > best; })}})};
}

std::vector<Mutated> normalisations() {
  return {lines("softmax 2x259", 259, [](Skips skips) { return softmax(skips); },
                {{"has no maximum", softmax(skips_none, NAN)},
                 {"its maximum starts from 0", softmax(skips_none, 0)},
                 {"never reaches 0", softmax(skips_none, -INFINITY, false, -60)},
                 {"fails on a masked first element", online_softmax_of_masks}}),
          {"log_softmax 2x259",
           {by_lines(259, softmax(skips_none, -INFINITY, true))},
           {{"is the log of softmax", by_lines(259, log_of_softmax)}}},
          lines("layer_normalization 3x771", 771, [](Skips skips) { return normalising(skips, true); },
                {{"takes the variance in one pass", normalising(skips_none, true, Norm::one_pass)},
                 {"has no epsilon", normalising(skips_none, true, Norm::no_epsilon)},
                 {"squares in f16", normalising(skips_none, true, Norm::half_squares)}}),
          lines("rms_normalization 3x771", 771, [](Skips skips) { return normalising(skips, false); },
                {{"adds epsilon outside the root", normalising(skips_none, false, Norm::epsilon_outside)}}),
          {"lrn 3x20x1x1 size=5",
           {by_lines(20, lrn(2, INFINITY))},
           {{"its window is short", by_lines(20, lrn(1, INFINITY))},
            {"its squares saturate", by_lines(20, lrn(2, 65504))}}}};
}

std::vector<Mutated> windows() {
  return {{"max_pool 1x2x9x9 kernel_shape=3,3 pads=1,1,1,1",
           {pooling(-INFINITY, greater_of, {})},
           {{"pads with 0", pooling(-INFINITY, greater_of, 0)},
            {"pads with -1e9", pooling(-INFINITY, greater_of, -1e9)},
            {"starts from the least positive float", pooling(0x1p-126, greater_of, {})},
            {"ignores NaN", pooling(-INFINITY, ignoring_nan, {})}}},
          {"average_pool 1x2x9x9 kernel_shape=3,3 pads=1,1,1,1",
           {pooling(0, plus, {}, true)},
           {{"counts the padding", pooling(0, plus, 0, true)}}},
          {"binarize_pack 3x64",
           {by_lines(32, packing([](float x) { return x >= 0; }))},
           {{"0 gives 0", by_lines(32, packing([](float x) { return x > 0; }))},
            {"reads the sign bit", by_lines(32, packing([](float x) { return !std::signbit(x); }))}}}};
}

}  // namespace

std::vector<Mutated> joining_mutants() {
  std::vector<Mutated> all;
  for (const auto group : {reductions, normalisations, windows})
    std::ranges::move(group(), std::back_inserter(all));
  return all;
}

}  // namespace temper::testing
// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
