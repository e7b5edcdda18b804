#include "tuner/measure/expectation.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "core/arithmetic.h"
#include "core/error.h"
#include "kernels/cpu/parallel.h"

namespace temper {
namespace {

constexpr uint32_t poison_bits = 0x7fc5a5a5;

// A reference does about a billion FLOPs, or ten million elements, in a quarter of a second.
constexpr double max_whole_flops = 0x1p30;
constexpr int64_t max_whole_elements = 1 << 22;
constexpr int64_t least_sampled = 1 << 10;
constexpr int64_t most_sampled = 1 << 16;

std::vector<Stretch> merged(std::vector<Stretch> stretches) {
  std::ranges::sort(stretches, {}, &Stretch::begin);
  std::vector<Stretch> result;
  for (const Stretch& stretch : stretches) {
    if (result.empty() || stretch.begin > result.back().end) result.push_back(stretch);
    result.back().end = std::max(result.back().end, stretch.end);
  }
  return result;
}

// Branch-free, in blocks of a fixed length, so that the compiler vectorises it.
template <class IsFine>
bool all_fine(int64_t count, IsFine is_fine) {
  constexpr int block = 64;
  int fine = 1;
  int64_t at = 0;
  for (; at + block <= count; at += block) {
    for (int i = 0; i < block; ++i) fine &= is_fine(at + i);
  }
  for (; at < count; ++at) fine &= is_fine(at);
  return fine != 0;
}

std::string position_text(int64_t index, const Shape& shape) {
  Integers position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) position[axis] = index % shape[axis];
  return "output[" + value_text(position) + "]";
}

}  // namespace

void poison(std::byte* data, int64_t bytes) {
  std::fill_n(reinterpret_cast<float*>(data), bytes / sizeof(float), std::bit_cast<float>(poison_bits));
}

std::vector<Stretch> choose_checked(const Shape& shape, double flops, uint64_t seed) {
  const int64_t elements = product(shape);
  if (elements <= least_sampled || (elements <= max_whole_elements && flops <= max_whole_flops)) {
    return {{0, elements}};
  }

  std::vector<Stretch> stretches{{0, least_sampled / 2}, {elements - least_sampled / 2, elements}};
  int64_t period = elements;
  for (const int64_t size : shape) {
    if (size == 2) return {{0, elements}};
    const int64_t slice = period / size;
    // The last slice of one period and the first of the next lie side by side.
    for (int64_t at = 0; size > 1 && at <= elements; at += period) {
      stretches.push_back({std::max<int64_t>(0, at - slice), std::min(elements, at + slice)});
    }
    period = slice;
  }
  const double affordable = max_whole_flops / 2 / flops * static_cast<double>(elements);
  const int64_t sampled =
      std::min(elements, static_cast<int64_t>(std::clamp<double>(affordable, least_sampled, most_sampled)));
  for (int64_t i = 0; i < sampled; ++i) {
    const int64_t start = part_start(elements, sampled, i);
    const int64_t at =
        start + static_cast<int64_t>(random_bits(seed, i) % (part_start(elements, sampled, i + 1) - start));
    stretches.push_back({at, at + 1});
  }
  return merged(std::move(stretches));
}

Expectation::Expectation(Oracle oracle, Shape shape, std::vector<Stretch> checked, int threads)
    : oracle_(std::move(oracle)), shape_(std::move(shape)), checked_(std::move(checked)) {
  std::vector<int64_t> starts{0};  // Of each stretch, in the bounds.
  for (const Stretch& stretch : checked_) starts.push_back(starts.back() + stretch.end - stretch.begin);
  lows_.resize(starts.back());
  highs_.resize(starts.back());
  cpu::parallel_for({threads, 4}, starts.back(), [&](cpu::Range range) {
    size_t stretch = std::ranges::upper_bound(starts, range.begin) - starts.begin() - 1;
    for (int64_t i = range.begin; i < range.end; ++i) {
      if (i == starts[stretch + 1]) ++stretch;
      const Bound bound = oracle_(checked_[stretch].begin + i - starts[stretch]);
      lows_[i] = static_cast<float>(bound.value - bound.error);
      highs_[i] = static_cast<float>(bound.value + bound.error);
    }
  });
}

std::optional<std::string> Expectation::judge(const float* output, int64_t index) const {
  const float got = output[index];
  if (std::bit_cast<uint32_t>(got) == poison_bits) {
    return position_text(index, shape_) + " was never written, or comes from memory that wasn't";
  }
  const Bound bound = oracle_(index);
  const bool within = got >= static_cast<float>(bound.value - bound.error) &&
                      got <= static_cast<float>(bound.value + bound.error);
  if (within || (std::isnan(got) && std::isnan(bound.value))) return std::nullopt;
  return fmt::format("{} is {}, but should be {:.9g} ({})", position_text(index, shape_), got, bound.value,
                     bound.error == 0 ? "exactly" : fmt::format("within {:.2g}", bound.error));
}

std::optional<std::string> Expectation::find_mistake(const float* output) const {
  // The quick tests pass what is plainly right. Whatever they don't pass is judged against the oracle.
  const auto first_mistake = [&](int64_t begin, int64_t end,
                                 const auto& is_fine) -> std::optional<std::string> {
    if (all_fine(end - begin, is_fine)) return std::nullopt;
    for (int64_t i = 0; i < end - begin; ++i) {
      if (is_fine(i) != 0) continue;
      if (auto mistake = judge(output, begin + i)) return mistake;
    }
    return std::nullopt;
  };

  int64_t gap_begin = 0;
  int64_t bounds = 0;
  for (const Stretch& stretch : checked_) {
    const auto is_finite = [got = output + gap_begin](int64_t i) {
      return static_cast<int>(std::abs(got[i]) <= std::numeric_limits<float>::max());
    };
    const auto is_within = [got = output + stretch.begin, lows = lows_.data() + bounds,
                            highs = highs_.data() + bounds](int64_t i) {
      return static_cast<int>(got[i] >= lows[i]) & static_cast<int>(got[i] <= highs[i]);
    };
    if (auto mistake = first_mistake(gap_begin, stretch.begin, is_finite)) return mistake;
    if (auto mistake = first_mistake(stretch.begin, stretch.end, is_within)) return mistake;
    gap_begin = stretch.end;
    bounds += stretch.end - stretch.begin;
  }
  return std::nullopt;
}

}  // namespace temper
