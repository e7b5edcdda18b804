#include "kernels/gpu/injective/transpose.h"

#include <numeric>

#include "core/arithmetic.h"

namespace temper::gpu::inline codegen {

std::optional<TransposedAxes> transposed_axes(const Varying<ViewShape>& view) {
  constexpr int64_t least_side = 8;
  std::optional<size_t> rows;
  size_t columns = 0;
  for (size_t axis = 0; axis < view.output.size(); ++axis) {
    if (view.output[axis] == 1) continue;
    columns = axis;
    if (view.strides[axis] == 1) rows = axis;
  }
  if (!rows || rows == columns) return std::nullopt;
  const std::vector<Size> sizes = view.sizes_from(&ViewShape::output);
  for (const Size side : {sizes[*rows], sizes[columns]}) {
    if (!side.varies() && side.now() < least_side) return std::nullopt;
  }
  return TransposedAxes{*rows, columns};
}

Source transpose(const Platform& platform, const Varying<ViewShape>& view, const Varying<Program>& after,
                 TransposeKnobs knobs) {
  const TransposedAxes axes = transposed_axes(view).value();
  const std::vector<Size> sizes = view.sizes_from(&ViewShape::output);
  const std::vector<Size> strides = view.sizes_from(&ViewShape::strides);
  const Size rows = sizes[axes.rows];
  const Size columns = sizes[axes.columns];
  const Varying<ViewShape> output = view.map([](const ViewShape& call) {
    return ViewShape{call.output, TensorType{call.output}.element_strides()};
  });
  const auto planes_of = [&](ViewShape call) {
    if (call.output.size() == sizes.size()) call.output[axes.rows] = call.output[axes.columns] = 1;
    return call;
  };
  int64_t alignment = std::gcd(rows.factor(), view.size_from(&ViewShape::offset).factor());
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (axis != axes.rows && view.output[axis] > 1) alignment = std::gcd(alignment, strides[axis].factor());
  }
  const Size across = ceil_div(columns, knobs.tile);
  const Size down = ceil_div(rows, knobs.tile);
  const Size planes = elements_of(view.map(planes_of));
  const int64_t each = knobs.tile * knobs.tile / knobs.threads;

  SourceWriter writer(platform, after);
  writer.type("Stored", device_type(after.inputs[0].dtype));
  writer.size("rows", rows);
  writer.size("columns", columns);
  writer.size("down", down);
  writer.size("across", across);
  writer.size("row_stride", output.sizes_from(&ViewShape::strides)[axes.rows]);
  writer.size("column_stride", strides[axes.columns]);
  writer.number("tile", knobs.tile);
  writer.number("read_width", width_dividing(alignment, std::min(each, widest(after.inputs[0].dtype))));
  writer.number("width", width_dividing(columns, std::min(each, widest(after.output))));
  writer.layout("InputPlanes", view.map(planes_of));
  writer.layout("OutputPlanes", output.map(planes_of));
  writer.include("injective/transpose");
  return std::move(writer).finish(
      {.blocks = planes * down * across,
       .threads = knobs.threads,
       .shared_bytes = knobs.tile * (knobs.tile + 1) * (is_integer(after.output) ? 8 : 4)});
}

}  // namespace temper::gpu::inline codegen
