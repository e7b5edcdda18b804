#include "kernels/gpu/reduce/serial.h"

#include <fmt/core.h>

#include "core/arithmetic.h"
#include "kernels/cpu/reduce/serial.h"

namespace temper::gpu::inline codegen {
namespace {

// `walk` is the call that a thread makes for its line.
Source finish_serial(SourceWriter writer, const Varying<cpu::ReducedLines>& lines, DType dtype,
                     const std::string& walk, int64_t threads) {
  const Varying<ViewShape> starts = lines.map(&cpu::ReducedLines::starts);
  const Varying<ViewShape> along = lines.map(&cpu::ReducedLines::along);
  const Size count = elements_of(starts);
  writer.size("lines", count);
  writer.size("length", elements_of(along));
  writer.type("Stored", device_type(dtype));
  writer.layout("Starts", starts);
  writer.layout("Along", along);
  writer.include("reduce/serial");
  writer.code(fmt::format(
      "DEVICE void walk(const Arguments& arguments, Index line) {{ {}(arguments, line); }}", walk));
  return std::move(writer).finish({.blocks = at_least(ceil_div(count, threads), 1), .threads = threads});
}

cpu::ReducedLines scanned_lines(const ScanShape& shape) {
  const auto [outer, length, inner] = shape.axis;
  return {.starts = {{length == 0 ? 0 : outer, inner}, {length * inner, 1}},
          .along = {{length}, {shape.reverse ? -inner : inner}, shape.reverse ? (length - 1) * inner : 0}};
}

}  // namespace

Source scan(const Platform& platform, const Varying<ScanShape>& shape, const Varying<Program>& after,
            int64_t threads) {
  const DType dtype = after.inputs[0].dtype;
  const std::string walk =
      fmt::format("scan_line<{}, {}>", is_float(dtype) ? "float, double" : "long long, unsigned long long",
                  shape.exclusive);
  return finish_serial(SourceWriter(platform, after), shape.map(scanned_lines), dtype, walk, threads);
}

Source integer_reduce(const Platform& platform, const Varying<ReduceShape>& shape,
                      const Varying<Program>& after, int64_t threads) {
  const std::string walk =
      shape.combine == Combine::sum
          ? "sum_line"
          : fmt::format("find_extreme<{}, {}, {}>", shape.combine == Combine::max,
                        shape.yield != Yield::value, shape.yield == Yield::last_position);
  return finish_serial(SourceWriter(platform, after), shape.map(cpu::reduced_lines), after.inputs[0].dtype,
                       walk, threads);
}

}  // namespace temper::gpu::inline codegen
