#include "kernels/cpu/append/append.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace temper::cpu {
namespace {

// The knobs are for the copy of the whole cache. The new rows are shared among threads only if they take
// several times the microsecond or two that this costs.
constexpr int64_t least_appended_bytes_to_share = int64_t{1} << 17;

}  // namespace

Append::Append(AppendShape shape, AppendDTypes dtypes, Sharing sharing, const Microkernels& microkernels)
    : shape_(std::move(shape)),
      dtypes_(dtypes),
      element_bytes_(size_of(dtypes.y)),
      matrices_(product(shape_.matrices)),
      matrices_an_entry_(product(std::span(shape_.matrices).subspan(1))),
      sharing_(sharing),
      conversions_(microkernels.chain) {
  if (matrices_ * shape_.rows * shape_.size * element_bytes_ >= least_appended_bytes_to_share)
    row_sharing_ = sharing;
}

int64_t Append::position_of(const void* positions, int64_t entry) const {
  const int64_t at = shape_.shares_position ? 0 : entry;
  return dtypes_.positions == DType::i64 ? static_cast<const int64_t*>(positions)[at]
                                         : static_cast<const int32_t*>(positions)[at];
}

bool Append::accepts_indices(const void* positions) const {
  const int64_t last = greatest_position(shape_.capacity, shape_.rows, shape_.circular);
  for (int64_t entry = 0; entry < shape_.matrices.front(); ++entry) {
    if (const int64_t position = position_of(positions, entry); position < 0 || position > last) return false;
  }
  return true;
}

void Append::copy(DType dtype, const void* from, int64_t from_at, void* y, int64_t y_at,
                  int64_t count) const {
  const auto* const source = static_cast<const std::byte*>(from);
  std::byte* const to = static_cast<std::byte*>(y) + y_at * element_bytes_;
  if (dtype == dtypes_.y) {
    std::memcpy(to, source + from_at * element_bytes_, count * element_bytes_);
    return;
  }
  std::array<float, max_chunk> widened;
  for (int64_t at = 0; at < count; at += max_chunk) {
    const int64_t length = std::min(max_chunk, count - at);
    conversions_->widen(dtype, source + (from_at + at) * size_of(dtype), length, widened.data());
    conversions_->narrow(dtypes_.y, widened.data(), length, to + at * element_bytes_);
  }
}

void Append::write_rows(const Tensors& tensors, int64_t matrix) const {
  const int64_t capacity = shape_.capacity;
  const int64_t size = shape_.size;
  const int64_t stride = shape_.new_strides.back();
  const int64_t start =
      offset_of(matrix, shape_.matrices, std::span(shape_.new_strides).first(shape_.matrices.size()));
  // Writes those new rows that fall inside the cache if the first goes to `position`.
  const auto write_from = [&](int64_t position) {
    const int64_t first = std::max<int64_t>(0, -position);
    const int64_t end = std::min(shape_.rows, capacity - position);
    const int64_t together = stride == size ? end - first : 1;
    for (int64_t row = first; row < end; row += together) {
      copy(dtypes_.added, tensors.inputs[1], start + row * stride, tensors.y,
           (matrix * capacity + position + row) * size, together * size);
    }
  };
  const int64_t position = position_of(tensors.inputs[2], divide(matrix, matrices_an_entry_).quotient);
  if (shape_.has_end) {
    const int64_t first = std::max<int64_t>(0, std::min(position, capacity) + shape_.rows);
    const int64_t end = std::min(position_of(tensors.inputs[3], 0), capacity);
    if (first < end) {
      std::memset(static_cast<std::byte*>(tensors.y) + (matrix * capacity + first) * size * element_bytes_, 0,
                  (end - first) * size * element_bytes_);
    }
  }
  if (!shape_.circular) return write_from(std::clamp(position, -capacity, capacity));
  const int64_t wrapped = position % capacity;
  write_from(wrapped);
  write_from(wrapped < 0 ? wrapped + capacity : wrapped - capacity);
}

void Append::operator()(const Tensors& tensors) const {
  const int64_t elements = matrices_ * shape_.capacity * shape_.size;
  if (elements == 0) return;
  if (tensors.y != tensors.inputs[0]) {
    parallel_for(sharing_, elements, [&](Range range) {
      copy(dtypes_.cache, tensors.inputs[0], range.begin, tensors.y, range.begin, range.end - range.begin);
    });
  }
  parallel_for(row_sharing_, matrices_, [&](Range range) {
    for (int64_t matrix = range.begin; matrix < range.end; ++matrix) write_rows(tensors, matrix);
  });
}

}  // namespace temper::cpu
