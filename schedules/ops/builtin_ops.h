// The built-in schemas, and the geometry that kernels need from a stage of each family.
#pragma once

#include "schedules/ops/op_table.h"

namespace temper {

// The dtypes that the built-in kernels compute in.
inline std::vector<DType> floats() { return {DType::f32}; }

void add_matmul_ops(OpTable& ops);
void add_softmax_ops(OpTable& ops);
void add_reduce_ops(OpTable& ops);
void add_pool_ops(OpTable& ops);
void add_injective_ops(OpTable& ops);

MatmulShape matmul_shape(const Stage& stage);
bool has_constant_weights(const Stage& stage);
AxisShape softmax_shape(const Stage& stage);
ReduceShape reduce_shape(const Stage& stage);  // For global pooling too.
PoolShape pool_shape(const Stage& stage);
ElementwiseShape elementwise_shape(const Stage& stage);

// Shared by the pooling ops.
Option layout_attribute();
void check_image(const Stage& stage);

}  // namespace temper
