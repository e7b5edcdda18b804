#include "kernels/gpu/append/append.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace temper::gpu::inline codegen {

Source append_rows(const Platform& platform, const Varying<AppendShape>& shape, const Varying<Program>& after,
                   int64_t threads) {
  const Varying<ViewShape> rows = shape.map([](const AppendShape& call) {
    ViewShape view{call.matrices, call.new_strides};
    view.output.push_back(call.rows);
    return view;
  });
  const Size row_size = shape.size_from(&AppendShape::size);
  const std::vector<Size> strides = rows.sizes_from(&ViewShape::strides);
  int64_t width = width_dividing(row_size, widest(after.output));
  for (size_t axis = 0; axis < rows.output.size(); ++axis) {
    if (rows.output[axis] > 1) width = width_dividing(strides[axis], width);
  }
  const auto matrices_from = [&](size_t axis) {
    return shape.size_from(
        [&](const AppendShape& call) { return product(std::span(call.matrices).subspan(axis)); });
  };
  // Only the kernel can tell whether it works in place. So that it then starts few threads for nothing, the
  // grid is no more than the device holds at once.
  constexpr int64_t threads_a_unit = 1024;
  const Size blocks = at_most(ceil_div(elements_of(after) / width, threads),
                              platform.traits.units * ceil_div(threads_a_unit, threads));

  SourceWriter writer(platform, after);
  writer.number("width", width);
  writer.size("matrices", matrices_from(0));
  writer.size("matrices_a_position", matrices_from(shape.shares_position ? 0 : 1));
  writer.size("capacity", shape.size_from(&AppendShape::capacity));
  writer.size("new_rows", shape.size_from(&AppendShape::rows));
  writer.size("row_packs", row_size / width);
  writer.flag("circular", shape.circular);
  writer.flag("has_end", shape.has_end);
  writer.type("StoredCache", device_type(after.inputs[0].dtype));
  writer.type("StoredNew", device_type(after.inputs[1].dtype));
  writer.type("Position", device_type(after.inputs[2].dtype));
  writer.layout("NewRows", rows);
  writer.include("append/append");
  return std::move(writer).finish({.blocks = blocks, .threads = threads});
}

}  // namespace temper::gpu::inline codegen
