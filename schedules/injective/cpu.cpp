#include <algorithm>

#include "kernels/cpu/injective/elementwise.h"
#include "kernels/cpu/injective/integer.h"
#include "kernels/cpu/injective/movement.h"
#include "kernels/cpu/injective/nibble_cast.h"
#include "kernels/cpu/injective/resize.h"
#include "kernels/cpu/injective/scatter.h"
#include "kernels/cpu/injective/split.h"
#include "schedules/cpu/common.h"
#include "schedules/injective/injective.h"

namespace temper::inline schedules {
namespace {

OwnKnobs injective_knobs(const Workload& workload, const Target& target) {
  if (!is_one_program(workload) || is_integer_stage(workload.anchor()) || is_nibble_cast(workload.anchor()))
    return {};

  const bool is_light = std::ranges::all_of(fusion_of(workload).after.steps,
                                            [](const Step& step) { return cpu::is_light(step.function); });
  OwnKnobs knobs{
      {{"chunk", {256, 512, 1024, cpu::max_chunk}, "elements that go through each step together"}, 512},
      prefetch_knob(workload, target,
                    is_light && workload.stages.size() == 1 ? Intensity::streams : Intensity::computes)};
  if (workload.output().dtype == DType::f32) {
    const bool past_cache =

        workload.cost().bytes > static_cast<double>(target.options.integer("l3-kib")) * 1024;
    const char* const far = target.options.flag("bypass") ? "bypass" : is_light ? "mixed" : "cached";
    knobs.push_back({{"store",
                      {"cached", "bypass", "mixed"},
                      "bypass writes the output straight to memory, and mixed writes half of it so"},
                     past_cache ? far : "cached"});
  }

  return knobs;
}

Plan prepare_injective(const Workload& workload, const Knobs& knobs, const cpu::Microkernels& microkernels) {
  const Stage& anchor = workload.anchor();
  const Fusion fusion = fusion_of(workload);
  const cpu::Sharing sharing = sharing_of(knobs);
  if (anchor.op->name == "resize")
    return plan_for<cpu::Resize>(resize_shape(anchor), fusion, sharing, microkernels);
  if (is_nibble_cast(anchor))
    return plan_for<cpu::NibbleCast>(anchor.inputs[0].dtype, anchor.output().dtype,
                                     anchor.output().elements(), sharing);
  if (!is_one_program(workload))
    return plan_for<cpu::Movement>(movement_shape(anchor), fusion.after, sharing, microkernels);
  if (fusion.after.on_integers) return plan_for<cpu::IntegerElementwise>(fusion.after, sharing);
  cpu::ChainKnobs chain{.prefetch = prefetched_floats(knobs)};
  if (knobs.has("store") && knobs.word("store") != "cached")
    chain.store = knobs.word("store") == "bypass" ? cpu::Store::bypass : cpu::Store::mixed;
  if (knobs.has("chunk")) chain.chunk = knobs.integer("chunk");
  return plan_for<cpu::Elementwise>(fusion.after, chain, sharing, microkernels);
}

std::optional<KernelSizes> injective_sizes(const Workload& workload) {
  if (!is_one_program(workload) || is_nibble_cast(workload.anchor())) return std::nullopt;
  KernelSizes sizes{.extents = {workload.output().elements()}};
  fix_fusion(sizes.fixed, workload);
  return sizes;
}

Plan prepare_split(const Workload& workload, const Knobs& knobs, const cpu::Microkernels& microkernels) {
  return plan_for<cpu::SplitCopy>(split_shape(workload.anchor()), fusion_of(workload).after,
                                  sharing_of(knobs), microkernels);
}

Plan prepare_scatter(const Workload& workload, const Knobs& knobs, const cpu::Microkernels& microkernels) {
  return plan_for<cpu::Scatter>(scatter_shape(workload.anchor()), fusion_of(workload).after,
                                sharing_of(knobs), microkernels);
}

}  // namespace

Implementation cpu_injective(const KernelProvider& provider) {
  return implement(provider, {.summary = "one pass, in chunks that stay in L1",
                              .flops_a_ns = 30,
                              .own_knobs = injective_knobs,
                              .prepare = prepare_injective,
                              .kernel_sizes = injective_sizes});
}

Implementation cpu_scatter(const KernelProvider& provider) {
  return implement(provider, {.summary = "a copy, and then the updates in their order",
                              .flops_a_ns = 30,
                              .prepare = prepare_scatter});
}

Implementation cpu_split(const KernelProvider& provider) {
  return with_further_outputs(implement(
      provider,
      {.summary = "each task copies its share of every output", .flops_a_ns = 30, .prepare = prepare_split}));
}

}  // namespace temper::inline schedules
