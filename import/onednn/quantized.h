// The primitives whose numbers are quantised: products and convolutions of bytes, and products of floats with
// weights that have scales by block.
#pragma once

#include "import/onednn/primitive.h"

namespace temper::importer {

// A product of signed bytes with no zero points is not among them, since `dense` takes it.
bool has_quantized_data(const Primitive& primitive);

// Adds integer_OP or quantized_OP, where OP is dense or conv. `column_mask` has the axes of the weights
// that count columns.
void add_quantized_op(WorkloadBuilder& builder, const Primitive& primitive, std::string_view op,
                      const TensorType& weights, int64_t columns, int64_t column_mask,
                      const std::string& attributes);

// Nothing unless its data or its blocks of weights are quantised. The dtypes in `product` are ignored.
std::optional<WorkloadBuilder> quantized_product(const Primitive& primitive, const MatrixProduct& product,
                                                 int64_t column_mask);

// Adds the post-ops of a primitive with quantised data, and gives the result the destination's dtype.
void finish_quantized(WorkloadBuilder& builder, const Primitive& primitive, const AxisOrder& order);

}  // namespace temper::importer
