#include "kernels/gpu/injective/split.h"

#include <fmt/core.h>

#include "core/arithmetic.h"

namespace temper::gpu::inline codegen {

Source split_copy(const Platform& platform, const SplitShape& shape, const Program& after, MapKnobs knobs) {
  std::string cases;
  int64_t start = 0;
  int64_t width = knobs.width;
  for (size_t i = 0; i < shape.widths.size(); start += shape.widths[i++]) {
    if (shape.widths[i] == 0) continue;
    width = width_dividing(shape.widths[i], width);
    const std::string put =
        i == 0 ? "put(arguments, at, After::of(arguments, at, converted_pack<After::Value>(values)))"
               : fmt::format("put_further<{}>(arguments, {}, at, values)",
                             device_type(after.further_outputs[i - 1].dtype), i);
    cases += fmt::format(
        "  if (column < Index{{{}}}) {{\n    const Index at = row * Index{{{}}} + (column - Index{{{}}});\n"
        "    return {};\n  }}\n",
        start + shape.widths[i], shape.widths[i], start, put);
  }
  const int64_t packs = shape.rows * start / width;
  SourceWriter writer(platform, after);
  writer.index("packs", packs);
  writer.index("row_length", start);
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
