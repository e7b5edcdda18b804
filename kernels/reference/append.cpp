#include "kernels/reference/append.h"

namespace temper::reference {

Reference append(const AppendShape& shape, std::span<const Input> inputs) {
  return [shape, end = inputs.back(), cache = inputs[0], added = inputs[1],
          positions = inputs[2]](int64_t index) -> Expected {
    const int64_t matrix = index / shape.size / shape.capacity;
    const int64_t entry = matrix / product(std::span(shape.matrices).subspan(1));
    const double position = std::floor(positions[shape.shares_position ? 0 : entry]);
    if (std::isnan(position)) return {position, 0};

    const auto capacity = static_cast<double>(shape.capacity);
    const auto own_row = static_cast<double>(index / shape.size % shape.capacity);
    const double row = shape.circular
                           ? std::fmod(own_row - std::fmod(position, capacity) + capacity, capacity)
                           : own_row - position;
    if (shape.has_end && row >= static_cast<double>(shape.rows) && own_row + 1 <= end[0]) return {0, 0};
    if (row < 0 || row >= static_cast<double>(shape.rows)) return {cache[index], 0};
    const int64_t start =
        offset_of(matrix, shape.matrices, std::span(shape.new_strides).first(shape.matrices.size()));
    return {added[start + static_cast<int64_t>(row) * shape.new_strides.back() + index % shape.size], 0};
  };
}

}  // namespace temper::reference
