// Loops over arrays of any length, a vector at a time, with knobs as template arguments.
#pragma once

#include "kernels/cpu/simd/vec.h"

namespace temper::cpu::TEMPER_ISA {

// The body of a loop loads and stores through a "piece", which is Full, Partial or Some. It is compiled once
// for each kind, so that whole vectors need no masks.
struct Full {
  static Vec load(const float* from, float /*fill*/ = 0) { return TEMPER_ISA::load(from); }
  static void store(float* to, Vec value) { TEMPER_ISA::store(to, value); }
};

// The first `count` lanes, at the end of an array.
struct Partial {
  int64_t count;

  Vec load(const float* from) const { return load_first(from, count); }
  Vec load(const float* from, float fill) const {
    return lane_numbers() < static_cast<int32_t>(count) ? load(from) : splat(fill);
  }
  void store(float* to, Vec value) const { store_first(to, count, value); }
};

// Full or Partial, chosen at run time. It saves compiling a long body twice.
struct Some {
  int64_t count;

  Vec load(const float* from) const { return count == lanes ? Full::load(from) : load_first(from, count); }
  void store(float* to, Vec value) const {
    count == lanes ? Full::store(to, value) : store_first(to, count, value);
  }
};

template <int N>
struct Constant {
  static constexpr int value = N;
};

// Calls body(offset, Constant<vectors>, Full or Partial) over [0, count): groups of Unroll vectors, then
// single vectors, then what is left.
template <int Unroll, class Body>
TEMPER_INLINE inline void for_vector_groups(int64_t count, const Body& body) {
  int64_t at = 0;
  for (; at + Unroll * lanes <= count; at += Unroll * lanes) body(at, Constant<Unroll>{}, Full{});
  if constexpr (Unroll > 1) {
    for (; at + lanes <= count; at += lanes) body(at, Constant<1>{}, Full{});
  }
  if (at < count) body(at, Constant<1>{}, Partial{count - at});
}

// Calls body(offset, way, Full or Partial) for each vector of [0, count). `way` is below Unroll, and is known
// when the call is compiled, so it can choose among accumulators.
template <int Unroll, class Body>
TEMPER_INLINE inline void for_vectors(int64_t count, const Body& body) {
  for_vector_groups<Unroll>(count, [&]<int Vectors>(int64_t at, Constant<Vectors>, auto piece) TEMPER_INLINE {
    TEMPER_UNROLL for (int way = 0; way < Vectors; ++way) body(at + way * lanes, way, piece);
  });
}

// A float sum takes this many terms in each lane before it moves to a double. In a long line, small terms
// would otherwise vanish against the total.
constexpr int64_t terms_a_lane = 32;

// The sum of term(offset, Full or Partial) over [0, count). Lanes past the end must give 0.
template <int Unroll = 2, class Term>
TEMPER_INLINE inline double long_sum(int64_t count, const Term& term) {
  double total = 0;
  for (int64_t start = 0; start < count; start += terms_a_lane * lanes * Unroll) {
    Vec sums[Unroll] = {};
    for_vectors<Unroll>(smaller(terms_a_lane * lanes * Unroll, count - start),
                        [&](int64_t at, int way, auto piece)
                            TEMPER_INLINE { sums[way] += term(start + at, piece); });
    TEMPER_UNROLL for (int way = 1; way < Unroll; ++way) sums[0] += sums[way];
    total += sum_lanes(sums[0]);
  }
  return total;
}

// Sums up to `lanes` lines, as long_sum does, and divides. add(line, offset, Constant<vectors>, Full or
// Partial, sums) adds the terms of a group of vectors to the first of the sums.
template <int Unroll, class Add>
TEMPER_INLINE inline Vec sum_each_line(int64_t lines, int64_t length, double divisor, const Add& add) {
  constexpr int64_t stretch = terms_a_lane * lanes * Unroll;
  const bool folds_together = length <= stretch && 2 * lines >= lanes;
  Vec unfolded[lanes];
  Vec results{};
  for (int64_t line = 0; line < lines; ++line) {
    double total = 0;
    for (int64_t start = 0; start == 0 || start < length; start += stretch) {
      Vec sums[Unroll] = {};
      for_vector_groups<Unroll>(smaller(stretch, length - start),
                                [&](int64_t at, auto vectors, auto piece)
                                    TEMPER_INLINE { add(line, start + at, vectors, piece, sums); });
      TEMPER_UNROLL for (int way = 1; way < Unroll; ++way) sums[0] += sums[way];
      unfolded[line] = sums[0];
      if (!folds_together) total += sum_lanes(sums[0]);
    }
    if (!folds_together)
      results =
          lane_numbers() == static_cast<int32_t>(line) ? splat(static_cast<float>(total / divisor)) : results;
  }
  if (!folds_together) return results;
  for (int64_t line = lines; line < lanes; ++line) unfolded[line] = Vec{};
  return fold_each(unfolded, [](Vec a, Vec b) { return a + b; }) / static_cast<float>(divisor);
}

// Turns a knob into a template argument: calls body(Constant<N>) for the N that equals `value`, or the last.
template <int First, int... Rest, class Body>
TEMPER_INLINE inline auto with_constant(int64_t value, const Body& body) {
  if constexpr (sizeof...(Rest) == 0) {
    return body(Constant<First>{});
  } else {
    return value == First ? body(Constant<First>{}) : with_constant<Rest...>(value, body);
  }
}

template <class Body>
TEMPER_INLINE inline void with_unroll(int64_t unroll, const Body& body) {
  with_constant<1, 2, 4>(unroll, body);
}

}  // namespace temper::cpu::TEMPER_ISA
