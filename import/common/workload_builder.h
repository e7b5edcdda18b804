// Builds a workload's text, such as `dense 3x7 5x7 then relu`, an op at a time, for the parsers of logs.
//
// The text is then parsed like any that a user typed, so the ops' schemas check it and give its canonical
// form.
#pragma once

#include "core/tensor/tensor.h"
#include "schedules/ops/geometry.h"

namespace temper::importer {

// As other libraries state it: the axes are in this order, and strides say how each matrix is stored.
struct MatrixProduct {
  TensorType a;                    // [..., M, K]
  TensorType b;                    // [..., K, N]
  std::vector<TensorType> others;  // The scale and the bias, if any.
  std::optional<DType> output;
  double alpha = 1;
  double beta = 1;
};

class WorkloadBuilder {
 public:
  // `input` is the first op's first input.
  explicit WorkloadBuilder(const TensorType& input)
      : shape(input.shape), dtype(input.dtype), input_(input.text()) {}

  // A dense, or a batch_matmul if there is a batch.
  explicit WorkloadBuilder(const MatrixProduct& product);

  // `rest` is the other inputs and the attributes.
  WorkloadBuilder& then(std::string_view op, std::string_view rest = "");

  // The other input has the result's dtype.
  WorkloadBuilder& combine(std::string_view op, const Shape& other);

  // Adds nothing if the result already has that dtype.
  WorkloadBuilder& cast(DType to);

  std::string text() const;

  // Of the result. Whoever adds an op that changes them sets them.
  Shape shape;
  DType dtype;

 private:
  std::string input_;
  std::string text_;
};

// By temper's name or oneDNN's. Rejects one that no op takes.
DType dtype_named(std::string_view name);

// The sizes of a tensor whose axes are stored in this order.
Shape in_order(const Shape& shape, const AxisOrder& order);

// Of a tensor that is stored in this order, with no gaps.
Shape strides_for(const Shape& shape, const AxisOrder& order);

}  // namespace temper::importer
