#include "kernels/gpu/injective/transpose.h"

#include <numeric>

#include "core/arithmetic.h"

namespace temper::gpu::inline codegen {

std::optional<TransposedAxes> transposed_axes(const ViewShape& view) {
  constexpr int64_t least_side = 8;
  std::optional<size_t> rows;
  size_t columns = 0;
  for (size_t axis = 0; axis < view.output.size(); ++axis) {
    if (view.output[axis] == 1) continue;
    columns = axis;
    if (view.strides[axis] == 1) rows = axis;
  }
  if (!rows || rows == columns || std::min(view.output[*rows], view.output[columns]) < least_side)
    return std::nullopt;
  return TransposedAxes{*rows, columns};
}

Source transpose(const Platform& platform, const ViewShape& view, const Program& after,
                 TransposeKnobs knobs) {
  const TransposedAxes axes = transposed_axes(view).value();
  const int64_t rows = view.output[axes.rows];
  const int64_t columns = view.output[axes.columns];
  const Shape output_strides = TensorType{view.output}.element_strides();
  Shape planes = view.output;
  planes[axes.rows] = planes[axes.columns] = 1;
  int64_t alignment = std::gcd(rows, view.offset);
  for (size_t axis = 0; axis < planes.size(); ++axis) {
    if (axis != axes.rows && view.output[axis] > 1) alignment = std::gcd(alignment, view.strides[axis]);
  }
  const int64_t each = knobs.tile * knobs.tile / knobs.threads;

  SourceWriter writer(platform, after);
  writer.type("Stored", device_type(after.inputs[0].dtype));
  writer.index("rows", rows);
  writer.index("columns", columns);
  writer.index("row_stride", output_strides[axes.rows]);
  writer.index("column_stride", view.strides[axes.columns]);
  writer.number("tile", knobs.tile);
  writer.number("read_width", width_dividing(alignment, std::min(each, widest(after.inputs[0].dtype))));
  writer.number("width", width_dividing(columns, std::min(each, widest(after.output))));
  writer.layout("InputPlanes", planes, {view.strides, view.offset});
  writer.layout("OutputPlanes", planes, {output_strides});
  writer.include("injective/transpose");
  return std::move(writer).finish(
      {.blocks = product(planes) * ceil_div(rows, knobs.tile) * ceil_div(columns, knobs.tile),
       .threads = knobs.threads,
       .shared_bytes = knobs.tile * (knobs.tile + 1) * (is_integer(after.output) ? 8 : 4)});
}

}  // namespace temper::gpu::inline codegen
