#include "kernels/gpu/sort/top_k.h"

#include "core/arithmetic.h"

namespace temper::gpu::inline codegen {

int64_t top_k_shared_bytes(const Traits& traits, const Team& team) {
  constexpr int64_t ranked_bytes = 16;
  return team.warps(traits) == 1 ? 0 : team.warps(traits) * team.count() * ranked_bytes;
}

Source top_k(const Platform& platform, const Varying<TopKShape>& shape, const Varying<Program>& after,
             const Team& team) {
  const Varying<AxisShape> axis = shape.map(&TopKShape::axis);
  const Size inner = axis.size_from(&AxisShape::inner);
  const Size lines = axis.size_from(&AxisShape::outer) * inner;
  SourceWriter writer(platform, after);
  writer.size("lines", lines);
  writer.size("length", axis.size_from(&AxisShape::length));
  writer.size("inner", inner);
  writer.size("ranks", elements_of(after).giving(shape.k));
  writer.flag("takes_largest", shape.largest);
  writer.flag("holds_floats", is_float(after.inputs[0].dtype));
  writer.type("Stored", device_type(after.inputs[0].dtype));
  team.write(writer, platform.traits);
  writer.include("sort/top_k");
  return std::move(writer).finish({.blocks = ceil_div(lines, team.count()),
                                   .threads = team.threads,
                                   .shared_bytes = top_k_shared_bytes(platform.traits, team)});
}

}  // namespace temper::gpu::inline codegen
