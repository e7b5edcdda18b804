// Cuts a batch of matrix products into blocks for threads. All the matmul kernels share it.
#pragma once

#include "kernels/cpu/leaves.h"
#include "kernels/cpu/parallel.h"
#include "kernels/shapes.h"

namespace temper::cpu {

// Which way a matrix is cut when the batch alone gives too few tasks.
enum class Split : uint8_t { columns, rows, both };

struct MatmulTensors {
  const float* a;
  const float* b;
  const float* bias;  // May be null.
  float* y;
};

class MatmulPartition {
 public:
  // Blocks start at multiples of `row_step` and `column_step`.
  MatmulPartition(MatmulShape shape, Sharing sharing, Split split, int64_t row_step, int64_t column_step);

  struct Place {
    int64_t first_column;
    int64_t slot;
  };

  void run(const MatmulTensors& tensors, FunctionRef<void(const MatmulBlock&, Place)> body) const;

  const MatmulShape& shape() const { return shape_; }

 private:
  struct Cut {
    int64_t size;
    int64_t step;
    int64_t parts = 1;

    int64_t steps() const;
    int64_t start(int64_t part) const;
  };

  MatmulShape shape_;
  Sharing sharing_;
  Cut rows_;
  Cut columns_;
};

}  // namespace temper::cpu
