#include "kernels/cpu/nbits/dense.h"

#include "kernels/reference/nbits.h"
#include "schedules/matmul/cpu_common.h"
#include "schedules/nbits/nbits.h"
#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {
namespace {

bool streams_nbits(const NbitsShape& shape) { return shape.m <= cpu::max_nbits_streaming_rows; }

// A plan for many rows may be called with a few, and then streams with this.
constexpr int64_t usual_nbits_prefetch = 2048;

OwnKnobs nbits_knobs(const Workload& workload, const Target& target, bool in_bytes) {
  const NbitsShape shape = nbits_shape(workload.anchor());
  if (streams_nbits(shape)) return {prefetch_knob(workload, target)};
  const Knob nc{"nc", {64, 128, 256, 512, 1024}, "columns in a cache block"};
  constexpr int64_t mc = 192;
  // If x can't stay in L2 while a panel passes over all of K, the sums of more columns wait there instead.
  const int64_t x_bytes = std::min(shape.m, mc) * shape.k * (in_bytes ? 3 : 8) / 2;
  const bool holds_x = x_bytes <= target.options.integer("l2-kib") * 1024 / 2;
  return {{{"mc", {24, 48, 96, 192, 384}, "rows in a cache block"}, mc},
          {nc, holds_x ? 64 : 512},
          {{"kc", {64, 128, 256, 384, 512, 768, 1024}, "steps of K in a cache block"}, in_bytes ? 768 : 128}};
}

Plan prepare_nbits(const Workload& workload, const Knobs& knobs, Constants& constants, bool in_bytes,
                   cpu::Extension extension, const cpu::Microkernels& microkernels) {
  const Stage& stage = workload.anchor();
  const cpu::NbitsProduct product{
      .shape = nbits_shape(stage),
      .after = fusion_of(workload).after,
      .sharing = sharing_of(knobs),
      .split = knobs.has("split") && knobs.word("split") == "rows"   ? cpu::Split::rows
               : knobs.has("split") && knobs.word("split") == "both" ? cpu::Split::both
                                                                     : cpu::Split::columns,
      .in_bytes = in_bytes,
      .extension = extension,
      .is_packed = has_constant_weights(stage)};
  const cpu::NbitsKnobs blocks =
      streams_nbits(product.shape)
          ? cpu::NbitsKnobs{cpu::max_nbits_streaming_rows, 1, 1, knobs.integer("prefetch")}
          : cpu::NbitsKnobs{knobs.integer("mc"), knobs.integer("nc"), knobs.integer("kc"),
                            usual_nbits_prefetch};
  if (!product.is_packed) return plan_for<cpu::NbitsDense>(product, blocks, microkernels);

  cpu::NbitsDense kernel(product, blocks, microkernels);
  const std::vector<size_t> consumed = constant_inputs(workload);
  Pack pack;
  std::string layout =
      fmt::format("K={} in blocks of {} and groups of {}, depth_last={}", product.shape.k,
                  product.shape.w.block_size, microkernels.lanes, product.shape.w.depth_last);
  for (const size_t input : consumed) {
    pack.parts.push_back({input});
    layout += ", " + stage.inputs[input].text();
  }
  pack.memory = constants.packed(consumed, layout, kernel.packed_bytes(),
                                 [&](std::byte* memory) { kernel.pack(constants.inputs(), memory); });
  Plan plan = plan_on_pack(std::move(kernel), pack);
  plan.source = spelling::source_of<cpu::NbitsDense>(product, blocks, microkernels);
  return plan;
}

std::optional<KernelSizes> nbits_sizes(const Workload& workload) {
  const NbitsShape shape = nbits_shape(workload.anchor());
  KernelSizes sizes{.extents = {1, shape.m, shape.w.lines}, .fixed = {shape.k, shape.w.lines, shape.w.depth}};
  fix_fusion(sizes.fixed, workload);
  return sizes;
}

Implementation nbits_implementation(const KernelProvider& provider, bool in_bytes, std::string summary) {
  const auto space = [=](const Workload& workload, const Target& target) {
    Space result = shared_space(target);
    for (const KnobWithDefault& own : nbits_knobs(workload, target, in_bytes))
      result.knobs.push_back(own.knob);
    if (!streams_nbits(nbits_shape(workload.anchor()))) add_split_knob(result);
    return result;
  };
  const auto default_knobs = [=](const Workload& workload, const Target& target) {
    const NbitsShape shape = nbits_shape(workload.anchor());
    Knobs knobs =
        shared_defaults(workload, target, (in_bytes ? 25.0 : 10.0) * provider.microkernels(target).lanes);
    for (const KnobWithDefault& own : nbits_knobs(workload, target, in_bytes))
      knobs.set(own.knob.name, own.fallback);
    knobs.set("tasks", std::min<int64_t>(knobs.integer("tasks"), 4));
    if (!streams_nbits(shape))
      knobs.set("split", knobs.integer(threads_knob) > 1 && shape.m > 2 * shape.w.lines ? "rows" : "columns");
    return knobs;
  };
  return {.name = provider.name,
          .summary = std::move(summary),
          .space = space,
          .default_knobs = default_knobs,
          .prepare =
              [=](const Workload& workload, const Target& target, const Knobs& knobs, Constants& constants) {
                return prepare_nbits(workload, knobs, constants, in_bytes, provider.extension,
                                     provider.microkernels(target));
              },
          .kernel_sizes = nbits_sizes};
}

}  // namespace

Implementation nbits_in_floats(const KernelProvider& provider) {
  return nbits_implementation(provider, false, "multiplies the unpacked weights in f32");
}

Obstacle may_quantize_x(const Workload& workload, const Target& /*target*/) {
  if (nbits_shape(workload.anchor()).may_quantize_x) return std::nullopt;
  return "needs accuracy_level=4";
}

Implementation nbits_in_bytes(const KernelProvider& provider) {
  Implementation implementation =
      nbits_implementation(provider, true, "quantises x to 8 bits in blocks, and multiplies in integers");
  implementation.own_reference = [](const Stage& stage, InputData inputs) {
    return with_nbits_bias(reference::nbits_dense_in_bytes(nbits_shape(stage), inputs), stage, inputs);
  };
  return implementation;
}

}  // namespace temper::inline schedules
