#include "measure/checker/expectation.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <mutex>

#include "core/arithmetic.h"
#include "core/error.h"
#include "kernels/cpu/parallel.h"

namespace temper::measure {
namespace {

constexpr uint64_t poison_bits = poison * 0x0001000100010001;

// A reference does about a billion FLOPs, or ten million elements, in a quarter of a second.
constexpr double max_whole_flops = 0x1p30;
constexpr int64_t max_whole_elements = 1 << 22;
constexpr int64_t least_sampled = 1 << 10;
constexpr int64_t most_sampled = 1 << 16;
constexpr int64_t most_thin_edges = 1 << 12;  // For each axis.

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
  return fmt::format("[{}]", value_text(position));
}

// The least and the greatest right value, in the output's dtype. An integer sum that overflows may be
// anything.
std::pair<double, double> limits_of(Bound bound, DType stored) {
  const DType dtype = stored == DType::boolean ? DType::u8 : stored;
  if (std::isinf(bound.error) || (dtype == DType::i32 && std::abs(bound.value) > 0x1p31))
    return {-HUGE_VAL, HUGE_VAL};
  // The kernel's result was an f32 before it was anything narrower.
  const auto rounded = [&](double value) {
    return round_to(dtype, is_float(dtype) ? round_to(DType::f32, value) : value);
  };
  return {rounded(bound.value - bound.error), rounded(bound.value + bound.error)};
}

bool is_poison(const void* output, DType dtype, int64_t index) {
  const int64_t size = size_of(dtype);
  if (size == 0) return read_element(output, dtype, index) == read_element(&poison_bits, dtype, index % 4);
  return std::memcmp(static_cast<const std::byte*>(output) + index * size,
                     reinterpret_cast<const std::byte*>(&poison_bits) + index * size % 2, size) == 0;
}

// Narrow integers may fill their range, so no size gives the poison away. Those that equal it become NaN,
// which no quick test passes.
void widen_output(const void* output, DType dtype, int64_t first, std::span<float> widened) {
  std::array<double, 4> suspects{NAN, NAN, NAN, NAN};
  for (int64_t i = 0; bits_of(dtype) <= 8 && i < std::ssize(suspects); ++i)
    suspects[i] = read_element(&poison_bits, dtype, i);
  for (int64_t i = 0; i < std::ssize(widened); ++i) {
    const double value = read_element(output, dtype, first + i);
    widened[i] = value == suspects[(first + i) % 4] ? NAN : static_cast<float>(value);
  }
}

std::optional<std::string> judge(const std::string& name, const void* output, const TensorType& type,
                                 int64_t index, std::pair<double, double> limits) {
  const double read = read_element(output, type.dtype, index);
  const double got =
      type.dtype == DType::i64 ? round_to(DType::i64, read) : read;  // The largest is no double.
  const auto [low, high] = limits;
  if (got >= low && got <= high) return std::nullopt;
  if (is_poison(output, type.dtype, index))
    return name + position_text(index, type.shape) + " was never written, or comes from memory that wasn't";
  if (std::isnan(got) && (std::isnan(low) || (low == -high && std::isinf(high)))) return std::nullopt;
  return fmt::format(
      "{}{} is {:.9g}, but should be {}", name, position_text(index, type.shape), got,
      low < high ? fmt::format("from {:.9g} to {:.9g}", low, high) : fmt::format("{:.9g} (exactly)", low));
}

}  // namespace

std::vector<Stretch> choose_checked(const Shape& shape, double flops, uint64_t seed, int64_t thinning) {
  const int64_t elements = product(shape);
  flops *= static_cast<double>(thinning);
  if (elements <= least_sampled || (elements <= max_whole_elements / thinning && flops <= max_whole_flops)) {
    return {{0, elements}};
  }

  std::vector<Stretch> stretches{{0, least_sampled / 2}, {elements - least_sampled / 2, elements}};
  int64_t period = elements;
  for (const int64_t size : shape) {
    if (size == 2 && thinning == 1) return {{0, elements}};
    const int64_t slice = period / size;
    // A thin check takes only the ends of some of the slices.
    const int64_t reach = thinning == 1 ? slice : std::min(slice, least_sampled / 2);
    const int64_t step =
        thinning == 1 ? period : period * ceil_div(reach * (elements / period), most_thin_edges);
    // The last slice of one period and the first of the next lie side by side.
    for (int64_t at = 0; size > 1 && at <= elements; at += step) {
      stretches.push_back({std::max<int64_t>(0, at - reach), std::min(elements, at + reach)});
    }
    period = slice;
  }
  const double affordable = max_whole_flops / 2 / flops * static_cast<double>(elements);
  const int64_t sampled =
      std::min(elements, static_cast<int64_t>(std::clamp<double>(
                             affordable, least_sampled, std::max(least_sampled, most_sampled / thinning))));
  for (int64_t i = 0; i < sampled; ++i) {
    const int64_t start = part_start(elements, sampled, i);
    const int64_t at =
        start + static_cast<int64_t>(random_bits(seed, i) % (part_start(elements, sampled, i + 1) - start));
    stretches.push_back({at, at + 1});
  }
  return merged(std::move(stretches));
}

std::optional<std::string> find_mistake(const OutputChecks& checks, std::span<void* const> outputs) {
  ensure(checks.size() == outputs.size(), "every output is checked");
  for (size_t i = 0; i < checks.size(); ++i) {
    if (auto mistake = checks[i]->find_mistake(outputs[i])) return mistake;
  }
  return std::nullopt;
}

Expectation::Expectation(Oracle oracle, TensorType type, std::vector<Stretch> checked, int threads,
                         std::string name)
    : name_(std::move(name)),
      oracle_(std::move(oracle)),
      type_(std::move(type)),
      checked_(std::move(checked)),
      threads_(threads) {
  for (const Stretch& stretch : checked_) starts_.push_back(starts_.back() + stretch.end - stretch.begin);
  lows_.resize(starts_.back());
  highs_.resize(starts_.back());
  cpu::parallel_for({threads, 4}, starts_.back(), [&](cpu::Range range) {
    size_t stretch = std::ranges::upper_bound(starts_, range.begin) - starts_.begin() - 1;
    for (int64_t i = range.begin; i < range.end; ++i) {
      if (i == starts_[stretch + 1]) ++stretch;
      const auto [low, high] =
          limits_of(oracle_(checked_[stretch].begin + i - starts_[stretch]), type_.dtype);
      const bool fits = is_float(type_.dtype) || std::max(std::abs(low), std::abs(high)) < 0x1p24;

      lows_[i] = fits ? static_cast<float>(low) : NAN;
      highs_[i] = static_cast<float>(high);
    }
  });
}

std::optional<std::string> Expectation::find_mistake(const void* output) const {
  std::mutex mutex;
  std::map<int64_t, std::string> mistakes;
  cpu::parallel_for({type_.elements() > max_whole_elements ? threads_ : 1}, type_.elements(),
                    [&](cpu::Range range) {
                      const auto mistake = find_mistake_in(output, {range.begin, range.end});
                      const std::lock_guard lock(mutex);
                      if (mistake) mistakes[range.begin] = *mistake;
                    });
  return mistakes.empty() ? std::nullopt : std::optional(mistakes.begin()->second);
}

std::optional<std::string> Expectation::find_mistake_in(const void* output, Stretch range) const {
  // The quick tests pass what is plainly right. Whatever they don't pass is judged against the oracle.
  const auto first_mistake = [&](int64_t begin, int64_t end,
                                 const auto& is_fine) -> std::optional<std::string> {
    std::array<float, 4096> widened;
    end = std::min(end, range.end);
    for (int64_t at = std::max(begin, range.begin); at < end; at += std::ssize(widened)) {
      const int64_t count = std::min(end - at, std::ssize(widened));
      const float* got = widened.data();
      if (type_.dtype == DType::f32) {
        got = static_cast<const float*>(output) + at;
      } else {
        widen_output(output, type_.dtype, at, std::span(widened).first(count));
      }
      if (all_fine(count, [&](int64_t i) { return is_fine(got[i], at + i); })) continue;
      for (int64_t i = 0; i < count; ++i) {
        if (is_fine(got[i], at + i) != 0) continue;
        if (auto mistake = judge(name_, output, type_, at + i, limits_of(oracle_(at + i), type_.dtype)))
          return mistake;
      }
    }
    return std::nullopt;
  };

  // Read as a number, the poison is NaN, or an integer far from what most outputs hold.
  const float most = is_float(type_.dtype) ? std::numeric_limits<float>::max()
                                           : (type_.dtype == DType::boolean ? 1 : 0x1p30F);
  const auto is_plausible = [most](float got, int64_t /*index*/) {
    return static_cast<int>(std::abs(got) <= most);
  };
  int64_t gap_begin = range.begin;
  for (size_t i = std::ranges::upper_bound(checked_, range.begin, {}, &Stretch::end) - checked_.begin();
       i < checked_.size() && gap_begin < range.end; ++i) {
    const Stretch& stretch = checked_[i];
    const auto is_within = [lows = lows_.data(), highs = highs_.data(), shift = starts_[i] - stretch.begin](
                               float got, int64_t index) {
      return static_cast<int>(got >= lows[index + shift]) & static_cast<int>(got <= highs[index + shift]);
    };
    if (auto mistake = first_mistake(gap_begin, stretch.begin, is_plausible)) return mistake;
    if (auto mistake = first_mistake(stretch.begin, stretch.end, is_within)) return mistake;
    gap_begin = stretch.end;
  }
  return std::nullopt;
}

SpotCheck::SpotCheck(const Oracle& oracle, TensorType type, std::span<const Stretch> checked, double slack,
                     int threads, std::string name)
    : name_(std::move(name)), type_(std::move(type)) {
  for (const Stretch& stretch : checked) {
    for (int64_t index = stretch.begin; index < stretch.end; ++index) spots_.push_back({index});
  }
  cpu::parallel_for({std::ssize(spots_) > least_sampled ? threads : 1, 4}, std::ssize(spots_),
                    [&](cpu::Range range) {
                      for (Spot& spot : std::span(spots_).subspan(range.begin, range.end - range.begin)) {
                        const Bound bound = oracle(spot.index);
                        spot.limits = limits_of({bound.value, slack * bound.error}, type_.dtype);
                      }
                    });
}

std::optional<std::string> SpotCheck::find_mistake(const void* output) const {
  for (const Spot& spot : spots_) {
    if (auto mistake = judge(name_, output, type_, spot.index, spot.limits)) return mistake;
  }
  return std::nullopt;
}

}  // namespace temper::measure
