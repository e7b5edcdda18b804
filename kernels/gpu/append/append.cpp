#include "kernels/gpu/append/append.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace temper::gpu::inline codegen {

Source append_rows(const Platform& platform, const AppendShape& shape, const Program& after,
                   int64_t threads) {
  int64_t width = width_dividing(shape.size, widest(after.output));
  Shape rows = shape.matrices;
  rows.push_back(shape.rows);
  for (size_t axis = 0; axis < rows.size(); ++axis) {
    if (rows[axis] > 1) width = width_dividing(shape.new_strides[axis], width);
  }
  // Only the kernel can tell whether it works in place. So that it then starts few threads for nothing, the
  // grid is no more than the device holds at once.
  constexpr int64_t threads_a_unit = 1024;
  const int64_t blocks = std::min(ceil_div(product(after.shape) / width, threads),
                                  platform.traits.units * ceil_div(threads_a_unit, threads));

  SourceWriter writer(platform, after);
  writer.number("width", width);
  writer.index("matrices", product(shape.matrices));
  writer.index("matrices_a_position",
               product(std::span(shape.matrices).subspan(shape.shares_position ? 0 : 1)));
  writer.index("capacity", shape.capacity);
  writer.index("new_rows", shape.rows);
  writer.index("row_packs", shape.size / width);
  writer.flag("circular", shape.circular);
  writer.type("StoredCache", device_type(after.inputs[0].dtype));
  writer.type("StoredNew", device_type(after.inputs[1].dtype));
  writer.type("Position", device_type(after.inputs[2].dtype));
  writer.layout("NewRows", rows, {shape.new_strides});
  writer.include("append/append");
  return std::move(writer).finish({.blocks = blocks, .threads = threads});
}

}  // namespace temper::gpu::inline codegen
