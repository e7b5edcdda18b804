#include "kernels/gpu/injective/scatter.h"

#include <fmt/core.h>

#include "core/arithmetic.h"
#include "kernels/cpu/reduce/serial.h"
#include "kernels/gpu/injective/map.h"

namespace temper::gpu::inline codegen {
namespace {

DType held_dtype(const Program& after) { return is_integer(after.inputs[0].dtype) ? DType::i64 : DType::f32; }

cpu::ReducedLines lines_of_updates(const ScatterShape& shape) {
  ReduceShape updates{.input = shape.places.output};
  updates.reduced.reserve(updates.input.size());
  for (const int64_t stride : shape.places.strides) updates.reduced.push_back(stride == 0);
  return cpu::reduced_lines(updates);
}

Source scatter_step(const Platform& platform, const Varying<ScatterShape>& shape,
                    const Varying<Program>& after, int64_t threads, bool copies) {
  const auto lines = shape.map(lines_of_updates);

  const Varying<ViewShape> starts = lines.map(&cpu::ReducedLines::starts);
  const Varying<ViewShape> along = lines.map(&cpu::ReducedLines::along);
  const Size items = copies ? elements_of(after) : elements_of(starts);
  SourceWriter writer(platform, after);
  writer.flag("copies", copies);
  writer.flag("replaces", shape.reduction == ScatterReduction::none);
  writer.flag("adds", shape.reduction == ScatterReduction::add);
  writer.flag("multiplies", shape.reduction == ScatterReduction::mul);
  writer.flag("takes_largest", shape.reduction == ScatterReduction::max);
  writer.size("items", items);
  writer.size("length", elements_of(along));
  writer.type("Held", device_type(held_dtype(after)));
  writer.type("Stored", device_type(after.inputs[copies ? 0 : 2].dtype));
  writer.layout("Starts", starts);
  writer.layout("Along", along);
  write_gathered_offset(writer, shape.map(&ScatterShape::places));
  writer.include("injective/scatter");
  return std::move(writer).finish({.blocks = ceil_div(items, threads), .threads = threads});
}

}  // namespace

Launches scatter(const Platform& platform, const Varying<ScatterShape>& shape, const Varying<Program>& after,
                 int64_t threads) {
  const DType held = held_dtype(after);
  Launches launches{{scatter_step(platform, shape, after, threads, true)},
                    product(after.shape) * size_of(held)};
  if (product(shape.places.output) > 0)
    launches.kernels.push_back(scatter_step(platform, shape, after, threads, false));
  SourceWriter writer(platform, after);
  // An integer keeps its low bits.
  write_map_source(
      writer, fmt::format("  const auto held = load<N>(static_cast<const {}*>(arguments.workspace) + at);\n"
                          "  return converted_pack<After::Value>(converted_pack<{}>(held));\n",
                          device_type(held), device_type(held == DType::f32 ? held : after.output)));
  launches.kernels.push_back(finish_map(std::move(writer), after, {.threads = threads}, 0));
  return launches;
}

}  // namespace temper::gpu::inline codegen
