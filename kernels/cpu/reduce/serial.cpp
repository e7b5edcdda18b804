#include "kernels/cpu/reduce/serial.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/tensor/element.h"
#include "kernels/cpu/integer_types.h"

namespace temper::cpu {
namespace {

// Lines that lie side by side advance together, so that each cache line is read once.
template <class Sum, class Read, class Write>
void scan_lines(const ScanShape& shape, Sharing sharing, const Read& read, const Write& write) {
  constexpr int64_t strip = 256;
  const AxisShape& axis = shape.axis;
  const int64_t strips = axis.length == 0 ? 0 : ceil_div(axis.inner, strip);
  parallel_for(sharing, axis.outer * strips, [&](Range range) {
    std::array<Sum, strip> sums;
    for (int64_t item = range.begin; item < range.end; ++item) {
      const auto [outer, part] = divide(item, strips);
      const int64_t columns = std::min(strip, axis.inner - part * strip);
      std::fill_n(sums.begin(), columns, Sum{});
      for (int64_t step = 0; step < axis.length; ++step) {
        const int64_t position = shape.reverse ? axis.length - 1 - step : step;
        const int64_t first = (outer * axis.length + position) * axis.inner + part * strip;
        for (int64_t i = 0; i < columns; ++i) {
          const Sum before = sums[i];
          sums[i] += static_cast<Sum>(read(first + i));
          write(first + i, shape.exclusive ? before : sums[i]);
        }
      }
    }
  });
}

template <class Sum, class Stored>
void scan_stored(const ScanShape& shape, Sharing sharing, const Tensors& tensors) {
  const auto* const x = static_cast<const Stored*>(tensors.inputs[0]);
  auto* const y = static_cast<Stored*>(tensors.y);
  scan_lines<Sum>(
      shape, sharing, [x](int64_t at) { return x[at]; },
      [y](int64_t at, Sum sum) { y[at] = static_cast<Stored>(sum); });
}

// Calls visit(element, its position in the line).
template <class Stored, class Visit>
void walk_line(const ViewShape& along, const Stored* x, int64_t start, const Visit& visit) {
  const int64_t columns = along.output.back();
  const int64_t stride = along.strides.back();
  for (int64_t row = 0, count = product(along.output); row < count; row += columns) {
    const Stored* const first = x + start + offset_of(row, along.output, along.strides);
    for (int64_t i = 0; i < columns; ++i) visit(first[i * stride], row + i);
  }
}

// Unsigned arithmetic wraps.
template <class Stored>
uint64_t total_of_line(Combine combine, const ViewShape& along, const Stored* x, int64_t start) {
  uint64_t total = combine == Combine::prod ? 1 : 0;
  walk_line(along, x, start, [&](int64_t value, int64_t /*position*/) {
    const auto term = static_cast<uint64_t>(value);
    total = combine == Combine::prod ? total * term : total + term;
  });
  return total;
}

// The extreme or its position. `worst` is what an empty line gives.
template <class Stored>
int64_t extreme_of_line(const ReduceShape& shape, const ViewShape& along, const Stored* x, int64_t start,
                        int64_t worst) {
  int64_t best = worst;
  int64_t best_position = 0;
  walk_line(along, x, start, [&](int64_t value, int64_t position) {
    const bool is_better = shape.combine == Combine::max ? value > best : value < best;
    if (!is_better && (value != best || shape.yield != Yield::last_position)) return;
    best = value;
    best_position = position;
  });
  return shape.yield == Yield::value ? best : best_position;
}

}  // namespace

void Scan::operator()(const Tensors& tensors) const {
  if (!is_float(input_)) {
    with_integer_type(
        input_, [&]<class Stored>(Stored) { scan_stored<uint64_t, Stored>(shape_, sharing_, tensors); });
  } else if (input_ == DType::f32 && output_ == DType::f32) {
    scan_stored<double, float>(shape_, sharing_, tensors);
  } else {
    scan_lines<double>(
        shape_, sharing_, [&](int64_t at) { return read_element(tensors.inputs[0], input_, at); },
        [&](int64_t at, double sum) { write_element(tensors.y, output_, at, sum); });
  }
}

ReducedLines reduced_lines(const ReduceShape& shape) {
  ReducedLines lines{.starts = {{1}, {0}}, .along = {{1}, {0}}};
  const Shape strides = broadcast_strides(shape.input, shape.input);
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (shape.input[axis] == 1) continue;
    ViewShape& view = shape.reduced[axis] ? lines.along : lines.starts;
    view.output.push_back(shape.input[axis]);
    view.strides.push_back(strides[axis]);
  }
  return lines;
}

void IntegerReduce::operator()(const Tensors& tensors) const {
  with_integer_type(dtype_, [&]<class Stored>(Stored) {
    using Limits = std::numeric_limits<Stored>;
    const int64_t most = dtype_ == DType::boolean ? 1 : int64_t{Limits::max()};
    const int64_t worst = shape_.combine == Combine::max ? int64_t{Limits::lowest()} : most;
    const bool is_total = shape_.combine == Combine::sum || shape_.combine == Combine::prod;
    const auto* const x = static_cast<const Stored*>(tensors.inputs[0]);
    parallel_for(sharing_, product(lines_.starts.output), [&](Range range) {
      for (int64_t line = range.begin; line < range.end; ++line) {
        const int64_t start = offset_of(line, lines_.starts.output, lines_.starts.strides);
        const int64_t result =
            is_total ? static_cast<int64_t>(total_of_line(shape_.combine, lines_.along, x, start))
                     : extreme_of_line(shape_, lines_.along, x, start, worst);
        if (shape_.yield == Yield::value) {
          static_cast<Stored*>(tensors.y)[line] = static_cast<Stored>(result);
        } else {
          static_cast<int64_t*>(tensors.y)[line] = result;
        }
      }
    });
  });
}

}  // namespace temper::cpu
