#include "kernels/gpu/pool/pool.h"

#include <numeric>

#include "core/arithmetic.h"
#include "core/error.h"

namespace temper::gpu::inline codegen {
namespace {

constexpr int64_t most_overhang = 16;  // Of a tile, in outputs.

int64_t pool_reach(const PoolShape& shape) {
  int64_t reach = 0;
  for (const PoolAxis& axis : shape.axes)
    reach = std::max(reach, inputs_under(axis, axis.output + most_overhang) + axis.input + axis.pad_after);
  return reach;
}

std::string pool_reducer(const PoolShape& shape) {
  if (shape.indices != PoolIndices::none) return "MaximumAndIndex";
  return shape.average ? "Mean" : "Maximum";
}

void write_window(SourceWriter& writer, const PoolShape& shape) {
  const std::array names{"Depth", "Height", "Width"};
  for (size_t i = 0; i < names.size(); ++i) {
    const PoolAxis& a = shape.axes.at(i);
    writer.code(fmt::format(
        "struct {} {{\n  static constexpr Offset input = {}, output = {}, kernel = {}, stride = {}, dilation "
        "= {};\n"
        "  static constexpr Offset before = {}, after = {};\n}};",
        names.at(i), a.input, a.output, a.kernel, a.stride, a.dilation, a.pad_before, a.pad_after));
  }
  writer.index("channels", shape.channels);
  writer.flag("counts_padding", shape.count_padding);
  writer.flag("counts_by_columns", shape.indices == PoolIndices::column_major);
  writer.include("pool/window");
}

}  // namespace

int64_t inputs_under(const PoolAxis& axis, int64_t outputs) {
  return (outputs - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
}

Lines lines_of(const Varying<PoolShape>& shape, DType dtype) {
  const auto& [depth, height, width] = shape.axes;
  Lines lines{.count = shape.size_from(&PoolShape::planes) * depth.output * height.output * width.output *
                       shape.channels,
              .length = depth.kernel * height.kernel * width.kernel,
              .across = shape.channels > 1,
              .width = width_dividing(shape.channels, widest(dtype)),
              .reducer = pool_reducer(shape),
              .write_geometry = [shape](SourceWriter& writer) { write_window(writer, shape); }};
  if (shape.indices != PoolIndices::none) lines.state_bytes = 16;
  lines.reach = std::max(lines.length.now(), pool_reach(shape));
  return lines;
}

Source pool(const Platform& platform, const Varying<PoolShape>& shape, const Varying<Fusion>& fusion,
            PoolKnobs knobs) {
  const auto& [depth, height, width] = shape.axes;
  const int64_t most = widest(fusion.after.inputs[0].dtype);
  const int64_t channel_width = width_dividing(shape.channels, most);
  const bool is_planar = shape.channels == 1;

  const Size planes = shape.size_from(&PoolShape::planes);
  SourceWriter writer(platform, fusion.map(&Fusion::after), pool_reach(shape));
  writer.size("planes", planes);
  writer.number("rows", knobs.rows);
  writer.number("columns", knobs.columns);
  writer.number("width", channel_width);
  writer.number("span",
                is_planar ? width_dividing(std::gcd(width.input, knobs.columns * width.stride), most) : 1);
  writer.number(
      "stored",
      is_planar ? width_dividing(std::gcd(width.output, knobs.columns), widest(fusion.after.output)) : 1);
  writer.program("Before", fusion.map(&Fusion::before));
  writer.include("rowwise/reducers");
  writer.code(fmt::format("using Reducer = {};", pool_reducer(shape)));
  write_window(writer, shape);
  writer.include("pool/pool");
  const Size items = planes * depth.output * ceil_div(height.output, knobs.rows) *
                     ceil_div(width.output, knobs.columns) * (shape.channels / channel_width);
  return std::move(writer).finish({.blocks = ceil_div(items, knobs.threads), .threads = knobs.threads});
}

}  // namespace temper::gpu::inline codegen
