#include "measure/checker/hard_cases.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "core/arithmetic.h"
#include "core/text.h"
#include "measure/checker/attention_cases.h"
#include "measure/checker/quantized_cases.h"

namespace temper::measure {
namespace {

// Past where exp overflows, even after another element is subtracted, and within every float dtype.
constexpr double deciding_size = 1000;

// Up to this, functions have yet to saturate or overflow.
constexpr double large_size = 256;

constexpr int64_t most_planted_lines = 4096;
constexpr int64_t most_rounds = 4096;
constexpr int64_t most_range_rounds = 48;  // For each end of a range that is quantised dynamically.
constexpr int64_t most_special_rounds = 32;
constexpr size_t most_singled_out_inputs = 4;

// The lines of an input whose elements go into one result each.
struct JoinedLines {
  JoinedLines(const TensorType& type, const std::vector<bool>& joined_axes)
      : kept(type.shape), joined(type.shape), strides(type.element_strides()) {
    for (size_t axis = 0; axis < kept.size(); ++axis) (joined_axes[axis] ? kept : joined)[axis] = 1;
  }

  int64_t length() const { return product(joined); }
  int64_t planted() const { return std::min(product(kept), most_planted_lines); }

  // The planted lines are spread evenly, back from the last.
  int64_t offset(int64_t line, int64_t position) const {
    return offset_of(part_start(product(kept), planted(), line + 1) - 1, kept, strides) +
           offset_of(position, joined, strides);
  }

  Shape kept;
  Shape joined;
  Shape strides;
};

class CaseList {
 public:
  CaseList(const Workload& workload, uint64_t seed, double effort)
      : workload_(workload),
        inputs_(test_inputs_of(workload)),
        seed_(seed),
        rounds_(static_cast<int64_t>(std::min<double>(effort / case_effort(workload), most_rounds))),
        hard_(workload.anchor().op->hard_inputs(workload.anchor())) {
    for (const Stage& stage : workload.stages) {
      const HardInputs own = stage.op->hard_inputs(stage);
      hard_.largest = std::min(hard_.largest, own.largest);
      hard_.takes_nan = hard_.takes_nan && own.takes_nan;
      hard_.takes_infinities = hard_.takes_infinities && own.takes_infinities;
      joins_ = joins_ || !own.joined_axes.empty();
    }
    const TensorType& first = inputs_.front().type;
    if (!hard_.joined_axes.empty() && first.shape == workload.anchor().inputs[0].shape &&
        first.elements() > 0)
      lines_.emplace(first, hard_.joined_axes);
    if (lines_)  // Their sum must be exact in a double too.
      hard_.largest_integer = std::min(hard_.largest_integer, 0x1p52 / static_cast<double>(lines_->length()));
  }

  std::vector<HardCase> cases() && {
    cases_ = quantized_cases(workload_, seed_);
    for (HardCase& own : attention_cases(workload_, seed_)) cases_.push_back(std::move(own));
    add("all-negative inputs", {.sign = -1}, {.sign = 1});
    add("all-positive inputs", {.sign = 1}, {.sign = 1});
    add_magnitudes("large inputs", 4, large_size, 0);
    add_deciding(0, 2);
    if (hard_.takes_nan) add_positions("a NaN", NAN, 0, 2);
    add_special_values(0, 1);
    add("inputs with ties", {.kind = Kind::ties}, {.kind = Kind::ties}).slack = one_sided_slack;
    for (const int sign : {-1, 1}) {
      add_magnitudes(sign < 0 ? "huge negative inputs" : "huge positive inputs", large_size, hard_.largest,
                     sign);
      add_magnitudes(sign < 0 ? "large negative inputs" : "large positive inputs", 4, large_size, sign);
    }
    add_magnitudes("tiny inputs", 1 / hard_.largest, 1 / large_size, 0);
    if (joins_) add_small_differences();
    add_constants();
    add_non_finite();
    add_single_changes();
    // In a product the two may cancel, and leave only what matrix units cut from the large sums between them.
    if (!workload_.anchor().op->tolerance.may_use_matrix_units)
      add_positions("two equal deciding elements", deciding(), 0, std::max<int64_t>(2, rounds_ / 4), true);
    add_deciding(2, std::max<int64_t>(4, rounds_));
    if (hard_.takes_nan) add_positions("a NaN", NAN, 2, rounds_ / 4);
    add_special_values(1, std::clamp<int64_t>(rounds_ / 8, 2, most_special_rounds));
    return std::move(cases_);
  }

 private:
  using Kind = Pattern::Kind;

  double deciding() const { return hard_.least_decides ? -deciding_size : deciding_size; }
  bool is_real(size_t input) const { return is_float(inputs_[input].type.dtype); }

  bool is_parameter(size_t input) const { return inputs_[input].range.is_parameter(); }

  // The other stages only see what these give, so they keep ordinary numbers, as parameters do.
  bool leads(size_t input) const {
    const Stage* const stage = inputs_[input].stage;
    return !is_parameter(input) && (stage == &workload_.stages.front() || stage == &workload_.anchor());
  }

  // Only the first input is new in each case, since packing weights again is slow.
  HardCase& add_ordinary(std::string name) {
    HardCase& added =
        cases_.emplace_back(HardCase{std::move(name), patterns_of(workload_, Kind::random, seed_)});
    added.patterns.front().seed = random_bits(seed_, cases_.size());
    return added;
  }

  HardCase& add(std::string name, const Pattern& first, const Pattern& others) {
    HardCase& added = add_ordinary(std::move(name));
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const uint64_t seed = added.patterns[i].seed;
      if (leads(i)) added.patterns[i] = i == 0 ? first : others;
      added.patterns[i].seed = seed;
    }
    return added;
  }

  // A sum of very unequal terms is its largest few, so there the ordinary numbers are scaled instead.
  Pattern magnitudes_for(size_t input, double least, double most, int sign) const {
    const auto& [stage, type, range, is_constant] = inputs_[input];
    if (!is_real(input)) {
      if (most <= large_size || workload_.stages.size() > 1) return {.sign = sign};
      return {.kind = Kind::magnitudes,
              .value = 1,
              .most = std::min(hard_.largest_integer, 2 * round_to(type.dtype, HUGE_VAL)),
              .sign = sign};
    }
    if (type.dtype == DType::f16) {
      least = std::max(least, 0x1p-24);
      most = std::min(most, 60'000.0);
    }
    if (!joins_) return {.kind = Kind::magnitudes, .value = least, .most = most, .sign = sign};
    const double size = most < 1 ? least * large_size : most;
    return {.value = size / std::max(std::abs(range.low), std::abs(range.high)), .sign = sign};
  }

  void add_magnitudes(std::string name, double least, double most, int sign) {
    if (least >= most) return;
    HardCase& added = add_ordinary(std::move(name));
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const uint64_t seed = added.patterns[i].seed;
      // With tiny weights too, the products would be lost beside a bias, or in a narrow output.
      const bool stays_ordinary = i > 0 && (sign < 0 || (i == 1 && joins_ && most < 1));
      if (leads(i) && !stays_ordinary) added.patterns[i] = magnitudes_for(i, least, most, i == 0 ? sign : 0);
      added.patterns[i].seed = seed;
    }
  }

  // A normalisation's epsilon matters where the inputs are about as small as its root.
  void add_small_differences() {
    for (const double size : {0x1p-9, 0x1p-19}) add_magnitudes("small inputs", size / large_size, size, 0);
    add("nearly equal inputs", {.kind = Kind::magnitudes, .most = 1 + 0x1p-15, .sign = 1}, {}).slack =
        one_sided_slack;
    if (inputs_.size() > 1 && is_real(1) && !is_parameter(1))
      add("tiny weights", {}, magnitudes_for(1, 1 / hard_.largest, 1 / large_size, 0));
  }

  // Narrow accumulators overflow on the ends of an integer dtype.
  void add_constants() {
    const auto constant = [](double value) { return Pattern{.kind = Kind::constant, .value = value}; };
    add("zeros", constant(0), {});
    if (joins_) add("a long run of equal terms", constant(0.1), constant(1)).slack = one_sided_slack;
    const bool has_integers =
        std::ranges::any_of(inputs_, [](const TestInput& input) { return !is_float(input.type.dtype); });
    if (!has_integers || workload_.stages.size() > 1) return;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (!inputs_[i].range.are_indices) continue;
      for (const double index : {0, 1}) add_ordinary("equal indices").patterns[i] = constant(index);
    }
    for (const double first : {-1.0, 1.0}) {
      HardCase& added = add_ordinary("the least and greatest integers");
      for (size_t i = 0; i < inputs_.size(); ++i) {
        const double sign = i == 0 || inputs_[i].range.are_indices ? first : -1;
        if (!is_real(i) && !is_parameter(i)) added.patterns[i] = constant(sign * hard_.largest_integer);
      }
    }
  }

  void add_non_finite() {
    if (hard_.takes_nan) {
      for (size_t i = 0; i < std::min(inputs_.size(), most_singled_out_inputs); ++i) {
        if (!is_real(i) || is_parameter(i) || (i == 0 && lines_) || inputs_[i].type.elements() == 0) continue;
        Pattern& pattern = add_ordinary(fmt::format("NaN in input {}", i + 1)).patterns[i];
        // At both ends of the last row, since a kernel may read on from the row before.
        const TensorType& type = inputs_[i].type;
        const int64_t end = type.stored_elements();
        if (joins_)
          pattern.planted = {
              {end - 1, NAN},
              {type.shape.size() > 1 ? std::max<int64_t>(0, end - type.shape.back()) : end - 1, NAN}};
        if (!joins_) pattern = {.kind = Kind::constant, .value = NAN};
      }
    }
    if (!hard_.takes_infinities || !is_real(0)) return;
    for (const double infinity : {-HUGE_VAL, HUGE_VAL}) {
      const Pattern only{.kind = Kind::constant, .value = infinity};
      add(fmt::format("only {}", infinity), only, {});
      add_positions(fmt::format("{}", infinity), infinity, 0, 2);
      // As a mask leaves it.
      if ((infinity > 0) == hard_.least_decides)
        add_positions(fmt::format("a number among {}", infinity), 1, 0, 2, false, only);
    }
  }

  void add_special_values(int64_t begin, int64_t end) {
    if (joins_ || !hard_.takes_nan || !hard_.takes_infinities || hard_.largest < HardInputs().largest) return;
    for (int64_t round = begin; round < end; ++round) {
      HardCase& added = add_ordinary("special values");
      for (size_t i = 0; i < inputs_.size(); ++i) {
        // Each round moves every element of the first input on to the next value.
        const uint64_t seed = i == 0 ? seed_ : random_bits(added.patterns[i].seed, round);
        if (leads(i) && (is_real(i) || workload_.stages.size() == 1))
          added.patterns[i] = {.kind = Kind::special,
                               .seed = seed,
                               .value = static_cast<double>(round),
                               .most = hard_.largest_integer};
      }
    }
  }

  // A kernel that knows its inputs by a few of their elements gives its last result again.
  void add_single_changes() {
    HardCase changed = add_ordinary("ordinary inputs");
    changed.seeks_cache = true;
    for (size_t i = 0; i < std::min(inputs_.size(), most_singled_out_inputs); ++i) {
      const TensorType& type = inputs_[i].type;
      if (inputs_[i].is_constant || type.elements() == 0) continue;
      const int64_t index =
          (type.elements() / 3 + static_cast<int64_t>(random_bits(seed_, i) % (type.elements() / 3 + 1)));
      changed.name = fmt::format("the inputs of the call before, but for one element of input {}", i + 1);
      changed.patterns[i].planted = {
          {offset_of(index, type.shape, type.element_strides()), deciding() / 100}};
      cases_.push_back(changed);
    }
  }

  // Both ends of its input decide the scale of an op that quantises it dynamically.
  void add_deciding(int64_t begin, int64_t end) {
    const Stage& anchor = workload_.anchor();
    const bool both_ends = anchor.op->test_inputs(anchor, 0).role == InputRole::quantized_dynamically;
    if (both_ends) end = std::clamp(end / 2, begin + 2, most_range_rounds);
    add_positions("a deciding element", deciding(), begin, end);
    if (both_ends) add_positions("a negative deciding element", -deciding(), begin, end);
  }

  // Plants a value in each line. It is last in round 0 and first in round 1. Later rounds go through the
  // other positions, with another in each line.
  void add_positions(const std::string& what, double value, int64_t begin, int64_t end, bool has_twin = false,
                     const std::optional<Pattern>& background = std::nullopt) {
    if (!lines_ || (!is_real(0) && !std::isfinite(value))) return;
    const int64_t length = lines_->length();
    const int64_t lines = lines_->planted();
    end = std::min(end, 2 + ceil_div(length, lines));
    const std::vector<int64_t> positions = telling_positions(length, (end - 2) * lines, seed_);
    for (int64_t round = begin; round < end; ++round) {
      const auto position_in = [&](int64_t line) {
        return round == 0   ? length - 1
               : round == 1 ? 0
                            : positions[((round - 2) * lines + line) % std::ssize(positions)];
      };
      const std::string where = round < 2 || lines == 1
                                    ? fmt::format("position {} of each line of {}", position_in(0), length)
                                    : "another position in each line";
      HardCase& added = add_ordinary(fmt::format("{} at {}", what, where));
      added.slack = one_sided_slack;
      Pattern& pattern = added.patterns.front();
      if (!is_real(0)) pattern.value = 0.5;  // No integer is beyond all the random ones.
      if (background) pattern = *background;
      for (int64_t line = 0; line < lines; ++line) {
        pattern.planted.push_back({lines_->offset(line, position_in(line)), value});
        if (has_twin)
          pattern.planted.push_back(
              {lines_->offset(line, static_cast<int64_t>(random_bits(pattern.seed, line) % length)), value});
      }
    }
  }

  const Workload& workload_;
  std::vector<TestInput> inputs_;
  uint64_t seed_;
  int64_t rounds_;  // That the effort pays for.
  HardInputs hard_;
  bool joins_ = false;
  std::optional<JoinedLines> lines_;
  std::vector<HardCase> cases_;
};

}  // namespace

std::vector<HardCase> hard_cases(const Workload& workload, uint64_t seed, double effort) {
  return CaseList(workload, seed, effort).cases();
}

// A case has some fixed costs, and a kernel does some hundreds of FLOPs while a reference reads an element.
double case_effort(const Workload& workload) {
  double elements = 2000 + workload.cost().flops / 500;
  for (const TensorType& output : workload.outputs()) elements += 4 * static_cast<double>(output.elements());
  for (const TensorType& input : workload.inputs()) elements += static_cast<double>(input.elements());
  return elements;
}

std::vector<int64_t> telling_positions(int64_t length, int64_t count, uint64_t seed) {
  count = std::min(count, length);
  std::vector<int64_t> positions;
  std::unordered_set<int64_t> seen;
  const auto offer = [&](int64_t position) {
    if (position >= 0 && position < length && std::ssize(positions) < count && seen.insert(position).second)
      positions.push_back(position);
  };
  const auto offer_both_sides = [&](int64_t boundary) { offer(boundary - 1), offer(boundary); };
  // Where threads share a line, and where its first block ends and its tail begins, for each size of block.
  for (const int64_t parts : {2, 3, 4, 8, 6, 12, 16}) offer_both_sides(length / parts);
  for (int64_t block = 4; block < length; block *= 2)
    offer_both_sides(block), offer_both_sides(length - length % block);
  for (int64_t i = 0; std::ssize(positions) < count; ++i) {
    offer(length - 1 - i);
    offer(i);
    offer(static_cast<int64_t>(random_bits(seed, i) % length));
  }
  return positions;
}

}  // namespace temper::measure
