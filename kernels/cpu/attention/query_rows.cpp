#include "kernels/cpu/attention/query_rows.h"

#include <algorithm>

namespace temper::cpu {
namespace {

// An empty input may have no address, so this is done on numbers.
uintptr_t attention_row(const void* data, const HeadStrides& strides, int64_t entry, int64_t head) {
  return reinterpret_cast<uintptr_t>(data) +
         strides.row_start(entry, head, 0) * attention_bytes(strides.dtype);
}

template <class Pointer>
Pointer attention_pointer(uintptr_t address) {
  return reinterpret_cast<Pointer>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

KeyHead::KeyHead(const AttentionShape& shape, const Tensors& tensors, int64_t number_in_batch)
    : number(number_in_batch), valid(shape.sizes.keys) {
  const Division place = divide(number, shape.sizes.kv_heads);
  entry = place.quotient;
  first_head = place.remainder * shape.sizes.group();
  const auto rows_of = [&](size_t input, const HeadStrides& strides) {
    const uintptr_t first = attention_row(tensors.inputs[input], strides, entry, place.remainder);
    return StoredRows{attention_pointer<const void*>(first), strides.row, strides.dtype};
  };
  k = rows_of(1, shape.k);
  v = rows_of(2, shape.v);
  if (!shape.visibility.lengths) return;
  const void* const lengths = tensors.inputs[shape.lengths_input()];
  valid = std::clamp<int64_t>(shape.visibility.lengths == DType::i32
                                  ? static_cast<const int32_t*>(lengths)[entry]
                                  : static_cast<const int64_t*>(lengths)[entry],
                              0, valid);
}

QueryRows::QueryRows(const AttentionShape& shape, const Tensors& tensors, const KeyHead& head, int64_t first,
                     int64_t row_count, int64_t padded)
    : count(row_count) {
  const int64_t group = shape.sizes.group();
  const Division start = divide(first, group);
  const auto list = [&]<class Pointer>(Pointer* rows, const void* data, const HeadStrides& strides) {
    const int64_t head_bytes = strides.head * attention_bytes(strides.dtype);
    const int64_t row_bytes = strides.row * attention_bytes(strides.dtype);
    uintptr_t position =
        attention_row(data, strides, head.entry, head.first_head) + start.quotient * row_bytes;
    if (group == 1) {
      for (int64_t row = 0; row < row_count; ++row)
        rows[row] = attention_pointer<Pointer>(position + row * row_bytes);
    } else {
      for (int64_t row = 0, member = start.remainder; row < row_count; ++row) {
        rows[row] = attention_pointer<Pointer>(position + member * head_bytes);
        if (++member == group) member = 0, position += row_bytes;
      }
    }
    std::fill(rows + row_count, rows + padded, rows[row_count - 1]);
  };
  list(q.data(), tensors.inputs[0], shape.q);
  list(y.data(), tensors.y, shape.y);
  if (shape.mask) list(mask.data(), tensors.inputs[3], *shape.mask);

  KeyRange seen{0, head.valid};
  int64_t row = 0;
  for (int64_t query = start.quotient, member = start.remainder;
       shape.visibility.is_causal && row < row_count; ++row) {
    seen = shape.keys_seen(query, head.valid);
    begins[row] = static_cast<int32_t>(seen.begin);
    ends[row] = static_cast<int32_t>(seen.end);
    if (++member == group) member = 0, ++query;
  }
  std::fill(begins.data() + row, begins.data() + padded, static_cast<int32_t>(seen.begin));
  std::fill(ends.data() + row, ends.data() + padded, static_cast<int32_t>(seen.end));
}

}  // namespace temper::cpu
