#include "kernels/cpu/rotary/rotary.h"

#include <algorithm>

namespace temper::cpu {

Rotary::Rotary(const RotaryShape& shape, const Program& after, Sharing sharing,
               const Microkernels& microkernels)
    : shape_(shape),
      after_(after, microkernels),
      sharing_(sharing),
      microkernels_(&microkernels.of<RotaryMicrokernels>()),
      conversions_(microkernels.chain) {
  const int64_t size = shape.rotation.size;
  // Up to four tensors are staged at once.
  most_rows_ = std::min(shape.rows[2], std::max<int64_t>(1, staged_floats / 2 / std::max<int64_t>(size, 1)));
  const auto staging = [&](DType dtype, int64_t width) {
    return workspace_.add(dtype == DType::f32 ? 0 : most_rows_ * width, sharing.threads);
  };
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const int64_t width = i == 0 ? size : shape.rotation.angles();
    inputs_[i] = {after.inputs[i].dtype, width, staging(after.inputs[i].dtype, width)};
  }
  staged_y_ = staging(after.output, size);
}

void Rotary::operator()(const Tensors& tensors) const {
  if (shape_.rotation.size == 0) return;
  parallel_for(sharing_, tensors.extent(0, shape_.row_count()), [&](Range rows) { run_rows(tensors, rows); });
}

RotaryRows Rotary::read(const Tensors& tensors, size_t input, const RowAxes& at, int64_t rows,
                        int64_t slot) const {
  const auto& [dtype, width, widened] = inputs_[input];
  const RowAxes& strides = shape_.strides[input];
  const int64_t first = at[0] * strides[0] + at[1] * strides[1] + at[2] * strides[2];
  const int64_t stride = strides[2];
  if (dtype == DType::f32) return {static_cast<const float*>(tensors.inputs[input]) + first, stride};

  const auto* const from = static_cast<const uint16_t*>(tensors.inputs[input]) + first;
  float* const to = widened.in(tensors, slot);
  if (stride == 0 || stride == width) {
    conversions_->widen(dtype, from, stride == 0 ? width : rows * width, to);
    return {to, stride};
  }
  for (int64_t row = 0; row < rows; ++row)
    conversions_->widen(dtype, from + row * stride, width, to + row * width);
  return {to, width};
}

void Rotary::run_rows(const Tensors& tensors, Range rows) const {
  const int64_t size = shape_.rotation.size;
  for (int64_t row = rows.begin; row < rows.end;) {
    const auto [run, along] = divide(row, shape_.rows[2]);
    const auto [outer, middle] = divide(run, shape_.rows[1]);
    const RowAxes at{outer, middle, along};
    const int64_t count = std::min({most_rows_, shape_.rows[2] - along, rows.end - row});
    const Patch patch = Patch::flat(row * size, count * size);
    float* const y = after_.place(tensors.y, patch, staged_y_.in(tensors, rows.slot)).data;
    microkernels_->rotate({read(tensors, 0, at, count, rows.slot), read(tensors, 1, at, count, rows.slot),
                           read(tensors, 2, at, count, rows.slot), y, count, shape_.rotation});
    after_.write(tensors.inputs, y, patch, tensors.y);
    row += count;
  }
}

}  // namespace temper::cpu
