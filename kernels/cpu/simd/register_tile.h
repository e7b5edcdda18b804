// A register tile: Rows x Vectors sums that stay in registers while their terms pass. Products and
// convolutions differ in where its rows come from, and in how it ends.
#pragma once

#include "kernels/cpu/simd/loops.h"

namespace temper::cpu::TEMPER_ISA {

// A tile needs a register for each sum. It holds either a row of B or a column of A, and passes the other
// through one more register. Past 12 rows, A's rows evict each other from L1.
constexpr int max_tile_rows(int vectors) {
  const int holding_b = (registers - 1 - vectors) / vectors;
  const int holding_a = (registers - 1) / (vectors + 1);
  const int rows = holding_b > holding_a ? holding_b : holding_a;
  return rows < 12 ? rows : 12;
}

// What a tile does with two words: here each is one float.
struct FloatProducts {
  TEMPER_INLINE static void add(Vec& sum, Vec a, Vec b) { add_product(sum, a, b); }
};

// One step of each sum. `a.broadcast(row, k)` gives the left factors, and `b(vector)` the right ones, once
// each.
template <class Products = FloatProducts, int Rows, int Vectors, class Left, class Right>
TEMPER_INLINE inline void add_outer_product_of(Vec (&sums)[Rows][Vectors], const Left& a, int k,
                                               const Right& b) {
  if constexpr (Vectors <= Rows) {
    Vec b_row[Vectors];
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) b_row[v] = b(v);
    TEMPER_UNROLL for (int r = 0; r < Rows; ++r) {
      const Vec a_value = a.broadcast(r, k);
      TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) Products::add(sums[r][v], a_value, b_row[v]);
    }
  } else {
    Vec a_column[Rows];
    TEMPER_UNROLL for (int r = 0; r < Rows; ++r) a_column[r] = a.broadcast(r, k);
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) {
      const Vec b_value = b(v);
      TEMPER_UNROLL for (int r = 0; r < Rows; ++r) Products::add(sums[r][v], a_column[r], b_value);
    }
  }
}

template <class Products = FloatProducts, int Rows, int Vectors, class Left>
TEMPER_INLINE inline void add_outer_product(Vec (&sums)[Rows][Vectors], const Left& a, int k,
                                            const float* b) {
  add_outer_product_of<Products>(sums, a, k, [b](int v) TEMPER_INLINE { return load(b + v * lanes); });
}

// Calls body(sum, its place in memory, Full or Last). The last vector of each row gets `last`.
template <int Rows, int Vectors, class Float, class Last, class Body>
TEMPER_INLINE inline void for_tile(Vec (&sums)[Rows][Vectors], Float* row, int64_t stride, Last last,
                                   const Body& body) {
  TEMPER_UNROLL for (int r = 0; r < Rows; ++r) {
    TEMPER_UNROLL for (int v = 0; v + 1 < Vectors; ++v) body(sums[r][v], row + v * lanes, Full{});
    body(sums[r][Vectors - 1], row + (Vectors - 1) * lanes, last);
    if (r + 1 < Rows) row = opaque(row + stride);
  }
}

}  // namespace temper::cpu::TEMPER_ISA
