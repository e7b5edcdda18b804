#include "kernels/cpu/nbits/dense.h"

#include "kernels/reference/nbits.h"
#include "schedules/matmul/cpu_common.h"
#include "schedules/nbits/nbits.h"
#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {
namespace {

bool streams_nbits(const NbitsShape& shape) { return shape.m <= cpu::max_nbits_streaming_rows; }

// A plan for many rows may be called with a few, and then streams with this too.
constexpr int64_t usual_nbits_prefetch = 2048;

// A panel fills about two thirds of L1. With so few rows that memory sets the pace, shorter ones keep the
// prefetches coming more evenly.
int64_t usual_nbits_kc(const NbitsShape& shape, bool in_bytes, int lanes) {
  constexpr int64_t few_rows = 32;
  if (in_bytes) return shape.m <= few_rows ? 384 : 768;
  return lanes == 16 ? 128 : 256;
}

OwnKnobs nbits_knobs(const NbitsShape& shape, const Target& target, bool in_bytes, int lanes) {
  if (streams_nbits(shape))
    return {{{"prefetch", {512, 1024, 2048, 4096, 8192}, "bytes to prefetch ahead"}, usual_nbits_prefetch}};
  constexpr int64_t mc = 192;
  // If x can't stay in L2 while a panel passes over all of K, the sums of more columns wait there instead.
  const int64_t x_bytes = std::min(shape.m, mc) * shape.k * (in_bytes ? 3 : 8) / 2;
  const bool holds_x = x_bytes <= target.options.integer("l2-kib") * 1024 / 2;
  return {{{"mc", {24, 48, 96, 192, 384}, "rows in a cache block"}, mc},
          {{"nc", {0, 128, 256, 512, 1024}, "columns in a cache block; 0 for one panel"}, holds_x ? 0 : 512},
          {{"kc", {64, 128, 256, 384, 512, 768, 1024}, "steps of K in a cache block"},
           usual_nbits_kc(shape, in_bytes, lanes)}};
}

// A thread quantises all the rows that it uses, and unpacks all the weights. The first costs about what
// multiplying 50 columns does, and the second 3 rows. Where rows are split, each task pays for both again.
void choose_nbits_split(const NbitsShape& shape, bool in_bytes, Knobs& knobs) {
  const int64_t threads = knobs.integer(threads_knob);
  const bool has_rows_to_share =
      in_bytes ? shape.m >= 32 * threads && 16 * shape.m >= shape.w.lines : shape.m > 2 * shape.w.lines;
  const bool has_both = in_bytes && threads >= 4 && shape.m * shape.m >= 256 * threads;
  const bool splits_rows = threads > 1 && (has_rows_to_share || has_both);
  knobs.set("split", !splits_rows ? "columns" : has_rows_to_share ? "rows" : "both");
  if (splits_rows)
    knobs.set("tasks", shape.m >= 256 * threads ? std::min<int64_t>(knobs.integer("tasks"), 2) : 1);
}

Plan prepare_nbits(const Workload& workload, const Knobs& knobs, Constants& constants, bool in_bytes,
                   cpu::Extension extension, const cpu::Microkernels& microkernels) {
  const Stage& stage = workload.anchor();
  const cpu::NbitsProduct product{.shape = nbits_shape(stage),
                                  .after = fusion_of(workload).after,
                                  .sharing = sharing_of(knobs),
                                  .split = split_of(knobs),
                                  .in_bytes = in_bytes,
                                  .extension = extension,
                                  .is_packed = has_constant_weights(stage)};
  const cpu::NbitsKnobs blocks =
      streams_nbits(product.shape)
          ? cpu::NbitsKnobs{cpu::max_nbits_streaming_rows, 0, 1, knobs.integer("prefetch")}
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
    const NbitsShape shape = nbits_shape(workload.anchor());
    Space result = shared_space(target);
    for (const KnobWithDefault& own :
         nbits_knobs(shape, target, in_bytes, provider.microkernels(target).lanes))
      result.knobs.push_back(own.knob);
    if (!streams_nbits(shape)) add_split_knob(result);
    return result;
  };
  const auto default_knobs = [=](const Workload& workload, const Target& target) {
    const NbitsShape shape = nbits_shape(workload.anchor());
    const int lanes = provider.microkernels(target).lanes;
    // A few rows run at the pace of memory.
    const double flops_a_ns =
        lanes * std::min(in_bytes ? 25.0 : 10.0, 3.0 * static_cast<double>(std::max<int64_t>(shape.m, 1)));
    Knobs knobs = shared_defaults(workload, target, flops_a_ns);
    for (const KnobWithDefault& own : nbits_knobs(shape, target, in_bytes, lanes))
      knobs.set(own.knob.name, own.fallback);
    knobs.set("tasks", std::min<int64_t>(knobs.integer("tasks"), 4));
    if (!streams_nbits(shape)) choose_nbits_split(shape, in_bytes, knobs);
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
