// Covers one cache block of a matrix product with register tiles.
//
// Data does not wait to be asked for. While the tiles work on one piece, they share the job of prefetching
// the next: the weights' next panel, or the batch's next matrix, or else the next rows of A.
#pragma once

#include <array>

#include "kernels/cpu/matmul/microkernels.h"

namespace temper::cpu {

struct Tiling {
  const MatmulTiles* tiles;
  int lanes;
  int64_t mr;  // The rest are as in PackedMatmulKnobs.
  int64_t nr;
  bool rows_outside;
  int64_t prefetch;
};

// Panels of B. They start `panel_depth` steps of K apart, and are entered at `first_step`.
struct Panels {
  const float* data;  // Null for none.
  int64_t panel_depth;
  int64_t first_step;
};

// Stretches of memory that tiles prefetch one after the other, and use up.
struct Upcoming {
  std::array<const float*, 2> starts{};
  std::array<int64_t, 2> floats{};
  int64_t round_step = 0;
};

struct CacheBlock {
  const MatmulBlock& block;  // Its A is contiguous along K, and its B is not read.
  Panels panels;
  bool is_resident;  // The panels have just been read or written.
  Panels next;       // What the following block will read, if that is other weights.
  bool rectify;
};

void run_cache_block(const CacheBlock& work, const Tiling& tiling, Upcoming& upcoming);

// Panels of floats in a narrower dtype than f32. The first tile of each widens it for the others.
struct NarrowPanels {
  const MatmulMicrokernels* table;
  DType dtype;
  float* wide;  // Room for a panel of the block, unless one widening tile has all the rows.
};

void run_narrow_block(const CacheBlock& work, const Tiling& tiling, const NarrowPanels& narrow);

}  // namespace temper::cpu
