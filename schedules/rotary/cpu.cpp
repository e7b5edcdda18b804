#include "kernels/cpu/rotary/rotary.h"
#include "schedules/cpu/common.h"
#include "schedules/rotary/rotary.h"

namespace temper::inline schedules {
namespace {

Plan prepare_rotary(const Workload& workload, const Knobs& knobs, const cpu::Microkernels& microkernels) {
  return plan_for<cpu::Rotary>(rotary_shape(workload.anchor()), fusion_of(workload).after, sharing_of(knobs),
                               microkernels);
}

std::optional<KernelSizes> rotary_sizes(const Workload& workload) {
  const RotaryShape shape = rotary_shape(workload.anchor());
  KernelSizes sizes{.extents = {shape.row_count()}, .fixed = {shape.rotation.size, shape.rotation.angles()}};
  for (const RowAxes& strides : shape.strides)
    fix_walk(sizes.fixed, {shape.rows.begin(), shape.rows.end()}, {strides.begin(), strides.end()});
  fix_fusion(sizes.fixed, workload);
  return sizes;
}

}  // namespace

Implementation cpu_rotary(const KernelProvider& provider) {
  return implement(provider, {.summary = "one pass, with the two elements of each pair in registers",
                              .flops_a_ns = 30,
                              .prepare = prepare_rotary,
                              .kernel_sizes = rotary_sizes});
}

}  // namespace temper::inline schedules
