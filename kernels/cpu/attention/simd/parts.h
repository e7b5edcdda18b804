// What the microkernels of attention share: rows of any dtype, and the steps of an online softmax.
#pragma once

#include "kernels/cpu/attention/microkernels.h"
#include "kernels/cpu/simd/narrow_types.h"
#include "kernels/cpu/simd/quick_powers.h"

namespace temper::cpu::TEMPER_ISA {

// A boolean of a mask, which is widened to what it adds to a score.
enum class TakesPart : int8_t {};

inline Vec widened(const TakesPart* from) {
  return sign_extend(reinterpret_cast<const int8_t*>(from)) != 0 ? Vec{} : splat(-infinity);
}

// Calls body.operator()<Stored>() with the type that holds the dtype.
template <class Body>
TEMPER_INLINE inline void with_float_type(DType dtype, const Body& body) {
  if (dtype == DType::f32) return body.template operator()<float>();
  dtype == DType::f16 ? body.template operator()<Half>() : body.template operator()<Brain>();
}

template <class Body>
TEMPER_INLINE inline void with_mask_type(DType dtype, const Body& body) {
  dtype == DType::boolean ? body.template operator()<TakesPart>() : with_float_type(dtype, body);
}

template <class Stored>
void store_some_narrowed(Stored* to, int64_t count, Vec value) {
  if (count == lanes) return store_narrowed(to, value);
  Stored whole[lanes];
  store_narrowed(whole, value);
  __builtin_memcpy(to, whole, count * sizeof(Stored));
}

// `count` lanes, from element `at` of a row on.
TEMPER_INLINE inline void store_in_row(void* row, DType dtype, int64_t at, int64_t count, Vec value) {
  if (dtype == DType::f32) return Some{count}.store(static_cast<float*>(row) + at, value);
  dtype == DType::f16 ? store_some_narrowed(static_cast<Half*>(row) + at, count, value)
                      : store_some_narrowed(static_cast<Brain*>(row) + at, count, value);
}

TEMPER_INLINE inline Vec within(Full /*piece*/, Vec value, Vec /*fill*/) { return value; }
TEMPER_INLINE inline Vec within(Partial piece, Vec value, Vec fill) {
  return lane_numbers() < static_cast<int32_t>(piece.count) ? value : fill;
}

TEMPER_INLINE inline int64_t in_whole_vectors(int64_t count) { return (count + lanes - 1) / lanes * lanes; }

TEMPER_INLINE inline Vec soft_capped(Vec score, float cap) {
  return cap * hyperbolic_tangent(score * (1 / cap));
}

// What is taken from each score. While all of a query's keys are masked, their weights must be 0, and
// -inf - -inf is NaN.
TEMPER_INLINE inline Vec shift_for(Vec top) { return top == -infinity ? Vec{} : top; }

TEMPER_INLINE inline Vec weight_of(Vec score, Vec shift) { return exponential_to_one(score - shift); }

// For weights, which are never negative.
TEMPER_INLINE inline Vec zero_if_nan(Vec weight) { return max(weight, Vec{}); }

void load_panel_queries(const QueryPanel& panel, ListedRows q, float scale);
void add_panel_keys(const QueryPanel& panel, const PanelStep& step);
bool store_panel_results(const QueryPanel& panel, const float* factors, void* const* y, DType dtype,
                         int64_t count);
void add_panel_mask(const QueryPanel& panel, int64_t begin, int64_t end);
void summarize_mask_strips(ListedRows mask, int64_t rows, int64_t keys, MaskStrip* strips);
void decode_keys(const DecodingStep& step);

}  // namespace temper::cpu::TEMPER_ISA
