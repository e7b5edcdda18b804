#include "kernels/gpu/rowwise/lrn.h"

#include "core/arithmetic.h"
#include "core/error.h"

namespace temper::gpu::inline codegen {

Source lrn(const Platform& platform, const Varying<LineShape>& shape, const Varying<Fusion>& fusion,
           LrnKnobs knobs) {
  const AxisShape& axis = shape.axis;
  const int64_t width = width_dividing(axis.inner, knobs.width);
  const Size images = shape.size_from([](const LineShape& call) { return call.axis.outer; });
  SourceWriter writer(platform, fusion.map(&Fusion::after), axis.length + shape.window);
  writer.size("images", images);
  writer.index("pixels", axis.inner);
  writer.number("run", knobs.run);
  writer.number("width", width);
  writer.number("window", shape.window);
  writer.number("most_unrolled", most_unrolled_window);
  writer.real("bias", shape.epsilon);
  writer.real("scale", shape.alpha / static_cast<double>(shape.window));
  writer.real("beta", shape.beta);
  writer.code(fmt::format("constexpr Offset channels = {};", axis.length));
  writer.program("Before", fusion.map(&Fusion::before));
  writer.include("rowwise/lrn");
  const Size items = images * ceil_div(axis.length, knobs.run) * (axis.inner / width);
  return std::move(writer).finish({.blocks = ceil_div(items, knobs.threads), .threads = knobs.threads});
}

}  // namespace temper::gpu::inline codegen
