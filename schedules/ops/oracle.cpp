#include "schedules/ops/oracle.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "schedules/ops/fusion.h"

namespace temper::inline schedules {
namespace {

// An f32 holds every integer up to here.
constexpr double largest_exact_integer = 0x1p24;

// Approximations may give up this near to overflow, on either side of it, and flush results below the least.
constexpr double near_overflow = 0x1p126;
constexpr double past_overflow = 0x1p129;
constexpr double least_promised = 0x1p-118;

struct Rule {
  Tolerance tolerance;
  bool integers;  // The stage's inputs are all integers, with no error.
  bool is_first;
  double truncated_terms = 0;  // Of each result, where its sum may be rounded toward zero.

  Bound operator()(reference::Expected expected) const {
    const double size = std::abs(expected.value);
    // That takes in a NaN that comes of infinities, such as gelu's of -inf, where a kernel may give the
    // limit.
    if (expected.scale > near_overflow &&
        (!(size > past_overflow) || (std::isinf(expected.scale) && !std::isinf(size))))
      return {expected.value, HUGE_VAL};
    if (!std::isfinite(round_to(DType::f32, size))) return {round_to(DType::f32, expected.value), 0};
    // Small integers have random signs, so their partial sums stay near the total. A later stage's may not.
    if (integers && tolerance.on_integers &&
        (is_first ? size : std::max(size, expected.scale)) <= largest_exact_integer) {
      return {expected.value, *tolerance.on_integers * size};
    }
    if (std::isnan(expected.scale)) return {expected.value, HUGE_VAL};
    const double flushed = expected.scale == 0 ? 0 : size < least_promised ? size + 0x1p-125 : 0x1p-125;
    // Truncation loses up to a unit in the last place of the running sum for each term, always the same way.
    // With terms of both signs, that sum is about the scale over the root of their count.
    const double truncated =
        truncated_terms * 0x1p-24 * size + std::sqrt(truncated_terms) * 0x1p-25 * expected.scale;
    return {expected.value, tolerance.of_scale * expected.scale + flushed + truncated};
  }
};

// How far apart two results are. A NaN is as far as can be from any number.
double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isnan(a - b) ? HUGE_VAL : std::abs(a - b);
}

bool is_periodic(Function function) {
  return function == Function::sin || function == Function::cos || function == Function::tan;
}

// An elementwise stage allows its own error, and as much as the previous result's error could move it.
Oracle elementwise_oracle(Oracle before, const Stage& stage, std::vector<reference::Input> inputs,
                          Rule rule) {
  std::vector<Shape> strides;
  std::vector<DType> dtypes;
  for (const TensorType& input : stage.inputs) {
    dtypes.push_back(input.dtype);
    strides.push_back(
        input.shape == stage.output().shape ? Shape() : broadcast_strides(input.shape, stage.output().shape));
  }
  return [before = std::move(before), inputs = std::move(inputs), rule, strides, dtypes,
          output = stage.output(), previous = stage.previous, steps = stage.op->steps(stage),
          integers = is_integer_stage(stage)](int64_t index) {
    std::array<double, max_inputs> values;
    Bound x;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const int64_t offset = strides[i].empty() ? index : offset_of(index, output.shape, strides[i]);
      values[i] = previous == i ? (x = before(offset)).value : inputs[i][offset];
    }
    // On their way into a float op, integers become f32.
    for (size_t i = 0; !integers && i < inputs.size(); ++i) {
      if (is_integer(dtypes[i])) values[i] = round_to(DType::f32, values[i]);
    }
    const auto evaluate = [&] {
      reference::Expected result = reference::apply_steps(steps, {}, values, integers);
      if (is_integer(output.dtype)) result = {(integers ? wrap_to : round_to)(output.dtype, result.value), 0};
      return rule(result);
    };
    Bound result = evaluate();
    // Which sign an earlier stage gives a zero is not promised, and a pole makes all the difference of it.
    if (previous && x.value == 0 && std::isinf(result.value)) return Bound{result.value, HUGE_VAL};
    if (x.error == 0) return result;
    double spread = 0;
    const auto moved_to = [&](double value) {
      values.at(previous.value_or(0)) = value;
      const Bound moved = evaluate();
      spread = std::max(spread, distance(moved.value, result.value) + moved.error);
      return moved.value;
    };
    const double below = moved_to(x.value - x.error);
    const double above = moved_to(x.value + x.error);
    // A function may have a kink or a spike at 0, or where two of its arguments meet.

    moved_to(std::clamp(0.0, x.value - x.error, x.value + x.error));
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (previous != i && std::abs(values[i] - x.value) < x.error) moved_to(values[i]);
    }
    // The ends bound a function only where it is monotonic. It isn't if it turns, blows up, or goes round.
    const bool is_between = result.value + result.error >= std::min(below, above) &&
                            result.value - result.error <= std::max(below, above);
    if (!is_between || std::isinf(x.error) || (x.error > 0.5 && is_periodic(steps.back().function)))
      return Bound{result.value, HUGE_VAL};
    return Bound{result.value, std::max(result.error, spread)};
  };
}

// The whole result of the stage before, which any stage that is not elementwise needs.
struct PreviousResult {
  std::vector<double> values;
  std::vector<float> errors;
};

// Whether the stage's own reference works out what the errors of the previous result can do.
bool bounds_jumps(const Stage& stage) {
  if (!stage.previous || !stage.op->tolerance.bounds_jumps) return false;
  const InputRole role = stage.op->test_inputs(stage, *stage.previous).role;
  return role == InputRole::quantized || role == InputRole::quantized_dynamically;
}

// Puts it in its place among `inputs`. It is empty for a first stage.
std::shared_ptr<const PreviousResult> hold_previous(const Oracle& before, const Stage& stage,
                                                    std::vector<reference::Input>& inputs) {
  auto held = std::make_shared<PreviousResult>();
  if (!stage.previous) return held;
  const bool is_tried = !bounds_jumps(stage);
  for (int64_t i = 0, count = stage.inputs[*stage.previous].elements(); i < count; ++i) {
    Bound bound = before(i);
    // That is a jump, as at an edge of ceil. The real error may be all of it, which trying would miss.
    if (is_tried && bound.error > std::max(1.0, std::abs(bound.value)) / 16) bound.error = HUGE_VAL;
    held->values.push_back(std::isinf(bound.error) ? 0 : bound.value);
    held->errors.push_back(static_cast<float>(bound.error));
  }
  inputs[*stage.previous] = {.data = held->values.data(), .dtype = DType::f64, .errors = held->errors.data()};
  return held;
}

// Real errors are far inside their bounds, unless they are jumps. With those, the chance that every try falls
// short by the wider margin is about one in a billion.
constexpr double usual_margin = 4;
constexpr double margin_for_jumps = 64;

// It is quantised, and so may round a result that is only known to within its errors.
bool may_jump(const Stage& stage) {
  for (size_t i = 0; stage.previous && i < stage.inputs.size(); ++i) {
    if (stage.op->test_inputs(stage, i).role != InputRole::plain) return true;
  }
  return false;
}

// How the previous result's errors spread to an output is found by trying: all up, all down, and a few random
// shares. The margin covers the rest.
Oracle whole_oracle(const std::shared_ptr<const PreviousResult>& held, const Stage& stage, size_t output,
                    std::vector<reference::Input> inputs, Rule rule, double margin) {
  constexpr uint64_t patterns = 6;
  // The plain one, and then one for each pattern.
  const auto references = std::make_shared<std::vector<reference::Reference>>();
  const auto add_reference = [&] {
    references->push_back(output == 0 ? stage.op->reference(stage, inputs)
                                      : stage.op->further_reference(stage, inputs, output));
  };
  add_reference();
  const bool is_tried =
      !bounds_jumps(stage) && std::ranges::any_of(held->errors, [](float error) { return error > 0; });
  for (uint64_t pattern = 0; is_tried && pattern < patterns; ++pattern) {
    inputs[stage.previous.value_or(0)].shift = [errors = held->errors.data(), pattern](int64_t i) {
      const double share =
          pattern < 2 ? static_cast<double>(pattern) : static_cast<double>(random_bits(pattern, i)) * 0x1p-64;
      return std::isinf(errors[i]) ? NAN : (2 * share - 1) * errors[i];
    };
    add_reference();
  }

  const bool has_unknowns = std::ranges::count(held->errors, HUGE_VALF) > 0;
  // It keeps `held` alive, since the references read it.
  return [held, references, rule, margin, has_unknowns](int64_t index) {
    const reference::Expected expected = references->front()(index);
    // An element that is unknown shows as a NaN in the tries, which can't be told from this one.
    if (has_unknowns && std::isnan(expected.value)) return Bound{expected.value, HUGE_VAL};
    double spread = 0;
    for (const auto& moved : std::span(*references).subspan(1))
      spread = std::max(spread, distance(moved(index).value, expected.value));
    const Bound bound = rule(expected);
    return Bound{bound.value, bound.error + expected.jump + margin * spread};
  };
}

bool has_only_whole_attributes(const Stage& stage) {
  return std::ranges::all_of(stage.attributes, [](const auto& attribute) {
    const auto* number = std::get_if<double>(&attribute.second);
    return number == nullptr || *number == std::trunc(*number);
  });
}

double truncated_terms(const Stage& stage, MatrixUnits units) {
  const DType dtype = stage.inputs[0].dtype;
  if (!units.truncate || !stage.op->tolerance.may_use_matrix_units || !is_float(dtype) || size_of(dtype) != 2)
    return 0;
  return stage.op->flops(stage) / 2 / static_cast<double>(std::max<int64_t>(stage.output().elements(), 1));
}

}  // namespace

std::vector<Oracle> make_oracles(const Workload& workload, InputData inputs, bool integers,
                                 MatrixUnits units) {
  std::vector<Oracle> oracles(1);  // The first is of the chain so far.
  double margin = usual_margin;
  for (const Stage& stage : workload.stages) {
    Rule rule{stage.op->tolerance, integers && has_only_whole_attributes(stage), !stage.previous,
              truncated_terms(stage, units)};
    // Sums and products that stay in integers round nowhere.
    if (workload.stages.size() == 1 && is_integer(stage.output().dtype) &&
        stage.op->tolerance.on_integers == 0 && !stage.op->steps &&
        (!stage.op->steps_after || stage.op->steps_after(stage).empty()))
      rule.tolerance.of_scale = 0;
    std::vector<reference::Input> own = take_inputs(stage, inputs);
    if (stage.op->steps) {
      oracles.front() = elementwise_oracle(oracles.front(), stage, std::move(own), rule);
    } else {
      const auto previous = hold_previous(oracles.front(), stage, own);
      oracles.front() = whole_oracle(previous, stage, 0, own, rule, margin);
      for (size_t output = 1; output < stage.outputs.size(); ++output)
        oracles.push_back(whole_oracle(previous, stage, output, own, rule, margin));
    }
    integers = rule.integers && rule.tolerance.on_integers == 0;
    if (may_jump(stage)) margin = margin_for_jumps;
  }
  return oracles;
}

std::vector<reference::Input> take_inputs(const Stage& stage, InputData& inputs) {
  std::vector<reference::Input> taken(stage.inputs.size());
  for (size_t i = 0; i < taken.size(); ++i) {
    if (stage.previous == i) continue;
    taken[i] = inputs.front();
    inputs = inputs.subspan(1);
  }
  return taken;
}

}  // namespace temper::inline schedules
