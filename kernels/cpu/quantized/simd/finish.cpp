// The epilogues of 8-bit products and convolutions, which make results of a tile's sums.
#include "kernels/cpu/quantized/simd/byte_vectors.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

using First = FinishKind::First;

// Adding it rounds a small float to an integer.
constexpr float rounding_addend = 0x1.8p23F;
// A byte in the low bits of this float adds its value to it.
constexpr float byte_carrier = 0x1p23F;
// Anything above it saturates, whatever the zero point.
constexpr float past_any_byte = 1024;

// Whatever is below the integers, or a NaN, must give a very negative one. On x86 it does so anyway.
TEMPER_INLINE inline Mask integers_to_saturate(Vec value) {
#if !TEMPER_AVX512 && !TEMPER_AVX2
  value = max(value, splat(-past_any_byte));
#endif
  return nearest_integers(value);
}

// FinishTerms, as vectors.
template <FinishKind Kind>
class SumFinisher {
 public:
  TEMPER_INLINE explicit SumFinisher(const FinishTerms& terms)
      : least_(splat(terms.least)),
        most_(splat(terms.most)),
        unrounding_(splat(rounding_addend - terms.shift)),
        scale_(splat(terms.scale)),
        carrier_(to_bits(splat(byte_carrier)) | terms.residual_flip),
        residual_start_(splat(byte_carrier + terms.residual_zero_point)),
        residual_scale_(splat(terms.residual_scale)),
        low_(splat(terms.low)),
        high_(splat(terms.high)),
        inverse_scale_(splat(terms.inverse_scale)) {}

  // All the steps before the clamp. `count` lanes of the residual are read.
  TEMPER_INLINE Vec combine(Vec value, const void* residual, int64_t at, int64_t count) const {
    if constexpr (Kind.first == First::rounds)
      value = ((min(most_, max(value, least_)) + rounding_addend) - unrounding_) * scale_;
    if constexpr (Kind.residual == ResidualKind::floats)
      value = fma(Some{count}.load(static_cast<const float*>(residual) + at), residual_scale_, value);
    if constexpr (Kind.residual == ResidualKind::bytes) {
      const Bits bytes = extend_leading_bytes(static_cast<const uint8_t*>(residual) + at, count);
      value = fma(from_bits(bytes ^ carrier_) - residual_start_, residual_scale_, value);
    }
    return value;
  }

  TEMPER_INLINE Vec raise(Vec value) const { return max(low_, value); }
  TEMPER_INLINE Vec lower(Vec value) const { return min(high_, value); }

  TEMPER_INLINE Mask quantize(Vec value) const {
    if constexpr (Kind.first == First::scales) value = lower(value) * inverse_scale_;
    return integers_to_saturate(min(Kind.first == First::rounds ? high_ : splat(past_any_byte), value));
  }

 private:
  Vec least_;
  Vec most_;
  Vec unrounding_;
  Vec scale_;
  Bits carrier_;
  Vec residual_start_;
  Vec residual_scale_;
  Vec low_;
  Vec high_;
  Vec inverse_scale_;
};

template <FinishKind Kind, int Vectors, bool IsWhole>
void finish_sums(const SumPlace& given, const uint32_t* sums, int64_t first_row, int64_t rows) {
  const SumPlace place = given;
  const FinishTerms& terms = *place.terms;
  const SumFinisher<Kind> finisher(terms);
  const bool raises = Kind.first != First::requantizes && terms.low != -infinity;
  const bool lowers = !Kind.stores_bytes && terms.high != infinity;
  const Bits zero_point = Bits{} + static_cast<uint32_t>(terms.zero_point) * 0x10001U;
  const Bits flip = in_every_byte(terms.y_flip);
  const int64_t columns = IsWhole ? Vectors * lanes : place.columns;
  const auto count = [&](int v) TEMPER_INLINE { return v + 1 < Vectors ? lanes : columns - v * lanes; };
  Vec multipliers[Vectors];
  TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) multipliers[v] =
      load(place.column_terms->multipliers + v * lanes);

  for (int64_t row = first_row; row < first_row + rows; ++row, sums += Vectors * lanes) {
    Vec values[Vectors];
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) {
      values[v] = load(sums + v * lanes);
      if constexpr (Kind.first == First::stores_sums) continue;
      const Vec sum = to_floats(__builtin_bit_cast(Mask, values[v]));
      const Vec scaled = Kind.first == First::scales
                             ? fma(sum, multipliers[v], load(place.column_terms->biases + v * lanes))
                             : sum * multipliers[v];
      values[v] = finisher.combine(scaled, place.residual, row * place.residual_stride + v * lanes, count(v));
    }
    if (raises) {
      TEMPER_UNROLL for (Vec& value : values) value = finisher.raise(value);
    }
    if (lowers) {
      TEMPER_UNROLL for (Vec& value : values) value = finisher.lower(value);
    }
    if constexpr (Kind.stores_bytes) {
      Mask integers[max_panel_vectors];
      TEMPER_UNROLL for (int v = 0; v < max_panel_vectors; ++v) integers[v] =
          v < Vectors ? finisher.quantize(values[v % Vectors]) : integers[v % Vectors];
      const Bits bytes = saturate_to_bytes(integers, zero_point) ^ flip;
      uint8_t* const y = static_cast<uint8_t*>(place.y) + row * place.y_stride;
      columns == byte_lanes ? store(y, bytes) : store_leading_bytes(y, columns, bytes);
    } else {
      float* const y = static_cast<float*>(place.y) + row * place.y_stride;
      TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) Some{count(v)}.store(y + v * lanes, values[v]);
    }
  }
}

template <FinishKind Kind>
FinishMicrokernel finisher_of_width(int64_t columns) {
  return with_constant<1, 2, 3, 4>((columns + lanes - 1) / lanes, [&]<int Vectors>(Constant<Vectors>) {
    return columns == Vectors * lanes ? finish_sums<Kind, Vectors, true> : finish_sums<Kind, Vectors, false>;
  });
}

template <First Step>
FinishMicrokernel finisher_after(FinishKind kind, int64_t columns) {
  return with_constant<0, 1, 2>(static_cast<int>(kind.residual), [&]<int Number>(Constant<Number>) {
    constexpr auto residual = static_cast<ResidualKind>(Number);
    return kind.stores_bytes ? finisher_of_width<FinishKind{Step, residual, true}>(columns)
                             : finisher_of_width<FinishKind{Step, residual, false}>(columns);
  });
}

}  // namespace

FinishMicrokernel sum_finisher(FinishKind kind, int64_t columns) {
  if (kind.first == First::stores_sums) return finisher_of_width<FinishKind{First::stores_sums}>(columns);
  if (kind.first == First::requantizes)
    return finisher_of_width<FinishKind{First::requantizes, ResidualKind::none, true}>(columns);
  return kind.first == First::scales ? finisher_after<First::scales>(kind, columns)
                                     : finisher_after<First::rounds>(kind, columns);
}

// The operands of the next panel are fetched too, since in a model they come from as far as the weights.
void prepare_panel_columns(const ColumnOperands& operands, const uint32_t* sums, int64_t first,
                           int64_t columns, ColumnTerms& terms) {
  for (int64_t at = 0; at < columns; at += lanes) {
    const int64_t count = smaller(lanes, columns - at);
    const auto words_of = [&](const auto* operand) {
      prefetch(operand, first + at + columns);
      return load_leading_bytes(operand + first + at, count * static_cast<int64_t>(sizeof *operand));
    };
    const Bits zero_points =
        operands.zero_points == nullptr
            ? Bits{} + static_cast<uint32_t>(operands.zero_point)
            : (extend_leading_bytes(operands.zero_points + first + at, count) ^ operands.w_flip ^ top_bit) -
                  top_bit;
    const Bits bias = operands.integer_bias != nullptr ? words_of(operands.integer_bias) : Bits{};
    const Vec scales =
        operands.scales != nullptr ? from_bits(words_of(operands.scales)) : splat(operands.scale);
    store(terms.starts + at,
          bias - (load<Bits>(sums + at) - zero_points * operands.depth) * operands.x_zero_point);
    store(terms.zero_points + at, zero_points);
    store(terms.multipliers + at, operands.x_scale * scales / operands.y_scale);
    store(terms.biases + at, operands.real_bias != nullptr ? words_of(operands.real_bias) : Bits{});
  }
}

}  // namespace temper::cpu::TEMPER_ISA
