#include "kernels/gpu/injective/map.h"

#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"
#include "core/error.h"

namespace temper::gpu::inline codegen {
namespace {

// injective/resize.cuh's Tap.
struct DeviceTap {
  int64_t position;
  float weight;
  int32_t unused = 0;
};

// Each of these gives the run for `finish_map`.

int64_t write_movement(SourceWriter& writer, const ViewShape& view, const Program& after) {
  writer.layout("Viewed", view.output, {view.strides, view.offset});
  write_map_source(writer,
                   fmt::format("  return fetch<After::Value, {}, Viewed, N>(arguments.input[0], at);\n",
                               device_type(after.inputs[0].dtype)));
  return 0;
}

int64_t write_movement(SourceWriter& writer, const GatherShape& gather, const Program& after) {
  write_gathered_offset(writer, gather);
  write_map_source(
      writer,
      fmt::format("  return converted_pack<After::Value>(load<N>(\n"
                  "      static_cast<const {}*>(arguments.input[0]) + gathered_offset(arguments, at)));\n",
                  device_type(after.inputs[0].dtype)));
  return gather.tuple_strides.back() == 0 && gather.strides.back() == 1 ? gather.output.back() : 1;
}

// The input is found by halving. The inputs' dtypes differ where one is an earlier pass's result.
std::string concat_text(const ConcatShape& concat, const Program& after, size_t begin, size_t end) {
  const auto start = [&](size_t input) {
    return std::reduce(concat.widths.begin(), concat.widths.begin() + static_cast<ptrdiff_t>(input));
  };
  if (end - begin == 1) {
    return fmt::format(
        "  return converted_pack<After::Value>(load<N>(static_cast<const {}*>(arguments.input[{}]) +\n"
        "                                              (row * Index{{{}}} + (column - Index{{{}}}))));\n",
        device_type(after.inputs[begin].dtype), begin, concat.widths[begin], start(begin));
  }
  const size_t middle = std::midpoint(begin, end);
  if (start(begin) == start(middle)) return concat_text(concat, after, middle, end);
  if (start(middle) == start(end)) return concat_text(concat, after, begin, middle);
  return fmt::format("  if (column < {}) {{\n{}  }}\n{}", start(middle),
                     concat_text(concat, after, begin, middle), concat_text(concat, after, middle, end));
}

int64_t write_movement(SourceWriter& writer, const ConcatShape& concat, const Program& after) {
  writer.index("row_length", std::reduce(concat.widths.begin(), concat.widths.end()));
  write_map_source(writer, "  const Index row = at / row_length;\n  const Index column = at % row_length;\n" +
                               concat_text(concat, after, 0, concat.widths.size()));
  return std::reduce(concat.widths.begin(), concat.widths.end(), int64_t{0}, std::gcd<int64_t, int64_t>);
}

int64_t write_movement(SourceWriter& writer, const PadShape& pad, const Program& after) {
  const DType dtype = after.inputs[0].dtype;
  writer.index("inner", pad.inner);
  writer.flag("fills", pad.mode == PadMode::constant);
  writer.flag("repeats_edge", pad.mode == PadMode::edge);
  writer.flag("wraps", pad.mode == PadMode::wrap);
  writer.type("Stored", device_type(dtype));
  if (is_integer(dtype)) {
    writer.code(
        fmt::format("DEVICE After::Value border_value() {{ return static_cast<After::Value>({}LL); }}",
                    static_cast<int64_t>(pad.value)));
  } else {
    writer.real("border_value", pad.value);
  }
  std::string visits;
  for (auto axis = pad.axes.rbegin(); axis != pad.axes.rend(); ++axis) {
    visits += fmt::format("  visit(Index{{{}}}, {}, {}, {}, Index{{{}}});\n", axis->input, axis->skipped,
                          axis->kept, axis->before, axis->output);
  }
  writer.code(
      fmt::format("template <class Visit>\nDEVICE void for_padded_axes(Visit visit) {{\n{}}}", visits));
  writer.include("injective/pad");
  return pad.inner;
}

}  // namespace

void write_map_source(SourceWriter& writer, const std::string& body) {
  writer.code(fmt::format(
      "template <int N>\nDEVICE Pack<After::Value, N> source([[maybe_unused]] const Arguments& arguments,\n"
      "                                    [[maybe_unused]] Index at) {{\n{}}}",
      body));
}

void write_gathered_offset(SourceWriter& writer, const GatherShape& gather) {
  writer.layout("Unindexed", gather.output, {gather.strides});
  writer.layout("Tuples", gather.output, {gather.tuple_strides});
  std::string visits;
  for (const IndexedAxis& axis : gather.indexed)
    visits += fmt::format("  visit(Index{{{}}}, Index{{{}}});\n", axis.length, axis.stride);
  writer.code(
      fmt::format("template <class Visit>\nDEVICE void for_indexed_axes(Visit visit) {{\n{}}}", visits));
  writer.type("Position", device_type(gather.index_dtype));
  writer.include("injective/gather");
}

Source finish_map(SourceWriter writer, const Program& after, MapKnobs knobs, int64_t run, MapInto into) {
  const int64_t elements = product(after.shape);
  const int64_t width = width_dividing(run, knobs.width);
  writer.index("elements", elements);
  writer.number("width", width);
  writer.number("items", knobs.items);
  writer.flag("fills_workspace", into == MapInto::workspace);
  writer.include("injective/map");
  const int64_t blocks = std::max<int64_t>(1, ceil_div(elements / width, knobs.threads * knobs.items));
  return std::move(writer).finish({.blocks = blocks, .threads = knobs.threads});
}

Source map_program(const Platform& platform, const Program& program, MapKnobs knobs) {
  SourceWriter writer(platform, program);
  write_map_source(writer, "  return {};\n");
  return finish_map(std::move(writer), program, knobs, 0);
}

Source map_workspace(const Platform& platform, DType dtype, const Program& program) {
  SourceWriter writer(platform, program);
  write_map_source(writer, fmt::format("  return converted_pack<After::Value>(load<N>(static_cast<const "
                                       "{}*>(arguments.workspace) + at));\n",
                                       device_type(dtype)));
  return finish_map(std::move(writer), program, {.width = widest(dtype)}, 0);
}

Source map_movement(const Platform& platform, const MovementShape& shape, const Program& after,
                    MapKnobs knobs) {
  SourceWriter writer(platform, after);
  const int64_t run =
      std::visit([&](const auto& kind) { return write_movement(writer, kind, after); }, shape);
  return finish_map(std::move(writer), after, knobs, run);
}

Source map_nibbles(const Platform& platform, const ViewShape& view, DType from, DType to, MapKnobs knobs) {
  const bool makes_nibbles = bits_of(to) == 4;
  const int64_t count = product(view.output);
  const Program copy{.shape = {makes_nibbles ? ceil_div(count, 2) : count},
                     .inputs = {{view.output, from}},
                     .output = makes_nibbles ? DType::u8 : to};
  SourceWriter writer(platform, copy, count);
  writer.type("Stored", device_type(from));
  writer.index("count", count);
  writer.flag("makes_nibbles", makes_nibbles);
  writer.flag("saturates", is_float(from));
  writer.number("least", to == DType::i4 ? -8 : 0);
  writer.layout("Viewed", view.output, {view.strides, view.offset});
  for (const char* file : {"device/nibbles", "injective/nibble_cast"}) writer.include(file);
  return finish_map(std::move(writer), copy, knobs, 0);
}

Source map_resize(const Platform& platform, const ResizeShape& shape, const Fusion& fusion, MapKnobs knobs) {
  SourceWriter writer(platform, fusion.after);
  const int64_t plane = product(fusion.after.shape) / shape.outer;
  std::vector<DeviceTap> taps;
  std::string axes = "template <int Axis>\nstruct Resized;\n";
  int64_t step = plane;
  for (size_t number = 0; number < shape.axes.size(); ++number) {
    const ResizeAxis& axis = shape.axes[number];
    step /= std::ssize(axis.windows);
    axes += fmt::format(
        "template <>\nstruct Resized<{}> {{\n  static constexpr Index input = {}, output = {}, step = {};\n"
        "  static constexpr unsigned long long taps = {}, start = {};\n}};\n",
        number, axis.input, axis.windows.size(), step, axis.taps, taps.size());
    for (int64_t i = 0; i < std::ssize(axis.weights); ++i) {
      const auto [first, count] = axis.windows[i / axis.taps];
      taps.push_back({count == 0 ? -1 : first + i % axis.taps, static_cast<float>(axis.weights[i])});
    }
  }
  writer.number("resized_axes", std::ssize(shape.axes));
  writer.index("plane", plane);
  writer.index("inner", shape.inner);
  writer.flag("extrapolates", std::ranges::count(taps, -1, &DeviceTap::position) > 0);
  writer.real("outside", shape.outside);
  writer.code(axes);
  writer.program("Before", fusion.before);
  writer.include("injective/resize");
  Source source = finish_map(std::move(writer), fusion.after, knobs, 0);
  const auto bytes = std::as_bytes(std::span(taps));
  source.table.assign(bytes.begin(), bytes.end());
  return source;
}

Source map_binarize(const Platform& platform, const AxisShape& axis, const Fusion& fusion, MapKnobs knobs) {
  SourceWriter writer(platform, fusion.after);
  writer.index("inner", axis.inner);
  writer.program("Before", fusion.before);
  writer.include("rowwise/binarize");
  return finish_map(std::move(writer), fusion.after, knobs, 1);
}

}  // namespace temper::gpu::inline codegen
