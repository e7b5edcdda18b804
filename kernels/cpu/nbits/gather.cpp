#include "kernels/cpu/nbits/gather.h"

#include <algorithm>
#include <array>

#include "kernels/cpu/nbits/stored_integers.h"

namespace temper::cpu {

QuantizedGather::QuantizedGather(const GatherQuantizedShape& shape, const Program& after, Sharing sharing,
                                 const Microkernels& microkernels)
    : shape_(shape), after_(after, microkernels), sharing_(sharing), chain_(microkernels.chain) {}

// A negative index counts from the end.
int64_t QuantizedGather::line_of(const void* indices, int64_t row) const {
  const int64_t index = shape_.index_dtype == DType::i32 ? static_cast<const int32_t*>(indices)[row]
                                                         : static_cast<const int64_t*>(indices)[row];
  return index < 0 ? index + shape_.table.lines : index;
}

bool QuantizedGather::accepts_indices(const void* indices) const {
  for (int64_t row = 0; row < shape_.indices; ++row) {
    if (const int64_t line = line_of(indices, row); line < 0 || line >= shape_.table.lines) return false;
  }
  return true;
}

float QuantizedGather::parameter(const void* parameters, DType dtype, int64_t index) const {
  if (dtype == DType::f32) return static_cast<const float*>(parameters)[index];
  float value = 0;
  chain_->widen(dtype, static_cast<const uint16_t*>(parameters) + index, 1, &value);
  return value;
}

void QuantizedGather::dequantize(Inputs inputs, int64_t line, int64_t first, int64_t count, float* to) const {
  const BlockedMatrix& table = shape_.table;
  const StoredIntegers integers(inputs[0], table.dtype);
  const bool float_zero_points = table.has_zero_points && is_float(table.zero_point_dtype);
  integers.read(line * table.depth + first, count, to);
  const auto [first_block, skipped] = divide(first, table.block_size);
  int64_t block = line * ceil_div(table.depth, table.block_size) + first_block;
  for (int64_t start = -skipped; start < count; start += table.block_size, ++block) {
    const float scale = parameter(inputs[2], table.scale_dtype, block);
    const float zero_point = float_zero_points ? parameter(inputs[3], table.zero_point_dtype, block) : 0;
    const auto origin =
        static_cast<float>(float_zero_points       ? integers.added()
                           : table.has_zero_points ? StoredIntegers(inputs[3], table.dtype)[block]
                                                   : integers.middle());
    for (int64_t k = std::max<int64_t>(start, 0), end = std::min(count, start + table.block_size); k < end;
         ++k)
      to[k] = (to[k] - origin - zero_point) * scale;
  }
}

// Executors refuse an index that is out of range. It is clamped as well, so that no data can make this read
// outside the table.
void QuantizedGather::operator()(const Tensors& tensors) const {
  const int64_t depth = shape_.table.depth;
  parallel_for(sharing_, shape_.indices, [&](Range rows) {
    alignas(cache_line_bytes) std::array<float, staged_floats> staged;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const int64_t line = std::clamp<int64_t>(line_of(tensors.inputs[1], row), 0, shape_.table.lines - 1);
      for (int64_t first = 0; first < depth; first += staged_floats) {
        const Patch patch = Patch::flat(row * depth + first, std::min(staged_floats, depth - first));
        float* const values = after_.place(tensors.y, patch, staged.data()).data;
        dequantize(tensors.inputs, line, first, patch.columns, values);
        after_.write(tensors.inputs, values, patch, tensors.y);
      }
    }
  });
}

}  // namespace temper::cpu
