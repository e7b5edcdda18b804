#include "kernels/gpu/rowwise/lines.h"

#include <bit>

#include "core/arithmetic.h"
#include "core/error.h"
#include "kernels/gpu/team.h"

namespace temper::gpu::inline codegen {
namespace {

enum class Phase : uint8_t { whole, leaves_states, joins_states };

Lines along_axes(const Varying<Shape>& shape, const std::vector<bool>& reduced, DType dtype) {
  const auto only = [&](bool are_reduced) {
    return shape.map([&](const Shape& call) {
      ViewShape view{call, TensorType{call}.element_strides()};
      for (size_t axis = 0; axis < call.size(); ++axis) {
        if (reduced[axis] != are_reduced) view.output[axis] = 1;
      }
      return view;
    });
  };
  const Varying<ViewShape> kept = only(false);
  const Varying<ViewShape> joined = only(true);
  const std::vector<Size> sizes = shape.sizes_from(std::identity());
  std::optional<bool> last_is_reduced;
  Size run = 1;  // The last axes of one kind.
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    run = (last_is_reduced == reduced[axis] ? run : 1) * sizes[axis];
    last_is_reduced = reduced[axis];
  }
  return {.count = elements_of(kept),
          .length = elements_of(joined),
          .across = !last_is_reduced.value_or(true),
          .width = product(shape) == 0 ? 1 : width_dividing(run, widest(dtype)),
          .write_geometry = [=](SourceWriter& writer) {
            writer.layout("Kept", kept);
            writer.layout("Joined", joined);
            writer.include("device/axes");
          }};
}

Source line_kernel(const Platform& platform, const Lines& lines, const Varying<Fusion>& fusion,
                   const LineKnobs& knobs, const LineCut& cut, Phase phase) {
  const Team team{knobs.threads, knobs.lanes, lines.across};
  const Size tiles = ceil_div(lines.count / lines.side(), team.count());
  const Size covered = cut.trips * (cut.parts * cut.items * knobs.lanes);
  SourceWriter writer(platform, fusion.map(&Fusion::after),
                      std::max(lines.reach, lines.count.now() * cut.parts));
  writer.size("lines", lines.count);
  writer.size("length", lines.length);
  writer.size("tiles", tiles);
  writer.size("trips", cut.trips);
  writer.index("parts", cut.parts);
  writer.flag("is_even", (covered - lines.packs()).is(0));
  writer.number("items", cut.items);
  writer.number("width", lines.width);
  writer.real("epsilon", lines.epsilon);
  writer.flag("leaves_states", phase == Phase::leaves_states);
  writer.flag("joins_states", phase == Phase::joins_states);
  writer.program("Before", fusion.map(&Fusion::before));
  team.write(writer, platform.traits);
  writer.include("rowwise/reducers");
  writer.code(fmt::format("using Reducer = {};\nstatic_assert(sizeof(Reducer::State) <= {});", lines.reducer,
                          lines.state_bytes));
  lines.write_geometry(writer);
  writer.include("rowwise/lines");
  const int64_t copies = phase == Phase::joins_states && !lines.maps ? 1 : cut.parts;
  return std::move(writer).finish({.blocks = copies * tiles,
                                   .threads = knobs.threads,
                                   .shared_bytes = shared_bytes_of(platform.traits, lines, knobs)});
}

}  // namespace

Lines lines_of(const Varying<ReduceShape>& shape, DType dtype) {
  // In the order of Combine's enumerators.
  constexpr std::array reducers{"Sum", "Maximum", "Minimum", "Product", "LogSumExp"};
  Lines lines = along_axes(shape.map(&ReduceShape::input), shape.reduced, dtype);
  lines.reducer = shape.mean ? "Mean" : reducers.at(static_cast<size_t>(shape.combine));
  lines.state_bytes = shape.combine == Combine::log_sum_exp ? 8 : 4;
  return lines;
}

Lines lines_of(const Varying<LineShape>& shape, DType dtype) {
  const auto sizes_of = [](const LineShape& call) {
    return Shape{call.axis.outer, call.axis.length, call.axis.inner};
  };
  Lines lines = along_axes(shape.map(sizes_of), {false, true, false}, dtype);
  lines.epsilon = shape.epsilon;
  lines.maps = shape.op != LineOp::arg_max && shape.op != LineOp::arg_min;
  const std::map<LineOp, std::pair<std::string, int64_t>> reducers{{LineOp::softmax, {"Softmax", 8}},
                                                                   {LineOp::log_softmax, {"LogSoftmax", 8}},
                                                                   {LineOp::layer_norm, {"LayerNorm", 16}},
                                                                   {LineOp::rms_norm, {"RmsNorm", 4}}};
  std::tie(lines.reducer, lines.state_bytes) =
      lines.maps ? reducers.at(shape.op)
                 : std::pair(fmt::format("Arg<{}, {}>", shape.op == LineOp::arg_min, shape.last_of_equals),
                             int64_t{16});
  return lines;
}

LineCut cut_of(const Lines& lines, const LineKnobs& knobs) {
  if (lines.length.varies())
    return {knobs.parts, ceil_div(lines.packs(), knobs.parts * knobs.items * knobs.lanes), knobs.items};
  const int64_t each = std::max<int64_t>(1, ceil_div(lines.packs().now(), knobs.lanes));
  const int64_t each_a_part = ceil_div(each, knobs.parts);
  const int64_t trips = ceil_div(each_a_part, knobs.items);
  const int64_t items = ceil_div(each_a_part, trips);
  return {ceil_div(each, trips * items), trips, items};
}

int64_t shared_bytes_of(const Traits& traits, const Lines& lines, const LineKnobs& knobs) {
  const Team team{knobs.threads, knobs.lanes, lines.across};
  return team.warps(traits) == 1 ? 0 : team.warps(traits) * team.count() * lines.side() * lines.state_bytes;
}

Launches fold_lines(const Platform& platform, const Lines& lines, const Varying<Fusion>& fusion,
                    const LineKnobs& knobs) {
  const LineCut cut = cut_of(lines, knobs);
  if (cut.parts == 1) return {{line_kernel(platform, lines, fusion, knobs, cut, Phase::whole)}};

  // A map goes over its part again. A reduction is left with only the states, and a thread takes four.
  LineKnobs second = knobs;
  if (!lines.maps) {
    const auto lanes = static_cast<int64_t>(std::bit_ceil<uint64_t>(ceil_div(cut.parts, 4)));
    second = {.threads = 256, .lanes = std::min<int64_t>(lanes, lines.across ? 64 : 256)};
  }
  return {.kernels = {line_kernel(platform, lines, fusion, knobs, cut, Phase::leaves_states),
                      line_kernel(platform, lines, fusion, second, cut, Phase::joins_states)},
          .workspace_bytes = lines.count.now() * cut.parts * lines.state_bytes};
}

}  // namespace temper::gpu::inline codegen
