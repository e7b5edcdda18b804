#include "kernels/gpu/injective/split.h"

#include <fmt/core.h>

#include "core/arithmetic.h"

namespace temper::gpu::inline codegen {

Source split_copy(const Platform& platform, const Varying<SplitShape>& shape, const Varying<Program>& after,
                  MapKnobs knobs) {
  const std::vector<Size> widths = shape.sizes_from(&SplitShape::widths);
  SourceWriter writer(platform, after);
  std::string cases;
  Size start = 0;
  int64_t width = knobs.width;
  for (size_t i = 0; i < widths.size(); start = start + widths[i++]) {
    if (widths[i].now() == 0) continue;
    width = width_dividing(widths[i], width);
    const std::string put =
        i == 0 ? "put(arguments, at, After::of(arguments, at, converted_pack<After::Value>(values)))"
               : fmt::format("put_further<{}>(arguments, {}, at, values)",
                             device_type(after.further_outputs[i - 1].dtype), i);
    const std::string first = writer.expression(start);
    cases += fmt::format(
        "  if (column < {0} + {1}) {{\n    const Index at = row * {1} + (column - {0});\n    return {2};\n  "
        "}}\n",
        first, writer.expression(widths[i]), put);
  }
  const Size packs = shape.size_from(&SplitShape::rows) * start / width;
  writer.size("packs", packs);
  writer.size("row_length", start);
  writer.number("width", width);
  writer.number("items", knobs.items);
  writer.type("Stored", device_type(after.inputs[0].dtype));
  writer.code(
      fmt::format("DEVICE void scatter(const Arguments& arguments, Index row, Index column,\n"
                  "                    const Pack<Stored, width>& values) {{\n{}}}",
                  cases));
  writer.include("injective/split");
  return std::move(writer).finish(
      {.blocks = ceil_div(packs, knobs.threads * knobs.items), .threads = knobs.threads});
}

}  // namespace temper::gpu::inline codegen
