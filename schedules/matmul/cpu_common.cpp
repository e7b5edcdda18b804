#include "schedules/matmul/cpu_common.h"

#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {

void add_split_knob(Space& space) {
  space.knobs.push_back(
      {"split", {"columns", "rows", "both"}, "how a matrix is cut into tasks", /*shares_work=*/true});
  space.constraints.push_back({"one thread does not split",
                               [](const Point& point) {
                                 return point.integer(threads_knob) != 1 || point.word("split") == "columns";
                               },
                               /*is_soft=*/true});
}

cpu::Split split_of(const Knobs& knobs) {
  if (!knobs.has("split") || knobs.word("split") == "columns") return cpu::Split::columns;
  return knobs.word("split") == "rows" ? cpu::Split::rows : cpu::Split::both;
}

Program steps_after_bias(const Workload& workload) {
  Program after = fusion_of(workload).after;
  if (only_adds_column_bias(workload.anchor()) && !plain_bias(workload.anchor()))
    after.steps.erase(after.steps.begin());
  return after;
}

cpu::Matmul matmul_of(const Workload& workload, const Knobs& knobs) {
  return {.shape = matmul_shape(workload.anchor()),
          .bias = only_adds_column_bias(workload.anchor()) ? input_named(workload.anchor(), "bias")
                                                           : std::nullopt,
          .after = steps_after_bias(workload),
          .sharing = sharing_of(knobs),
          .split = split_of(knobs),
          .b_is_first = workload.anchor().attributes.has(b_first_attribute)};
}

bool has_large_f32_weights(const Workload& workload) {
  constexpr int64_t least_weights = 1 << 16;
  const MatmulShape shape = matmul_shape(workload.anchor());
  return has_constant_weights(workload.anchor()) && shape.product == Product::floats &&
         shape.b.dtype == DType::f32 && shape.n * shape.k >= least_weights;
}

std::optional<KernelSizes> matmul_sizes(const Workload& workload) {
  const MatmulShape shape = matmul_shape(workload.anchor());
  KernelSizes sizes{.extents = {product(shape.batch), shape.m, shape.n}, .fixed = {shape.k}};
  for (const MatmulOperand* operand : {&shape.a, &shape.b}) {
    sizes.fixed.insert(sizes.fixed.end(), {operand->line_stride, operand->depth_stride});
    fix_walk(sizes.fixed, shape.batch, operand->batch_strides);
  }
  fix_fusion(sizes.fixed, workload);
  return sizes;
}

}  // namespace temper::inline schedules
