// The epilogues of 8-bit products and convolutions, which make results of a tile's sums.
#include <type_traits>

#include "kernels/cpu/quantized/simd/byte_vectors.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

using First = FinishKind::First;

// A byte in the low bits of this float adds its value to it.
constexpr float byte_carrier = 0x1p23F;
// The output and the residual are prefetched this many rows ahead, which is two tiles or so.
constexpr int64_t finished_rows_ahead = 12;

// Takes the steps of FinishTerms on a row. Short products spend as long here as in their tiles, so what a
// call does not need is branched over.
template <FinishKind Kind, int Vectors>
class RowFinisher {
 public:
  using Row = Vec[Vectors];

  TEMPER_INLINE explicit RowFinisher(const SumPlace& place)
      : terms_(*place.terms), columns_(place.columns), biases_(place.column_terms->biases) {
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) multipliers_[v] =
        load(place.column_terms->multipliers + v * lanes);
    if (Kind.first == First::requantizes && !place.column_terms->only_shrinks) terms_.high = UINT8_MAX;
    shifts_ = terms_.shift != 0;
    centers_ = terms_.residual_zero_point != 0 || terms_.residual_flip != 0;
    raises_ = Kind.first != First::requantizes && terms_.low != -infinity;
    lowers_ = terms_.high != infinity;
  }

  TEMPER_INLINE void scale(Row& row) const {
    TEMPER_UNROLL for (Vec& value : row) value = to_floats(__builtin_bit_cast(Mask, value));
    if (Kind.first == First::scales || (Kind.first == First::rounds && terms_.is_real)) {
      TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) {
        row[v] = fma(row[v], multipliers_[v], load(biases_ + v * lanes));
        if (Kind.first == First::rounds) row[v] *= terms_.first_inverse_scale;
      }
    } else {
      TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) row[v] *= multipliers_[v];
    }
  }

  TEMPER_INLINE void round(Row& row) const {
    TEMPER_UNROLL for (Vec& value : row) value =
        min(splat(terms_.most), max(value, splat(terms_.least))) + rounding_addend;
    if (shifts_) {
      TEMPER_UNROLL for (Vec& value : row) value += terms_.shift;
    }
    TEMPER_UNROLL for (Vec& value : row) {
      value = Kind.stores_bytes && has_fma
                  ? fma(value, splat(terms_.scale), splat(-rounding_addend * terms_.scale))
                  : (value - rounding_addend) * terms_.scale;
    }
  }

  TEMPER_INLINE void add(Row& row, const float* residual) const {
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) row[v] =
        fma(Some{count(v)}.load(residual + v * lanes), splat(terms_.residual_scale), row[v]);
  }

  TEMPER_INLINE void add(Row& row, const uint8_t* residual) const {
    const auto add_each = [&](const auto& centered) TEMPER_INLINE {
      TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) row[v] =
          fma(centered(extend_leading_bytes(residual + v * lanes, count(v))), splat(terms_.residual_scale),
              row[v]);
    };
    if (!centers_)
      return add_each([](Bits bytes) TEMPER_INLINE { return to_floats(__builtin_bit_cast(Mask, bytes)); });
    add_each([&](Bits bytes) TEMPER_INLINE {
      return from_bits(bytes ^ (to_bits(splat(byte_carrier)) | terms_.residual_flip)) -
             (byte_carrier + terms_.residual_zero_point);
    });
  }

  TEMPER_INLINE void clamp(Row& row) const {
    if (raises_) {
      TEMPER_UNROLL for (Vec& value : row) value = max(splat(terms_.low), value);
    }
    if (lowers_) {
      TEMPER_UNROLL for (Vec& value : row) value = min(splat(terms_.high), value);
    }
  }

  TEMPER_INLINE void write(const Row& row, float* y) const {
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) Some{count(v)}.store(y + v * lanes, row[v]);
  }

  TEMPER_INLINE void write(const Row& row, uint8_t* y) const {
    Mask integers[max_panel_vectors];
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) {
      Vec value = row[v];
      if constexpr (Kind.first == First::scales) value = min(splat(UINT8_MAX), value * terms_.inverse_scale);
#if !TEMPER_AVX512 && !TEMPER_AVX2
      // On x86 a NaN, and whatever is below the integers, gives the least of them anyway.
      value = min(splat(UINT8_MAX), max(value, splat(-UINT8_MAX)));
#endif
      integers[v] = nearest_integers(value);
    }
    TEMPER_UNROLL for (int v = Vectors; v < max_panel_vectors; ++v) integers[v] = integers[v % Vectors];
    const Bits bytes =
        saturate_to_bytes(integers, Bits{} + static_cast<uint32_t>(terms_.zero_point) * 0x10001U) ^
        in_every_byte(terms_.y_flip);
    store_some_vectors<Vectors>(y, columns_, bytes);
  }

 private:
  TEMPER_INLINE int64_t count(int v) const { return v + 1 < Vectors ? lanes : columns_ - v * lanes; }

  FinishTerms terms_;
  int64_t columns_;
  const float* biases_;
  Row multipliers_;
  bool shifts_;
  bool centers_;
  bool raises_;
  bool lowers_;
};

template <int Vectors, class Element>
TEMPER_INLINE inline void prefetch_row_ahead(const Element* row, int64_t stride) {
  const uintptr_t first = address_of(row, finished_rows_ahead * stride);
  TEMPER_UNROLL for (uintptr_t at = 0; at < Vectors * lanes * sizeof(Element);
                     at += line_floats * sizeof(float)) prefetch(first + at);
}

template <FinishKind Kind, int Vectors>
void finish_sums(const SumPlace& place, const uint32_t* sums, int64_t first_row, int64_t rows,
                 int64_t pitch) {
  using Result = std::conditional_t<Kind.stores_bytes, uint8_t, float>;
  using Residual = std::conditional_t<Kind.residual == ResidualKind::bytes, uint8_t, float>;
  const RowFinisher<Kind, Vectors> finisher(place);
  const int64_t y_stride = place.y_stride;
  const int64_t residual_stride = place.residual_stride;
  auto* const results = static_cast<Result*>(place.y);
  const auto* const residuals = static_cast<const Residual*>(place.residual);
  for (int64_t number = first_row; number < first_row + rows * pitch;
       number += pitch, sums += Vectors * lanes) {
    Vec row[Vectors];
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) row[v] = load(sums + v * lanes);
    if constexpr (Kind.first != First::stores_sums) finisher.scale(row);
    if constexpr (Kind.first == First::rounds) finisher.round(row);
    if constexpr (Kind.residual != ResidualKind::none) {
      prefetch_row_ahead<Vectors>(residuals + number * residual_stride, residual_stride);
      finisher.add(row, residuals + number * residual_stride);
    }
    if constexpr (Kind.first != First::stores_sums) finisher.clamp(row);
    prefetch_row_ahead<Vectors>(results + number * y_stride, y_stride);
    finisher.write(row, results + number * y_stride);
  }
}

template <FinishKind Kind>
FinishMicrokernel finisher_of_width(int64_t columns) {
  return with_constant<1, 2, 3, 4>(
      (columns + lanes - 1) / lanes,
      []<int Vectors>(Constant<Vectors>) -> FinishMicrokernel { return finish_sums<Kind, Vectors>; });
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
    const Vec multipliers = operands.x_scale * scales / operands.y_scale;
    store(terms.multipliers + at, multipliers);
    terms.only_shrinks = (at == 0 || terms.only_shrinks) && all_below(magnitude(multipliers), 1);
    store(terms.biases + at, operands.real_bias != nullptr ? words_of(operands.real_bias) : Bits{});
  }
}

void start_library_sums(const ColumnTerms& terms, const uint32_t* from, int64_t stride,
                        const uint32_t* row_sums, int64_t rows, int64_t columns, uint32_t* to) {
  for (int64_t row = 0; row < rows; ++row, from += stride) {
    for (int64_t at = 0; at < columns; at += lanes, to += lanes) {
      const Bits sums = load<Bits>(from + at) + load<Bits>(terms.starts + at);
      store(to, row_sums == nullptr ? sums : sums - load<Bits>(terms.zero_points + at) * row_sums[row]);
    }
  }
}

}  // namespace temper::cpu::TEMPER_ISA
