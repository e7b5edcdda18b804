#include "schedules/ops/oracle.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace temper {
namespace {

// An f32 holds every integer up to here.
constexpr double largest_exact_integer = 0x1p24;

Bound bound(reference::Expected expected, const Tolerance& tolerance, bool integers) {
  const double size = std::abs(expected.value);
  if (!std::isfinite(size)) return {expected.value, 0};
  if (integers && tolerance.on_integers && size <= largest_exact_integer) {
    return {expected.value, *tolerance.on_integers * size};
  }
  // Subnormal results may be flushed to zero.
  const double floor = expected.scale == 0 ? 0 : 2.0 * std::numeric_limits<float>::min();
  return {expected.value, tolerance.of_scale * expected.scale + floor};
}

// An elementwise stage allows its own error, and as much as the previous result's error could move it.
Oracle follow(Oracle before, const Stage& stage, const float* other, bool integers) {
  const size_t place = stage.previous.value_or(0);
  const Shape& shape = stage.output.shape;
  return [before = std::move(before), other, integers, place, shape, function = stage.op->function(stage),
          tolerance = stage.op->tolerance, strides = broadcast_strides(stage.inputs[place].shape, shape),
          other_strides =
              broadcast_strides(stage.inputs[stage.inputs.size() - 1 - place].shape, shape)](int64_t index) {
    const Bound x = before(offset_of(index, shape, strides));
    const double y = other != nullptr ? other[offset_of(index, shape, other_strides)] : 0;
    const auto at = [&](double value) {
      return place == 0 ? reference::evaluate(function, value, y) : reference::evaluate(function, y, value);
    };
    Bound result = bound(at(x.value), tolerance, integers && x.error == 0);
    if (x.error > 0 && std::isfinite(result.value)) {
      result.error += std::max(std::abs(at(x.value - x.error).value - result.value),
                               std::abs(at(x.value + x.error).value - result.value));
    }
    return result;
  };
}

}  // namespace

Oracle make_oracle(const Workload& workload, InputData inputs, bool integers) {
  const Stage& head = workload.head();
  size_t next = head.inputs.size();
  Oracle oracle = [reference = head.op->reference(head, inputs.first(next)), tolerance = head.op->tolerance,
                   integers](int64_t index) { return bound(reference(index), tolerance, integers); };
  for (const Stage& stage : std::span(workload.stages).subspan(1)) {
    oracle = follow(std::move(oracle), stage, stage.inputs.size() == 2 ? inputs[next++] : nullptr, integers);
  }
  return oracle;
}

}  // namespace temper
