#include "kernels/reference/reduce.h"

#include <algorithm>
#include <cmath>

namespace temper::reference {
namespace {

// A square may underflow f32, and so lose 2^-126. Errors are allowed 2^-20 of a scale.
constexpr double underflow_scale = 0x1p-106;

double identity_of(Combine combine) {
  if (combine == Combine::sum || combine == Combine::prod) return combine == Combine::sum ? 0 : 1;
  return combine == Combine::min ? HUGE_VAL : -HUGE_VAL;
}

// For a product, `scale` gathers how far the terms could take a partial product from 1, as a logarithm.
void include(Expected& total, Combine combine, double term) {
  if (combine == Combine::sum) {
    total = {total.value + term, total.scale + std::abs(term)};
  } else if (combine == Combine::prod) {
    total = {total.value * term,
             total.scale + (std::isnormal(term) ? std::abs(std::log(std::abs(term))) : 0)};
  } else if (std::isnan(term) || std::isnan(total.value)) {
    total.value = NAN;
  } else if (combine == Combine::min) {
    total.value = std::min(total.value, term);
  } else {
    const double high = std::max(total.value, term);
    const double low = std::min(total.value, term);
    total.value =
        combine == Combine::max || std::isinf(high) ? high : high + std::log1p(std::exp(low - high));
  }
}

Expected finish(Expected total, const ReduceShape& shape, double count) {
  constexpr double f32_log_range = 85;
  if (shape.combine == Combine::prod) {
    // In some order the terms overflow or underflow, so nothing is promised.
    if (total.scale > f32_log_range) return {std::isinf(total.value) ? 0 : total.value, HUGE_VAL};
    return {total.value, std::abs(total.value) * std::sqrt(count)};
  }
  if (shape.combine == Combine::log_sum_exp)
    return {total.value, 1 + std::abs(total.value) + std::log1p(count) + rounding_growth(count)};
  if (shape.combine == Combine::sum) total = with_rounding_growth(total, count);
  return shape.mean ? Expected{total.value / count, total.scale / count} : total;
}

}  // namespace

Reference reduce(const ReduceShape& shape, Function each_term, const Input& x) {
  Shape kept = shape.input;
  Shape joined = shape.input;
  for (size_t axis = 0; axis < kept.size(); ++axis) (shape.reduced[axis] ? kept : joined)[axis] = 1;

  // One pass over the input, in its own order, gives each element to the output that it belongs to.
  std::vector<Expected> totals(product(kept), {identity_of(shape.combine), 0});
  const Shape strides = broadcast_strides(kept, shape.input);
  const int64_t row_length = kept.empty() ? 1 : shape.input.back();
  const int64_t step = kept.empty() ? 0 : strides.back();
  const Step mapping{each_term};
  for (int64_t row = 0, elements = product(shape.input); row < elements; row += row_length) {
    const int64_t first = offset_of(row, shape.input, strides);
    for (int64_t i = 0; i < row_length; ++i) {
      const double term = each_term == Function::identity
                              ? x[row + i]
                              : apply_steps({&mapping, 1}, {x[row + i]}, {}, false).value;
      Expected& total = totals[first + i * step];
      include(total, shape.combine, term);
      if (each_term == Function::square && term != 0) total.scale += underflow_scale;
    }
  }
  return [shape, count = static_cast<double>(product(joined)), totals = std::move(totals)](int64_t index) {
    return finish(totals[index], shape, count);
  };
}

Reference scan(const ScanShape& shape, const Input& x) {
  const auto [outer, length, inner] = shape.axis;
  std::vector<Expected> sums(outer * length * inner);
  for (int64_t line = 0; line < outer * inner && length > 0; ++line) {
    Expected sum;
    for (int64_t step = 0; step < length; ++step) {
      const int64_t at =
          (line / inner * length + (shape.reverse ? length - 1 - step : step)) * inner + line % inner;
      const Expected next{sum.value + x[at], sum.scale + std::abs(x[at])};
      sums[at] = with_rounding_growth(shape.exclusive ? sum : next, static_cast<double>(step));
      sum = next;
    }
  }
  return [sums = std::move(sums)](int64_t index) { return sums[index]; };
}

}  // namespace temper::reference
