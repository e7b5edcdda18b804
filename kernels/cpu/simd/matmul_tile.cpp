// The microkernel: Rows x Vectors sums stay in registers while K passes.
// Every smaller tile is compiled too, so an edge runs at nearly full speed and touches nothing outside Y.
#include "kernels/cpu/simd/declarations.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

template <int Rows, int Vectors>
TEMPER_INLINE inline void add_outer_product(Vec (&sums)[Rows][Vectors], const float* const (&a)[Rows], int k,
                                            const float* b) {
  if constexpr (Vectors <= Rows) {
    Vec b_row[Vectors];
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) b_row[v] = load(b + v * lanes);
    TEMPER_UNROLL for (int r = 0; r < Rows; ++r) {
      const Vec a_value = splat(a[r][k]);
      TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) add_product(sums[r][v], a_value, b_row[v]);
    }
  } else {
    Vec a_column[Rows];
    TEMPER_UNROLL for (int r = 0; r < Rows; ++r) a_column[r] = splat(a[r][k]);
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) {
      const Vec b_value = load(b + v * lanes);
      TEMPER_UNROLL for (int r = 0; r < Rows; ++r) add_product(sums[r][v], a_column[r], b_value);
    }
  }
}

template <int Rows, int Vectors, bool Prefetch>
void tile(const MatmulBlock& block) {
  constexpr int64_t width = Vectors * lanes;
  Vec sums[Rows][Vectors] = {};
  const float* a[Rows];
  TEMPER_UNROLL for (int r = 0; r < Rows; ++r) a[r] =
      static_cast<const float*>(block.a.data) + r * block.a.line_stride;
  const auto* b = static_cast<const float*>(block.b.data);
  const float* const end = b + block.depth * width;
  const int64_t a_step = block.a.depth_stride;

  // The loop's own instructions cost 5% when another thread shares the core. A tile that prefetches is
  // waiting for memory instead.
  if constexpr (!Prefetch) {
    constexpr int steps = 4;
    for (const float* stop = a_step == 1 ? end - block.depth % steps * width : b; b != stop;
         b += steps * width) {
      TEMPER_UNROLL for (int k = 0; k < steps; ++k) add_outer_product(sums, a, k, b + k * width);
      TEMPER_UNROLL for (const float*& row : a) {
        row += steps;
        // Hides how the rows are related. Otherwise g++ keeps an offset for every row and step, and spills
        // them.
        asm("" : "+r"(row));
      }
    }
  }
  for (const int64_t ahead = block.prefetch; b != end; b += width) {
    if constexpr (Prefetch) {
      TEMPER_UNROLL for (int64_t at = 0; at < width; at += line_floats) prefetch(b + at, ahead);
    }
    add_outer_product(sums, a, 0, b);
    TEMPER_UNROLL for (const float*& row : a) row += a_step;
  }

  // What the sums are added to comes last, so that waiting for it overlaps the loop above.
  float* const y = block.y;
  const int64_t y_stride = block.y_stride;
  const int64_t last_lanes = block.columns - (width - lanes);
  const float* const start = block.accumulate ? y : block.bias;
  const int64_t start_stride = block.accumulate ? y_stride : 0;
  TEMPER_UNROLL for (int r = 0; r < Rows; ++r) {
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) {
      const bool full = v + 1 < Vectors || last_lanes == lanes;
      Vec sum = sums[r][v];
      if (start != nullptr) {
        const float* from = start + r * start_stride + v * lanes;
        sum += full ? load(from) : load_first(from, last_lanes);
      }
      float* to = y + r * y_stride + v * lanes;
      full ? store(to, sum) : store_first(to, last_lanes, sum);
    }
  }
}

struct Tiles {
  MatmulLeaf leaves[max_tile_vectors + 1][max_tile_rows(1) + 1][2] = {};

  template <int Rows = 1, int Vectors = 1>
  constexpr Tiles& fill() {
    leaves[Vectors][Rows][0] = tile<Rows, Vectors, false>;
    leaves[Vectors][Rows][1] = tile<Rows, Vectors, true>;
    if constexpr (Rows < max_tile_rows(Vectors)) {
      fill<Rows + 1, Vectors>();
    } else if constexpr (Vectors < max_tile_vectors) {
      fill<1, Vectors + 1>();
    }
    return *this;
  }
};

constexpr Tiles tiles = Tiles().fill();

}  // namespace

MatmulLeaf matmul_tile(int rows, int vectors, bool prefetch) {
  return tiles.leaves[vectors][rows][prefetch ? 1 : 0];
}

}  // namespace temper::cpu::TEMPER_ISA
