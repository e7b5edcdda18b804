#include "kernels/gpu/reduce/serial.h"

#include <fmt/core.h>

#include "core/arithmetic.h"
#include "kernels/cpu/reduce/serial.h"

namespace temper::gpu::inline codegen {
namespace {

// `walk` is the call that a thread makes for its line.
Source finish_serial(SourceWriter writer, const cpu::ReducedLines& lines, DType dtype,
                     const std::string& walk, int64_t threads) {
  const int64_t count = product(lines.starts.output);
  writer.index("lines", count);
  writer.index("length", product(lines.along.output));
  writer.type("Stored", device_type(dtype));
  writer.layout("Starts", lines.starts.output, {lines.starts.strides});
  writer.layout("Along", lines.along.output, {lines.along.strides, lines.along.offset});
  writer.include("reduce/serial");
  writer.code(fmt::format(
      "DEVICE void walk(const Arguments& arguments, Index line) {{ {}(arguments, line); }}", walk));
  return std::move(writer).finish(
      {.blocks = std::max<int64_t>(1, ceil_div(count, threads)), .threads = threads});
}

}  // namespace

Source scan(const Platform& platform, const ScanShape& shape, const Program& after, int64_t threads) {
  const auto [outer, length, inner] = shape.axis;
  const cpu::ReducedLines lines{
      .starts = {{length == 0 ? 0 : outer, inner}, {length * inner, 1}},
      .along = {{length}, {shape.reverse ? -inner : inner}, shape.reverse ? (length - 1) * inner : 0}};
  const DType dtype = after.inputs[0].dtype;
  const std::string walk =
      fmt::format("scan_line<{}, {}>", is_float(dtype) ? "float, double" : "long long, unsigned long long",
                  shape.exclusive);
  return finish_serial(SourceWriter(platform, after), lines, dtype, walk, threads);
}

Source integer_reduce(const Platform& platform, const ReduceShape& shape, const Program& after,
                      int64_t threads) {
  const std::string walk =
      shape.combine == Combine::sum
          ? "sum_line"
          : fmt::format("find_extreme<{}, {}, {}>", shape.combine == Combine::max,
                        shape.yield != Yield::value, shape.yield == Yield::last_position);
  return finish_serial(SourceWriter(platform, after), cpu::reduced_lines(shape), after.inputs[0].dtype, walk,
                       threads);
}

}  // namespace temper::gpu::inline codegen
