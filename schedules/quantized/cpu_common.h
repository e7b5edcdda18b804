// What the CPU schedules of 8-bit products and convolutions share: their knobs, and how a plan is made.
#pragma once

#include "kernels/cpu/quantized/panels.h"
#include "schedules/cpu/common.h"
#include "schedules/ops/schema_parts.h"
#include "schedules/quantized/quantized.h"

namespace temper::inline schedules {

// A product or a convolution, as its tiles see it.
struct TiledSizes {
  int64_t matrices;  // Of a batch, or images.
  int64_t rows;      // Of each.
  int64_t groups;
  int64_t columns;  // Of each.
  int64_t depth;
  int64_t row_bytes;   // Of x, that a row reads and the one before it did not.
  int64_t least_rows;  // Blocks of fewer would mostly read the same x as their neighbours.
};

// About how many FLOPs a core does in a nanosecond.
double byte_flops_a_ns(const KernelProvider& provider, const Target& target);

// With the knobs that `tile_knobs_of` reads. It lacks `prepare`.
Implementation tiled_bytes(const KernelProvider& provider, TiledSizes (*sizes_of)(const Workload&));
cpu::ByteTileKnobs tile_knobs_of(const Knobs& knobs, const TiledSizes& sizes, const KernelProvider& provider,
                                 const Target& target);

cpu::ByteProduct byte_product_of(const Workload& workload, const QuantizedProduct& operands,
                                 const Knobs& knobs);

// A kernel's `form` must say all that its packed weights depend on, besides their type.
template <class Kernel, class Geometry, class KernelKnobs>
Plan byte_plan(const cpu::ByteProduct& product, const Geometry& shape, const KernelKnobs& knobs,
               cpu::Extension extension, const cpu::Microkernels& microkernels, Constants& constants) {
  if (!product.is_packed) return plan_for<Kernel>(product, shape, knobs, extension, microkernels);
  Kernel kernel(product, shape, knobs, extension, microkernels);
  const auto input = static_cast<size_t>(product.operands.inputs.w);
  const std::string layout = fmt::format(
      "{} in panels of bytes {}", product.fusion.after.inputs[input].text(), value_text(kernel.form()));
  const Pack pack{
      .memory = constants.packed({input}, layout, kernel.packed_bytes(),
                                 [&](std::byte* memory) { kernel.pack(constants.inputs(), memory); }),
      .parts = {{input}}};
  Plan plan = plan_on_pack(std::move(kernel), pack);
  plan.source = spelling::source_of<Kernel>(product, shape, knobs, extension, microkernels);
  return plan;
}

}  // namespace temper::inline schedules
