#include "kernels/cpu/rowwise/lines.h"

#include "schedules/cpu/common.h"
#include "schedules/rowwise/rowwise.h"

namespace temper::inline schedules {
namespace {

OwnKnobs line_knobs(const Workload& workload, const Target& target) {
  const LineShape shape = line_shape(workload.anchor());
  if (shape.op == LineOp::binarize) return {};
  const bool is_softmax = shape.op == LineOp::softmax || shape.op == LineOp::log_softmax;
  OwnKnobs knobs;
  if (is_softmax) knobs.push_back({unroll_knob(), 4});
  if (shape.op == LineOp::lrn || shape.axis.inner == 1) knobs.push_back(prefetch_knob(workload, target));
  if (shape.op != LineOp::lrn && shape.axis.inner == 1) {
    // As many rows as stay in L1, input and output, from the first pass to the third.
    constexpr int64_t l1_floats = 2048;
    const Knob rows{"rows", {1, 2, 4, 8, cpu::max_line_rows}, "rows that go through each pass together"};
    knobs.push_back({rows, value_at_most(rows, l1_floats / std::max<int64_t>(shape.axis.length, 1))});
  }
  return knobs;
}

Plan prepare_lines(const Workload& workload, const Knobs& knobs, const cpu::Microkernels& microkernels) {
  return plan_for<cpu::Lines>(line_shape(workload.anchor()), fusion_of(workload),
                              cpu::LineKnobs{knob_or_one(knobs, "rows"), knob_or_one(knobs, "unroll"),
                                             sharing_of(knobs), prefetched_floats(knobs)},
                              microkernels);
}

std::optional<KernelSizes> line_sizes(const Workload& workload) {
  const LineShape shape = line_shape(workload.anchor());
  KernelSizes sizes{.extents = {shape.axis.outer, shape.axis.length},
                    .fixed = {shape.axis.inner, shape.op == LineOp::binarize ? shape.axis.length : 0}};
  fix_fusion(sizes.fixed, workload);
  return sizes;
}

}  // namespace

Implementation cpu_lines(const KernelProvider& provider) {
  return with_further_outputs(implement(provider, {.summary = "a few passes over lines that stay in cache",
                                                   .flops_a_ns = 10,
                                                   .own_knobs = line_knobs,
                                                   .prepare = prepare_lines,
                                                   .kernel_sizes = line_sizes}));
}

}  // namespace temper::inline schedules
