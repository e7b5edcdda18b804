// The table of attention, and its plain loops over rows.
#include "kernels/cpu/attention/simd/parts.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

void widen_stored_rows(StoredRows from, int64_t rows, int64_t columns, float factor, float* to) {
  with_float_type(from.dtype, [&]<class Stored>() TEMPER_INLINE {
    for (int64_t row = 0; row < rows; ++row, to += in_whole_vectors(columns)) {
      const Stored* const x = static_cast<const Stored*>(from.data) + row * from.stride;
      for_vectors<1>(columns, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
        prefetch(x + at, 8 * from.stride);
        store(to + at, load_widened(x + at, piece) * factor);
      });
    }
  });
}

void combine_weighted_rows(const float* from, int64_t stride, const float* factors, int64_t rows,
                           int64_t columns, void* to, DType dtype) {
  for (int64_t at = 0; at < columns; at += lanes) {
    Vec sum{};
    for (int64_t row = 0; row < rows; ++row)
      sum = fma(load(from + row * stride + at), splat(factors[row]), sum);
    store_in_row(to, dtype, at, smaller(lanes, columns - at), sum);
  }
}

// Without their signs, floats are ordered as their bits are, and NaNs come last.
float largest_in_rows(const float* from, int64_t stride, int64_t rows, int64_t columns) {
  const auto greater = [](auto a, auto b) TEMPER_INLINE { return a > b ? a : b; };
  Bits most{};
  for (int64_t row = 0; row < rows; ++row) {
    for_vectors<1>(columns, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
      most = greater(most, to_bits(magnitude(piece.load(from + row * stride + at))));
    });
  }
  uint32_t bits = 0;
  for (int lane = 0; lane < lanes; ++lane) bits = greater(bits, most[lane]);
  return __builtin_bit_cast(float, bits);
}

}  // namespace

constexpr AttentionMicrokernels attention_microkernels{
    {load_panel_queries, add_panel_keys, store_panel_results, summarize_mask_strips},
    decode_keys,
    widen_stored_rows,
    combine_weighted_rows,
    largest_in_rows};
extern constinit const FamilyTable attention_table(attention_microkernels);

}  // namespace temper::cpu::TEMPER_ISA
