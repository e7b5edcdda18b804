// The product with weights of 4 or 8 bits that are quantised in blocks.
//
// One packed form (packing.h) serves any number of rows. A few rows stream it, and unpack it in registers.
// More rows unpack a piece at a time into a panel, which all their tiles then read from L1. The arithmetic is
// in f32, with the tiles of matmul/, or in bytes, for which x is quantised in the weights' blocks. Bytes take
// so little time that up to two tiles of rows stream.
//
// A call may give the extents of a MatmulPartition.
#pragma once

#include "kernels/cpu/matmul/partition.h"
#include "kernels/cpu/nbits/packing.h"

namespace temper::cpu {

struct NbitsProduct {
  NbitsShape shape;
  Program after;
  Sharing sharing;
  Split split = Split::columns;
  bool in_bytes = false;
  Extension extension = Extension::none;
  bool is_packed = true;  // Calls take the result of `pack` as w. Otherwise each packs w, a piece at a time.
};

struct NbitsKnobs {
  int64_t mc;  // The cache blocks, in elements. `nc` is rounded up to at least one panel.
  int64_t nc;
  int64_t kc;
  int64_t prefetch_bytes;  // How far ahead in each stream.
};

class NbitsDense {
 public:
  NbitsDense(const NbitsProduct& product, const NbitsKnobs& knobs, const Microkernels& microkernels);

  int64_t packed_bytes() const { return packing_.bytes(shape_.w.lines); }
  void pack(Inputs inputs, std::byte* packed) const;

  int64_t workspace_bytes() const { return partition_.workspace.bytes(); }
  void operator()(const Tensors& tensors) const;

 private:
  // Which rows of x a slot has in its scratch memory. Its next task is likely to need the same.
  struct HeldRows {
    const void* first;
    int64_t count;
  };

  void widen_row(const std::byte* row, float* to) const;
  void prepare_rows(const std::byte* x, int64_t rows, const Tensors& tensors, int64_t slot) const;
  void run_task(const MatmulBlock& task, MatmulPartition::Place place, const Tensors& tensors,
                HeldRows& held) const;
  void stream_twice(const ProductRows& rows, const std::byte* w, int64_t columns) const;
  void multiply(const ProductRows& rows, const std::byte* w, int64_t columns, float* panel) const;
  void multiply_piece(const ProductRows& rows, WeightPiece piece, int64_t block, const std::byte* next,
                      float* panel) const;

  NbitsShape shape_;
  const Microkernels* microkernels_;
  const NbitsMicrokernels* table_;
  const MatmulTiles* float_tiles_;
  const ByteProducts* bytes_;  // Null in f32.
  int64_t panel_width_;
  BlockPacking packing_;
  MatmulPartition partition_;
  Sharing sharing_;
  NbitsKnobs knobs_;
  int64_t piece_blocks_;
  int64_t x_block_bytes_;  // As the microkernels read x.
  bool is_packed_;
  bool x_is_ready_;  // It is f32, and needs no padding.
  Workspace::Part rows_;
  Workspace::Part wide_row_;
  Workspace::Part panel_;
  Workspace::Part packed_piece_;
};

}  // namespace temper::cpu
