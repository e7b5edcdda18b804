// The built-in schemas, and the geometry that kernels need from a stage of each family.
#pragma once

#include "schedules/ops/op_table.h"

namespace temper::inline schedules {

void add_matmul_ops(OpTable& ops);
void add_line_ops(OpTable& ops);
void add_reduce_ops(OpTable& ops);
void add_pool_ops(OpTable& ops);
void add_elementwise_ops(OpTable& ops);
void add_movement_ops(OpTable& ops);
void add_gather_ops(OpTable& ops);
void add_resize_op(OpTable& ops);
void add_scan_ops(OpTable& ops);

MatmulShape matmul_shape(const Stage& stage);
bool has_constant_weights(const Stage& stage);
// Whether all that follows the product is a bias with one value for each column.
bool only_adds_column_bias(const Stage& stage);
// The bias's input, if the kernel can add it itself. Any other bias is among the steps after the product.
std::optional<size_t> plain_bias(const Stage& stage);
LineShape line_shape(const Stage& stage);
ReduceShape reduce_shape(const Stage& stage);  // For global pooling too.
PoolShape pool_shape(const Stage& stage);
MovementShape movement_shape(const Stage& stage);
GatherShape gather_shape(const Stage& stage);
ResizeShape resize_shape(const Stage& stage);
ScanShape scan_shape(const Stage& stage);
// Whether its kernel walks each line one element at a time, and fuses nothing: a scan, or a reduction of
// integers or booleans.
bool is_serial(const Stage& stage);
ReduceShape serial_reduce_shape(const Stage& stage);  // For arg_max and arg_min too.

// What schemas have in common.

inline std::vector<DType> floats() { return {DType::f32, DType::f16, DType::bf16}; }
std::vector<DType> numbers();     // The floats, and the integers that arithmetic takes.
std::vector<DType> all_dtypes();  // Those that a kernel can read and write.

// An op from one float tensor to another, which costs `flops` for each element of its input.
OpSchema float_op(std::string name, std::string family, std::string summary, std::string example,
                  double flops);

// An op that only moves elements, of any dtype.
OpSchema movement_schema(std::string name, std::string summary, std::string example,
                         std::vector<Option> attributes, Shape (*infer)(Stage&),
                         ViewShape (*view)(const Stage&, const Shape&) = nullptr);

// Lets a reduction or a scan of floats, whose reference is set, take these dtypes too.
void take_integers(OpSchema& schema, const std::vector<DType>& dtypes);

Option dtype_attribute(std::string name, const std::vector<DType>& allowed, std::optional<Value> fallback,
                       std::string help);
Option axis_attribute(std::optional<Value> fallback);
Option layout_attribute();
void check_image(const Stage& stage);

// Reads the `axis` attribute of input 0, and rewrites it to count from 0 unless it is the default.
int64_t settle_axis(Stage& stage);
int64_t axis_of(const Stage& stage);
AxisShape split_at(const Shape& shape, int64_t axis);

// Rejects an input that does not broadcast to `shape` without growing it.
void check_broadcasts(const Stage& stage, size_t input, const Shape& shape);

// The reference for `steps` applied to the results of `start`. Their arguments are the stage's inputs.
reference::Reference followed_by(reference::Reference start, std::vector<Step> steps, const Stage& stage,
                                 InputData inputs);

}  // namespace temper::inline schedules
