#include "kernels/reference/rotary.h"

namespace temper::reference {

Reference rotary_embedding(const RotaryShape& shape, std::span<const Input> inputs) {
  return [shape, held = std::vector(inputs.begin(), inputs.end())](int64_t index) -> Expected {
    const Rotation& rotation = shape.rotation;
    const int64_t column = index % rotation.size;
    const auto element = [&](size_t input, int64_t at) {
      return held[input][offset_of(index / rotation.size, shape.rows, shape.strides.at(input)) + at];
    };
    if (column >= rotation.rotated) return {element(0, column), 0};

    const int64_t pairs = rotation.rotated / 2;
    const int64_t pair = rotation.interleaved ? column / 2 : column % pairs;
    const int64_t first = rotation.interleaved ? 2 * pair : pair;
    const int64_t second = first + (rotation.interleaved ? 1 : pairs);
    const int64_t angle = rotation.angle_per_element ? column : pair;
    const double own = element(0, column) * element(1, angle);
    const double other = (column == first ? -element(0, second) : element(0, first)) * element(2, angle);
    return {own + other, std::abs(own) + std::abs(other)};
  };
}

}  // namespace temper::reference
