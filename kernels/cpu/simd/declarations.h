// The leaves of one instruction set. kernels/cpu/leaves.h says what each does.
#pragma once

#include "kernels/cpu/leaves.h"
#include "kernels/cpu/simd/vec.h"

namespace temper::cpu::TEMPER_ISA {

// A tile needs a register for each sum. It holds either a row of B or a column of A, and passes the other
// through one more register. Past 12 rows, the addresses of A's rows no longer fit in general registers.
constexpr int max_tile_rows(int vectors) {
  const int holding_b = (registers - 1 - vectors) / vectors;
  const int holding_a = (registers - 1) / (vectors + 1);
  const int rows = holding_b > holding_a ? holding_b : holding_a;
  return rows < 12 ? rows : 12;
}

MatmulLeaf matmul_tile(int rows, int vectors, bool prefetch);
void matmul_pack(StridedMatrix from, int64_t lines, int64_t depth, int64_t width, float* panel);
void matmul_stream(const MatmulBlock& block, int streams);
void softmax_rows(const LineBlock& block);
void softmax_columns(const LineBlock& block);
void sum_rows(const LineBlock& block);
void sum_columns(const LineBlock& block);
void pool_planes(const PoolBlock& block);
void pool_channels(const PoolBlock& block);
void elementwise(const ElementwiseBlock& block);
double peak(int64_t steps);

}  // namespace temper::cpu::TEMPER_ISA
