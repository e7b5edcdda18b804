// The parts that the schemas of several op families are written with.
#pragma once

#include "kernels/shapes/axis.h"
#include "schedules/ops/geometry.h"
#include "schedules/ops/op_table.h"

namespace temper::inline schedules {

inline std::vector<DType> floats() { return {DType::f32, DType::f16, DType::bf16}; }
std::vector<DType> numbers();     // The floats, and the integers that arithmetic takes.
std::vector<DType> all_dtypes();  // Those that a kernel can read and write.

// An op from one float tensor to another, which costs `flops` for each element of its input. It sets
// `fuses_input`, so its kernels must read that input through the program `before`.
OpSchema float_op(std::string name, std::string family, std::string summary, std::string example,
                  double flops);

Option dtype_attribute(std::string name, const std::vector<DType>& allowed, std::optional<Value> fallback,
                       std::string help);
Option axis_attribute(std::optional<Value> fallback);
// With it, an op takes an image in any layout (core/tensor/layout.h), and a model may keep that
// channels-last.
Option layout_attribute();

// Reads the `axis` attribute of input 0, and rewrites it to count from 0 unless it is the default.
int64_t settle_axis(Stage& stage);
int64_t axis_of(const Stage& stage);
AxisShape split_at(const Shape& shape, int64_t axis);

std::optional<size_t> input_named(const Stage& stage, std::string_view name);

Option weights_attribute();
bool has_constant_weights(const Stage& stage);

// Rejects an input that does not broadcast to `shape` without growing it.
void check_broadcasts(const Stage& stage, size_t input, const Shape& shape);

// The reference for `steps` applied to the results of `start`. Their arguments are the stage's inputs.
reference::Reference followed_by(reference::Reference start, std::vector<Step> steps, const Stage& stage,
                                 InputData inputs);

}  // namespace temper::inline schedules
