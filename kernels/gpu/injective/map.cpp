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

Size write_movement(SourceWriter& writer, const Varying<ViewShape>& view, const Program& after) {
  writer.layout("Viewed", view);
  write_map_source(writer, fmt::format("  return fetch<After::Value, {}, Viewed, N>(arguments, 0, at);\n",
                                       device_type(after.inputs[0].dtype)));
  return 0;
}

Size write_movement(SourceWriter& writer, const Varying<GatherShape>& gather, const Program& after) {
  write_gathered_offset(writer, gather);
  write_map_source(
      writer,
      fmt::format("  return converted_pack<After::Value>(load<N>(\n"
                  "      static_cast<const {}*>(arguments.input[0]) + gathered_offset(arguments, at)));\n",
                  device_type(after.inputs[0].dtype)));
  if (gather.tuple_strides.back() != 0 || gather.strides.back() != 1) return 1;
  return gather.sizes_from(&GatherShape::output).back();
}

// The input is found by halving. The inputs' dtypes differ where one is an earlier pass's result.
std::string concat_text(SourceWriter& writer, std::span<const Size> widths, const Program& after,
                        size_t begin, size_t end) {
  const auto start = [&](size_t input) {
    return std::accumulate(widths.begin(), widths.begin() + static_cast<ptrdiff_t>(input), Size(0));
  };
  if (end - begin == 1) {
    const std::string width = writer.expression(widths[begin]);
    return fmt::format(
        "  return converted_pack<After::Value>(load<N>(static_cast<const {}*>(arguments.input[{}]) +\n"
        "                                              (row * {} + (column - {}))));\n",
        device_type(after.inputs[begin].dtype), begin, width, writer.expression(start(begin)));
  }
  const size_t middle = std::midpoint(begin, end);
  if (start(begin).now() == start(middle).now()) return concat_text(writer, widths, after, middle, end);
  std::string lower = concat_text(writer, widths, after, begin, middle);
  if (start(middle).now() == start(end).now()) return lower;
  const std::string upper = concat_text(writer, widths, after, middle, end);
  return fmt::format("  if (column < {}) {{\n{}  }}\n{}", writer.expression(start(middle)), lower, upper);
}

Size write_movement(SourceWriter& writer, const Varying<ConcatShape>& concat, const Program& after) {
  const std::vector<Size> widths = concat.sizes_from(&ConcatShape::widths);
  writer.size("row_length", std::accumulate(widths.begin(), widths.end(), Size(0)));
  write_map_source(
      writer,
      "  const Index row = at / arguments.row_length;\n  const Index column = at % arguments.row_length;\n" +
          concat_text(writer, widths, after, 0, widths.size()));
  int64_t run = 0;
  for (const Size width : widths) run = std::gcd(run, width.factor());
  return run;
}

Size write_movement(SourceWriter& writer, const Varying<PadShape>& pad, const Program& after) {
  const DType dtype = after.inputs[0].dtype;
  const Size inner = pad.size_from(&PadShape::inner);
  writer.size("inner", inner);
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
    // The attribute `pads` may follow a size too, which the other call does not show.
    Names fields;
    for (const int64_t field : {axis->input, axis->skipped, axis->kept, axis->before, axis->output})
      fields.push_back(writer.expression(pad.other ? Size::varying(field) : field));
    visits += fmt::format("  visit({});\n", join(fields));
  }
  writer.code(fmt::format(
      "template <class Visit>\n"
      "DEVICE void for_padded_axes([[maybe_unused]] const Arguments& arguments, Visit visit) {{\n{}}}",
      visits));
  writer.include("injective/pad");
  return inner;
}

}  // namespace

void write_map_source(SourceWriter& writer, const std::string& body) {
  writer.code(fmt::format(
      "template <int N>\nDEVICE Pack<After::Value, N> source([[maybe_unused]] const Arguments& arguments,\n"
      "                                    [[maybe_unused]] Index at) {{\n{}}}",
      body));
}

void write_gathered_offset(SourceWriter& writer, const Varying<GatherShape>& gather) {
  writer.layout("Unindexed",
                gather.map([](const GatherShape& call) { return ViewShape{call.output, call.strides}; }));
  writer.layout("Tuples", gather.map([](const GatherShape& call) {
    return ViewShape{call.output, call.tuple_strides};
  }));
  std::string visits;
  for (size_t i = 0; i < gather.indexed.size(); ++i) {
    const auto axis = gather.map([&](const GatherShape& call) { return call.indexed[i]; });
    const std::string length = writer.expression(axis.size_from(&IndexedAxis::length));
    visits +=
        fmt::format("  visit({}, {});\n", length, writer.expression(axis.size_from(&IndexedAxis::stride)));
  }
  writer.code(fmt::format(
      "template <class Visit>\n"
      "DEVICE void for_indexed_axes([[maybe_unused]] const Arguments& arguments, Visit visit) {{\n{}}}",
      visits));
  writer.type("Position", device_type(gather.index_dtype));
  writer.include("injective/gather");
}

Source finish_map(SourceWriter writer, const Varying<Program>& after, MapKnobs knobs, Size run,
                  MapInto into) {
  const Size elements = elements_of(after);
  const int64_t width = width_dividing(run, knobs.width);
  writer.size("elements", elements);
  writer.size("packs", elements / width);
  writer.flag("has_rest", !elements.is_multiple_of(width));
  writer.number("width", width);
  writer.number("items", knobs.items);
  writer.flag("fills_workspace", into == MapInto::workspace);
  writer.include("injective/map");
  const Size blocks = at_least(ceil_div(elements / width, knobs.threads * knobs.items), 1);
  return std::move(writer).finish({.blocks = blocks, .threads = knobs.threads});
}

Source map_program(const Platform& platform, const Varying<Program>& program, MapKnobs knobs) {
  SourceWriter writer(platform, program);
  write_map_source(writer, "  return {};\n");
  return finish_map(std::move(writer), program, knobs, 0);
}

Source map_workspace(const Platform& platform, DType dtype, const Varying<Program>& program) {
  SourceWriter writer(platform, program);
  write_map_source(writer, fmt::format("  return converted_pack<After::Value>(load<N>(static_cast<const "
                                       "{}*>(arguments.workspace) + at));\n",
                                       device_type(dtype)));
  return finish_map(std::move(writer), program, {.width = widest(dtype)}, 0);
}

Source map_movement(const Platform& platform, const Varying<MovementShape>& shape,
                    const Varying<Program>& after, MapKnobs knobs) {
  SourceWriter writer(platform, after);
  const auto write = [&]<class Kind>(const Kind& /*kind*/) {
    return write_movement(writer, shape.map([](const MovementShape& call) { return std::get<Kind>(call); }),
                          after);
  };
  const Size run = std::visit(write, shape.now());
  return finish_map(std::move(writer), after, knobs, run);
}

Source map_nibbles(const Platform& platform, const Varying<ViewShape>& view, DType from, DType to,
                   MapKnobs knobs) {
  const bool makes_nibbles = bits_of(to) == 4;
  const Size count = elements_of(view);
  const Varying<Program> copy = view.map([&](const ViewShape& call) {
    return Program{.shape = {ceil_div(product(call.output), makes_nibbles ? 2 : 1)},
                   .inputs = {{call.output, from}},
                   .output = makes_nibbles ? DType::u8 : to};
  });
  SourceWriter writer(platform, copy, count.now());
  writer.type("Stored", device_type(from));
  writer.size("count", count);
  writer.flag("makes_nibbles", makes_nibbles);
  writer.flag("saturates", is_float(from));
  writer.number("least", to == DType::i4 ? -8 : 0);
  writer.layout("Viewed", view);
  for (const char* file : {"device/nibbles", "injective/nibble_cast"}) writer.include(file);
  return finish_map(std::move(writer), copy, knobs, 0);
}

Source map_resize(const Platform& platform, const ResizeShape& shape, const Varying<Fusion>& fusion,
                  MapKnobs knobs) {
  const Varying<Program> after = fusion.map(&Fusion::after);
  SourceWriter writer(platform, after);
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
  writer.program("Before", fusion.map(&Fusion::before));
  writer.include("injective/resize");
  Source source = finish_map(std::move(writer), after, knobs, 0);
  const auto bytes = std::as_bytes(std::span(taps));
  source.table.assign(bytes.begin(), bytes.end());
  return source;
}

Source map_binarize(const Platform& platform, const AxisShape& axis, const Varying<Fusion>& fusion,
                    MapKnobs knobs) {
  const Varying<Program> after = fusion.map(&Fusion::after);
  SourceWriter writer(platform, after);
  writer.index("inner", axis.inner);
  writer.program("Before", fusion.map(&Fusion::before));
  writer.include("rowwise/binarize");
  return finish_map(std::move(writer), after, knobs, 1);
}

}  // namespace temper::gpu::inline codegen
