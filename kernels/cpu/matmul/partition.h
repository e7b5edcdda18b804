// What all the matmul kernels share: it cuts the batch into blocks for threads, and
// takes each finished block through the output's chain while it is still in cache.
//
// A call may give three extents: the number of matrices, M and N. Blocks and strides stay as they were made.
#pragma once

#include <optional>

#include "kernels/cpu/matmul/operand.h"
#include "kernels/cpu/tensors.h"

namespace temper::cpu {

// Which way a matrix is cut when the batch alone gives too few tasks.
enum class Split : uint8_t { columns, rows, both };

// For a kernel that adds along K in blocks of some hundreds of terms.
constexpr int64_t longest_blocked_sum = 32768;

// A and B are the first two inputs.
struct Matmul {
  MatmulShape shape;
  std::optional<size_t>
      bias;  // An input with a value for each column, which the microkernels add themselves.
  Program after;
  Sharing sharing;
  Split split = Split::columns;
  bool rectify = false;  // The kernel's own microkernels apply a relu before `after`.
  bool b_is_first = false;
};

class MatmulPartition {
 public:
  struct Needs {
    int64_t row_step;  // Blocks start at multiples of these.
    int64_t column_step;
    bool wide_a;  // Otherwise the kernel gets A as it is stored, as it always does B.
    // The most steps of K that the kernel adds accurately. It gets a longer sum of floats in parts, which are
    // added here.
    int64_t longest_sum;
    bool fills_rounded = false;  // The kernel heeds MatmulBlock::rounded.
  };

  MatmulPartition(const Matmul& matmul, Needs needs, const Microkernels& microkernels);

  const void* a_of(const Tensors& tensors) const { return tensors.inputs[matmul_.b_is_first ? 1 : 0]; }
  const void* b_of(const Tensors& tensors) const { return tensors.inputs[matmul_.b_is_first ? 0 : 1]; }

  struct Place {
    int64_t first_column;
    int64_t first_step;
    int64_t slot;
    int64_t next_matrix;  // Of the batch, if blocks are whole matrices and there is another; or else 0.
  };

  void run(const Tensors& tensors, FunctionRef<void(const MatmulBlock&, Place)> body) const;

  const MatmulShape& shape() const { return matmul_.shape; }

  // A kernel adds its own parts.
  Workspace workspace;

 private:
  struct Cut {
    int64_t size;
    int64_t step;
    int64_t parts = 1;
    int64_t block = 0;  // The most that is widened at once, or computed before the chain runs.

    int64_t steps() const;
    int64_t start(int64_t part) const;
  };

  struct Grid {
    int64_t matrices;
    Cut rows;
    Cut columns;
  };

  void cut_into_tasks(Grid& grid) const;
  void cut_into_blocks();
  void run_grid(const Grid& grid, const Tensors& tensors,
                FunctionRef<void(const MatmulBlock&, Place)> body) const;
  void run_item(const Grid& grid, const Tensors& tensors, int64_t item, int64_t slot,
                FunctionRef<void(const MatmulBlock&, Place)> body) const;

  const float* bias_at(const Tensors& tensors, int64_t column, int64_t columns, int64_t slot) const;
  void run_in_parts(MatmulBlock block, Place place, const Tensors& tensors,
                    FunctionRef<void(const MatmulBlock&, Place)> body) const;

  Matmul matmul_;
  const Microkernels* microkernels_;

  bool widens_a_;
  Chain after_;
  bool is_staged_;
  bool is_rounded_;  // By the kernel, which leaves nothing for the chain.
  bool widens_bias_;
  int64_t part_depth_;  // 0 if sums are whole.
  Grid grid_;
  Workspace::Part wide_a_part_;
  Workspace::Part wide_bias_;
  Workspace::Part partial_y_;
  Workspace::Part staged_y_;
};

}  // namespace temper::cpu
