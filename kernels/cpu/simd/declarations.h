// The microkernels of one instruction set. kernels/cpu/microkernels.h says what each does.
#pragma once

#include "kernels/cpu/microkernels.h"
#include "kernels/cpu/simd/vec.h"

namespace temper::cpu::TEMPER_ISA {

// A tile needs a register for each sum. It holds either a row of B or a column of A, and passes the other
// through one more register. Past 12 rows, A's rows evict each other from L1.
constexpr int max_tile_rows(int vectors) {
  const int holding_b = (registers - 1 - vectors) / vectors;
  const int holding_a = (registers - 1) / (vectors + 1);
  const int rows = holding_b > holding_a ? holding_b : holding_a;
  return rows < 12 ? rows : 12;
}

// The tiles for integers and bits need registers for more than their sums.
constexpr int word_tile_rows = 4;
constexpr int word_tile_vectors = 2;

TileMicrokernel float_tiles(int64_t rows, int64_t vectors, int64_t round_step);
TileMicrokernel integer_tiles(int64_t rows, int64_t vectors, int64_t round_step);
TileMicrokernel bit_tiles(int64_t rows, int64_t vectors, int64_t round_step);
void matmul_pack(StridedMatrix from, int64_t lines, int64_t depth, int64_t width, float* panel);
void matmul_stream(const MatmulBlock& block, DType b_dtype, int streams);
LineMicrokernels softmax_microkernels(bool logarithm);
LineMicrokernels normalization_microkernels(bool centred);
void lrn_columns(const LineBlock& given);
LineMicrokernels index_microkernels(LineOp op);
LineMicrokernels reduce_microkernels(Combine combine);
void pool_planes(const PoolBlock& block);
bool pool_small_windows(const PoolBlock& block);  // False if it has no code for that window.
void pool_channels(const PoolBlock& block);
ElementwiseMicrokernel elementwise_microkernel(Function function);
void light_steps(const LightBlock& block);
void widen(DType dtype, const void* from, int64_t count, float* to);
void narrow(DType dtype, const float* from, int64_t count, void* to);
void copy_past_cache(const float* from, int64_t count, float* to);
void resize(const ResizeBlock& given);
double peak(int64_t steps);
void sweep(SweepBlock& block);

}  // namespace temper::cpu::TEMPER_ISA
