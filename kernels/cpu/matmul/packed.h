// The register-blocked matrix product.
//
// B is laid out in panels [K][nr], which a tile reads straight through. Constant weights are packed once, in
// a layout that depends on nr alone, so plans with other cache blocks can share them; any other B is packed a
// cache block at a time. A tile only broadcasts from A, so A can be read where it lies, and packing it is a
// knob: that only copies its rows to a pitch at which they share L1 well.
//
// Constant weights in f16, bf16 or i8 keep that dtype in their panels. So a few rows read no more memory than
// the weights take, and many rows widen each piece once. With Extension::bf16, which needs bf16 on both sides
// and a K of at most `longest_blocked_sum`, nothing is widened.
#pragma once

#include "kernels/cpu/matmul/cache_block.h"
#include "kernels/cpu/matmul/partition.h"

namespace temper::cpu {

struct PackedMatmulKnobs {
  int64_t mr;  // The tile: rows, and columns (a multiple of the lanes).
  int64_t nr;
  int64_t mc;  // The cache blocks. 0 means the whole extent.
  int64_t nc;
  int64_t kc;
  bool rows_outside;  // A tile's rows stay while the panels pass, instead of the reverse.
  bool pack_a;
  int64_t prefetch;  // 0 for none. Where a panel serves only one tile, how many steps of K ahead.
};

class PackedMatmul {
 public:
  // With `constant_b`, which needs a single B for the whole batch, calls take the result of `pack_b` as B.
  // If that B is f32, `narrowed` may name a 16-bit dtype for its panels, which must hold it exactly.
  PackedMatmul(const Matmul& matmul, const PackedMatmulKnobs& knobs, bool constant_b,
               const Microkernels& microkernels, Extension extension = Extension::none,
               std::optional<DType> narrowed = std::nullopt);

  int64_t packed_b_bytes() const;
  void pack_b(const void* b, float* packed) const;

  int64_t workspace_bytes() const { return partition_.workspace.bytes(); }
  void operator()(const Tensors& tensors) const;

 private:
  PackedMatmul(const PackedMatmulKnobs& knobs, const Matmul& matmul, bool constant_b,
               const Microkernels& microkernels, DType panel_dtype);

  int64_t packed_words(int64_t columns) const;
  void pack_panels(StridedMatrix b, MatmulPiece piece, float* wide, float* panels) const;
  const float* as_panels(StridedMatrix b, MatmulPiece piece, const Tensors& tensors, int64_t slot) const;
  StridedMatrix as_rows(StridedMatrix a, MatmulPiece piece, const Tensors& tensors, int64_t slot) const;
  Panels packed_at(const float* packed_b, int64_t column, int64_t step) const;
  Panels packed_after(const float* packed_b, int64_t column, int64_t columns, int64_t step) const;
  Upcoming upcoming_matrix(const Tensors& tensors, int64_t matrix) const;
  Upcoming upcoming_columns(const MatmulBlock& task, const MatmulBlock& block, int64_t column,
                            int64_t first_column) const;
  int64_t stream_panels(const MatmulBlock& task, MatmulPartition::Place place, const float* packed_b) const;
  void run_task(const MatmulBlock& task, MatmulPartition::Place place, const Tensors& tensors,
                const float* packed_b) const;

  MatmulPartition partition_;
  PackedMatmulKnobs knobs_;
  const Microkernels* microkernels_;
  const MatmulMicrokernels* table_;
  Tiling tiling_;
  Sharing sharing_;
  bool rectifies_;
  bool constant_b_;
  DType panel_dtype_;
  bool has_narrow_panels_;
  int64_t a_pitch_ = 0;
  Upcoming upcoming_;  // With no addresses.
  Workspace::Part a_scratch_;
  Workspace::Part b_scratch_;
  Workspace::Part wide_a_;
  Workspace::Part wide_b_;
};

}  // namespace temper::cpu
