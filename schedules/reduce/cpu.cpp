#include "kernels/cpu/reduce/reduce.h"

#include "kernels/cpu/reduce/serial.h"
#include "kernels/cpu/rowwise/lines.h"
#include "schedules/cpu/common.h"
#include "schedules/ops/schema_parts.h"
#include "schedules/reduce/reduce.h"
#include "schedules/rowwise/rowwise.h"

namespace temper::inline schedules {
namespace {

// The first pass reads the whole input, so the knobs are for its kind.
OwnKnobs reduce_knobs(const Workload& workload, const Target& /*target*/) {
  if (is_arg_reduction(workload.anchor()) || is_serial(workload.anchor())) return {};
  const ReduceShape shape = reduce_shape(workload.anchor());
  if (shape.combine == Combine::log_sum_exp) return {};
  if (cpu::reduce_passes(shape).front().inner == 1)
    return {{{"rows", {1, 2, 4, 8}, "long rows read side by side"}, 4}};
  OwnKnobs knobs{{{"rows", {4, 8, 16, 32, 64}, "rows taken in one sweep across the columns"}, 8}};
  if (shape.combine == Combine::sum) knobs.push_back({unroll_knob(), 4});
  return knobs;
}

Plan prepare_reduce(const Workload& workload, const Knobs& knobs, const cpu::Microkernels& microkernels) {
  const Stage& anchor = workload.anchor();
  if (is_serial(anchor))
    return plan_for<cpu::IntegerReduce>(serial_reduce_shape(anchor), anchor.inputs[0].dtype,
                                        sharing_of(knobs));
  if (is_arg_reduction(anchor))
    return plan_for<cpu::Lines>(line_shape(anchor), fusion_of(workload),
                                cpu::LineKnobs{1, 1, sharing_of(knobs)}, microkernels);
  return plan_for<cpu::Reduce>(
      reduce_shape(anchor), fusion_of(workload),
      cpu::ReduceKnobs{knob_or_one(knobs, "rows"), knob_or_one(knobs, "unroll"), sharing_of(knobs)},
      microkernels);
}

std::optional<KernelSizes> reduce_sizes(const Workload& workload) {
  const Stage& anchor = workload.anchor();
  if (is_serial(anchor)) return std::nullopt;
  const bool is_lines = is_arg_reduction(anchor);
  const std::vector<AxisShape> passes =
      is_lines ? std::vector{line_shape(anchor).axis} : cpu::reduce_passes(reduce_shape(anchor));
  if (passes.size() > 1) return std::nullopt;
  const auto [outer, length, inner] = passes.front();
  KernelSizes sizes{.extents = {outer}, .fixed = {length, inner}};
  if (is_lines) sizes.extents.push_back(length);
  fix_fusion(sizes.fixed, workload);
  return sizes;
}

Plan prepare_scan(const Workload& workload, const Knobs& knobs, const cpu::Microkernels& /*microkernels*/) {
  const Stage& anchor = workload.anchor();
  return plan_for<cpu::Scan>(scan_shape(anchor), anchor.inputs[0].dtype, anchor.output().dtype,
                             sharing_of(knobs));
}

}  // namespace

Implementation cpu_scan(const KernelProvider& provider) {
  return implement(provider, {.summary = "one element after another; floats are added in doubles",
                              .flops_a_ns = 1,
                              .prepare = prepare_scan});
}

Implementation cpu_reduce(const KernelProvider& provider) {
  return implement(provider, {.summary = "along rows or across columns; long sums are kept in doubles",
                              .flops_a_ns = 15,
                              .own_knobs = reduce_knobs,
                              .prepare = prepare_reduce,
                              .kernel_sizes = reduce_sizes});
}

}  // namespace temper::inline schedules
