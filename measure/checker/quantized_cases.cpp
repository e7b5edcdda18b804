#include "measure/checker/quantized_cases.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "schedules/ops/quantized_ranges.h"

namespace temper::measure {
namespace {

// The least integer that an f32 does not bring back to 1 when it multiplies it by its reciprocal. With a
// scale of twice this, its odd multiples are ties to a division, and only near ties to such a product.
constexpr double awkward_factor = 41;

class QuantizedCaseList {
 public:
  QuantizedCaseList(const Workload& workload, uint64_t seed)
      : workload_(workload), inputs_(test_inputs_of(workload)), seed_(seed) {}

  std::vector<HardCase> cases() && {
    add_extremes(1, -1);
    add_ties(254);
    add_small_weights();
    add_saturation("results that saturate", 0x1p-3);
    add_ties(253);
    add_zero_points();
    add_saturation("results beyond an i32", 0x1p-32);
    add_extremes(1, 1);
    add_extremes(-1, -1);
    add_extremes(-1, 1);
    if (role(0) == InputRole::quantized_dynamically) add_ties(255);
    return std::move(cases_);
  }

 private:
  using Kind = Pattern::Kind;

  InputRole role(size_t input) const { return inputs_[input].range.role; }
  DType dtype(size_t input) const { return inputs_[input].type.dtype; }
  bool has(InputRole wanted) const {
    return std::ranges::any_of(inputs_, [&](const TestInput& input) { return input.range.role == wanted; });
  }

  // No earlier input of its stage has its role.
  bool is_first_in_role(size_t input) const {
    return std::none_of(&inputs_.front(), &inputs_[input], [&](const TestInput& other) {
      return other.stage == inputs_[input].stage && other.range.role == role(input);
    });
  }

  static Pattern constant(double value) { return {.kind = Kind::constant, .value = value}; }
  Pattern end_of_dtype(size_t input, int sign) const {
    return constant(round_to(dtype(input), sign * HUGE_VAL));
  }

  HardCase& add(std::string name, Kind kind = Kind::random) {
    return cases_.emplace_back(HardCase{std::move(name), patterns_of(workload_, kind, seed_)});
  }

  // Every term is as large as can be, and has the same sign. That overflows a sum of pairs in 16 bits.
  void add_extremes(int first, int others) {
    if (!has(InputRole::quantized)) return;
    const auto end_name = [](int sign) { return sign < 0 ? "least" : "greatest"; };
    HardCase& added = add(fmt::format("the {} first input, with the {} integers in the others",
                                      end_name(first), end_name(others)));
    added.slack = one_sided_slack;
    const Stage& anchor = workload_.anchor();
    const double terms =
        anchor.op->flops(anchor) / 2 / std::max(1.0, static_cast<double>(anchor.output().elements()));
    for (size_t i = 0; i < inputs_.size(); ++i) {
      Pattern& pattern = added.patterns[i];
      const bool is_of_first =
          i == 0 || (role(0) == InputRole::quantized && role(i) == InputRole::zero_point &&
                     inputs_[i].stage == inputs_[0].stage && is_first_in_role(i));
      const int sign = is_of_first ? first : others;
      if (role(i) == InputRole::quantized) {
        pattern = end_of_dtype(i, sign);
      } else if (i == 0) {
        pattern = constant(sign);
      } else if (role(i) == InputRole::zero_point && is_integer(dtype(i)) && bits_of(dtype(i)) <= 8) {
        pattern = end_of_dtype(i, -sign);
      } else if (role(i) == InputRole::scale && inputs_[i].stage == &anchor && is_first_in_role(i) &&
                 has(InputRole::result_scale)) {
        // Such a sum is up to 12 times the root of its terms above a random one, and would only saturate.
        pattern.value = 1 / (6 * std::sqrt(std::max(terms, 1.0)));
      }
    }
  }

  // Most of a model's weights are small, and a kernel may rely on that. Here a few are not, and a third of x
  // is as large as can be.
  void add_small_weights() {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (role(i) != InputRole::quantized || dtype(i) != DType::i8 || !inputs_[i].is_constant) continue;
      Patterns& patterns = add("small weights among a few large ones").patterns;
      patterns[i] = {.kind = Kind::magnitudes, .seed = patterns[i].seed, .value = 1e-3, .most = 127};
      if (role(0) == InputRole::quantized)
        patterns[0] = {.kind = Kind::special, .seed = patterns[0].seed, .most = 256};
    }
  }

  // That float has a tolerance, which covers the error of a reciprocal that is fused with it.
  bool rounds_an_earlier_result() const {
    return std::ranges::any_of(inputs_, [](const TestInput& input) {
      return input.range.role == InputRole::result_scale && input.stage->op->steps && input.stage->previous;
    });
  }

  // Half of the quotients are exact ties, in every stage that rounds, and nothing before them is rounded.
  // Inputs that are quantised dynamically span 255 steps, of which `halves_below` halves are below 0. Of
  // 254, 253 and 255 only the first gives an odd zero point, and the other zero points follow suit.
  void add_ties(int halves_below) {
    if (!has(InputRole::result_scale) && role(0) != InputRole::quantized_dynamically) return;
    const double factor = rounds_an_earlier_result() ? 1 : awkward_factor;
    const bool is_odd = halves_below == 254;
    HardCase& added =
        add(fmt::format("ties in rounding, with an {} zero point", is_odd ? "odd" : "even"), Kind::integers);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      Pattern& pattern = added.patterns[i];
      if (role(i) == InputRole::scale) pattern = constant(is_first_in_role(i) ? factor : 1);
      if (role(i) == InputRole::result_scale) pattern = constant(2 * factor);
      if (role(i) == InputRole::result_zero_point)
        pattern = constant(static_cast<double>(middle_of(dtype(i)) + (is_odd ? 1 : 0)));
    }
    Pattern& first = added.patterns.front();
    if (is_float(dtype(0))) first.value = factor;
    const int64_t elements = inputs_.front().type.elements();
    if (role(0) == InputRole::quantized_dynamically && elements > 1)
      first.planted = {{0, -halves_below * factor}, {elements - 1, (510 - halves_below) * factor}};
  }

  void add_saturation(std::string name, double factor) {
    if (!has(InputRole::result_scale)) return;
    HardCase& added = add(std::move(name));
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const double least_factor = dtype(i) == DType::f16 ? 0x1p-7 : 0;  // It stays a normal number.
      if (role(i) == InputRole::result_scale) added.patterns[i].value = std::max(factor, least_factor);
    }
  }

  // One at a time, since two in a product would saturate its results.
  void add_zero_points() {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const bool is_zero_point = role(i) == InputRole::zero_point || role(i) == InputRole::result_zero_point;
      if (!is_zero_point || !is_integer(dtype(i)) || bits_of(dtype(i)) > 8) continue;
      if (inputs_[i].type.elements() > 1) {
        Pattern& mixed = add(fmt::format("zero points at both ends in input {}", i + 1)).patterns[i];
        mixed = {.kind = Kind::special, .seed = mixed.seed, .most = 256};
      }
      for (const int sign : {1, -1}) {
        const Pattern end = end_of_dtype(i, sign);
        add(fmt::format("a zero point of {} in input {}", end.value, i + 1)).patterns[i] = end;
      }
    }
  }

  const Workload& workload_;
  std::vector<TestInput> inputs_;
  uint64_t seed_;
  std::vector<HardCase> cases_;
};

}  // namespace

std::vector<HardCase> quantized_cases(const Workload& workload, uint64_t seed) {
  return QuantizedCaseList(workload, seed).cases();
}

}  // namespace temper::measure
