#include "kernels/cpu/sort/top_k.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "core/tensor/element.h"
#include "kernels/cpu/integer_types.h"

namespace temper::cpu {
namespace {

// Elements of every dtype are compared by an integer key, which is greater for the better one.
struct Ranked {
  int64_t key;
  int64_t position;

  // Whether it comes first in the output. So the front of a heap is its worst.
  bool operator<(const Ranked& other) const {
    return key != other.key ? key > other.key : position < other.position;
  }
};

void replace_worst(std::span<Ranked> heap, Ranked better) {
  std::pop_heap(heap.begin(), heap.end());
  heap.back() = better;
  std::push_heap(heap.begin(), heap.end());
}

template <class KeyAt>
void select_by_keys(int64_t length, const KeyAt& key_at, std::span<Ranked> heap) {
  using Key = decltype(key_at(0));
  constexpr int64_t block = 32;
  const int64_t k = std::ssize(heap);
  for (int64_t i = 0; i < k; ++i) heap[i] = {key_at(i), i};
  std::make_heap(heap.begin(), heap.end());
  for (int64_t at = k; at < length; at += block) {
    const int64_t end = std::min(length, at + block);
    const auto worst = static_cast<Key>(heap.front().key);
    int better = 0;
    for (int64_t i = at; i < end; ++i) better += key_at(i) > worst ? 1 : 0;
    for (int64_t i = at; better > 0; ++i) {
      const Key key = key_at(i);
      if (key <= worst) continue;
      if (key > heap.front().key) replace_worst(heap, {key, i});
      --better;
    }
  }
  std::sort(heap.begin(), heap.end());
}

// Puts the best elements of the line that starts at `x` in `heap`, in order.
void select_in_line(const TopKShape& shape, DType dtype, const void* x, std::span<Ranked> heap) {
  const int64_t length = shape.axis.length;
  const int64_t stride = shape.axis.inner;
  const int32_t flip = shape.largest ? 0 : -1;
  // The two zeros get one key, and so do all NaNs.
  const auto select_floats = [&]<class Bits>(Bits infinity) {
    const auto key_at = [=](int64_t i) {
      Bits bits;
      std::memcpy(&bits, static_cast<const Bits*>(x) + i * stride, sizeof(bits));
      const int32_t magnitude = bits & std::numeric_limits<Bits>::max();
      const int32_t key = bits < 0 ? -magnitude : magnitude;
      return (magnitude > infinity ? std::numeric_limits<int32_t>::max() : key) ^ flip;
    };
    select_by_keys(length, key_at, heap);
  };
  if (dtype == DType::f32) return select_floats(int32_t{0x7f800000});
  if (is_float(dtype)) return select_floats(static_cast<int16_t>(dtype == DType::f16 ? 0x7c00 : 0x7f80));
  with_integer_type(dtype, [&]<class Stored>(Stored) {
    select_by_keys(length, [=](int64_t i) { return static_cast<const Stored*>(x)[i * stride] ^ flip; }, heap);
  });
}

}  // namespace

TopK::TopK(const TopKShape& shape, const Program& after, Sharing sharing, const Microkernels& microkernels)
    : shape_(shape), dtype_(after.inputs[0].dtype), after_(after, microkernels), sharing_(sharing) {
  if (product(after.shape) == 0) {
    shape_.axis.outer = 0;
    return;
  }
  heap_ = workspace_.add(shape.k * static_cast<int64_t>(sizeof(Ranked)) / float_bytes, sharing.threads);
  staged_y_ = workspace_.add(after_.is_plain() ? 0 : shape.k, sharing.threads);
}

void TopK::operator()(const Tensors& tensors) const {
  parallel_for(sharing_, shape_.axis.outer * shape_.axis.inner, [&](Range lines) {
    for (int64_t line = lines.begin; line < lines.end; ++line) run_line(tensors, line, lines.slot);
  });
}

void TopK::run_line(const Tensors& tensors, int64_t line, int64_t slot) const {
  const int64_t k = shape_.k;
  const int64_t inner = shape_.axis.inner;
  const int64_t size = size_of(dtype_);
  const auto [outer, column] = divide(line, inner);
  const std::byte* const x =
      static_cast<const std::byte*>(tensors.inputs[0]) + (outer * shape_.axis.length * inner + column) * size;
  const std::span best(reinterpret_cast<Ranked*>(heap_.in(tensors, slot)), static_cast<size_t>(k));
  select_in_line(shape_, dtype_, x, best);

  const Patch output{outer * k * inner + column, k, 1, inner};
  auto* const indices = static_cast<int64_t*>(tensors.further_outputs[0]) + output.at;
  for (int64_t i = 0; i < k; ++i) indices[i * inner] = best[i].position;
  if (!is_float(dtype_)) {
    std::byte* const y = static_cast<std::byte*>(tensors.y) + output.at * size;
    for (int64_t i = 0; i < k; ++i)
      std::memcpy(y + i * inner * size, x + best[i].position * inner * size, size);
    return;
  }
  const Rows<float> y = after_.place(tensors.y, output, staged_y_.in(tensors, slot));
  for (int64_t i = 0; i < k; ++i)
    y.data[i * y.stride] = static_cast<float>(read_element(x, dtype_, best[i].position * inner));
  after_.write(tensors.inputs, y.data, output, tensors.y);
}

}  // namespace temper::cpu
