#include <algorithm>

#include "kernels/cpu/conv/winograd.h"
#include "kernels/reference/winograd.h"
#include "schedules/conv/cpu_common.h"

namespace temper::inline schedules {
namespace {

const Knob& tile_block_knob() {
  static const Knob knob{
      "mc", {4, 8, 12, 16, 24, 28, 36, 49, 64, 96, 128}, "the most tiles in a cache block"};
  return knob;
}

const Knob& input_block_knob() {
  static const Knob knob{"kc", {32, 64, 96, 128, 192, 256, 512}, "input channels in a cache block"};
  return knob;
}

const cpu::WinogradMicrokernels& winograd_table(const cpu::Microkernels& microkernels) {
  return *microkernels.of<cpu::ConvMicrokernels>().winograd;
}

Space winograd_space(const Workload& workload, const Target& target, const cpu::Microkernels& microkernels) {
  const ConvShape shape = conv_shape(workload.anchor());
  Knob nr{.name = "nr", .help = "output channels in a register tile"};
  for (int vectors = 1; vectors <= winograd_table(microkernels).max_vectors; ++vectors)
    nr.values.emplace_back(vectors * microkernels.lanes);
  Space space = shared_space(
      target, {{"tile", {2, 4}, "outputs along each side of a tile: F(2,3) or F(4,3)"},
               nr,
               tile_block_knob(),
               input_block_knob(),
               {"stage",
                {0, 32, 64, 128},
                "input channels of the weights that a call transforms at a time; 0 packs them transformed"}});
  const auto suits = [shape, nr](const Point& knobs) {
    // All the values that cover a whole size are the same.
    const auto is_needed = [&](const Knob& knob, int64_t whole) {
      const int64_t size = knobs.integer(knob.name);
      return value_at_most(knob, size - 1) < whole || value_at_most(knob, 0) == size;
    };
    return is_needed(tile_block_knob(), cpu::TileGrid(shape, knobs.integer("tile"), 1).tiles()) &&
           is_needed(input_block_knob(), shape.group_inputs()) && is_needed(nr, shape.group_outputs()) &&
           knobs.integer("stage") <= knobs.integer("kc");
  };
  space.constraints.push_back({"the blocks suit the shape", suits, /*is_soft=*/true});
  return space;
}

// The least of the knob's values that cuts `whole` into as few parts as `limit` does.
int64_t even_block(const Knob& knob, int64_t whole, int64_t limit) {
  const int64_t parts = ceil_div(whole, value_at_most(knob, limit));
  for (const Value& value : knob.values) {
    if (std::get<int64_t>(value) * parts >= whole) return std::get<int64_t>(value);
  }
  return value_at_most(knob, limit);
}

// Those that are best on one thread.
cpu::WinogradKnobs winograd_blocks(const ConvShape& shape, const Target& target,
                                   const cpu::Microkernels& microkernels) {
  // Transformed weights save about a tenth of the time, which is worth this much memory.
  constexpr int64_t most_transformed_floats = 5 << 16;
  const cpu::WinogradMicrokernels& table = winograd_table(microkernels);
  const int64_t inputs = shape.group_inputs();
  const int64_t tiles = cpu::TileGrid(shape, 4, 1).tiles();
  const bool has_few_tiles = tiles <= cpu::fused_winograd_tiles;
  const bool is_fused = has_few_tiles && table.fused_f4.multiply != table.f4.multiply;
  const int64_t vectors = ceil_div(shape.group_outputs(), microkernels.lanes);
  const int64_t panels = is_fused ? vectors : ceil_div(vectors, table.max_vectors);
  cpu::WinogradKnobs blocks{.tile = has_few_tiles && !is_fused ? 2 : 4,
                            .nr = ceil_div(vectors, panels) * microkernels.lanes,
                            .mc = 64,  // Each block transforms the weights again.
                            .kc = even_block(input_block_knob(), inputs, has_few_tiles ? 256 : 128)};
  blocks.stage = blocks.kc < 64 ? 32 : 64;
  if (tiles >= 36 && inputs * shape.y.count <= most_transformed_floats / 36) {
    const int64_t l2_floats = target.options.integer("l2-kib") * 1024 / float_bytes;
    blocks.stage = 0;
    blocks.mc = std::clamp<int64_t>(l2_floats / 3 / (36 * (blocks.kc + blocks.nr)), 16, blocks.mc);
  }
  const int64_t all = cpu::TileGrid(shape, blocks.tile, 1).tiles();
  blocks.mc =
      even_block(tile_block_knob(), std::min(all, value_at_most(tile_block_knob(), blocks.mc)), blocks.mc);
  return blocks;
}

// Of the busiest thread, roughly. Threads share the pairs of a block and a panel.
double winograd_cycles(const ConvShape& shape, const cpu::WinogradKnobs& blocks, int64_t threads, int lanes) {
  // For a vector of one tile, or of one filter; measured on Ice Lake.
  constexpr double transform_cycles = 200;
  const cpu::TileGrid grid(shape, blocks.tile, blocks.mc);
  const int64_t panels = ceil_div(shape.group_outputs(), blocks.nr);
  const int64_t own_panels = ceil_div(shape.groups * grid.blocks() * panels, threads);
  const auto own_blocks = static_cast<double>(ceil_div(own_panels, panels));
  const auto tiles = static_cast<double>(grid.most_tiles());
  const auto inputs = static_cast<double>(shape.group_inputs());
  const double vectors = static_cast<double>(blocks.nr) / lanes;
  // Two multiply-adds a cycle, unless a narrow register tile waits for its loads.
  const double products = tiles * inputs * 36 / 2 * (1 + 0.8 / (vectors * vectors));
  const double transforms = transform_cycles * (tiles + (blocks.stage == 0 ? 0 : inputs));
  return static_cast<double>(own_panels) * vectors * (products + transforms) +
         own_blocks * tiles * inputs / lanes * transform_cycles;
}

// Smaller blocks and panels waste more, but may keep more threads busy.
cpu::WinogradKnobs cut_for_threads(const ConvShape& shape, cpu::WinogradKnobs best, int64_t threads,
                                   int lanes) {
  const int64_t most_tiles = best.mc;
  double least = winograd_cycles(shape, best, threads, lanes);
  for (cpu::WinogradKnobs blocks = best; blocks.nr > 0; blocks.nr -= lanes) {
    for (const Value& value : tile_block_knob().values) {
      blocks.mc = std::get<int64_t>(value);
      if (blocks.mc > most_tiles) break;
      // The estimate is too rough to follow for less.
      const double cycles = 1.05 * winograd_cycles(shape, blocks, threads, lanes);
      if (cycles < least) least = cycles, best = blocks;
    }
  }
  return best;
}

Knobs winograd_defaults(const Workload& workload, const Target& target,
                        const cpu::Microkernels& microkernels) {
  const ConvShape shape = conv_shape(workload.anchor());
  Knobs knobs = shared_defaults(workload, target, 25.0 * microkernels.lanes);
  const int64_t threads = knobs.integer(threads_knob);
  cpu::WinogradKnobs blocks = winograd_blocks(shape, target, microkernels);
  const int64_t blocks_a_thread =
      shape.groups * cpu::TileGrid(shape, blocks.tile, blocks.mc).blocks() / threads;
  if (threads > 1 && blocks_a_thread < 4)
    blocks = cut_for_threads(shape, blocks, threads, microkernels.lanes);
  // A task that starts within a block transforms its input again, and finds nothing prefetched.
  knobs.set("tasks", std::min<int64_t>(knobs.integer("tasks"), blocks_a_thread < 16 ? 1 : 4));
  for (const auto& [name, value] : {std::pair{"tile", blocks.tile},
                                    {"nr", blocks.nr},
                                    {"mc", blocks.mc},
                                    {"kc", blocks.kc},
                                    {"stage", blocks.stage}})
    knobs.set(name, value);
  return knobs;
}

Plan prepare_winograd(const Workload& workload, const Knobs& knobs, Constants& constants,
                      const cpu::Microkernels& microkernels) {
  const cpu::WinogradKnobs blocks{.tile = knobs.integer("tile"),
                                  .nr = knobs.integer("nr"),
                                  .mc = knobs.integer("mc"),
                                  .kc = knobs.integer("kc"),
                                  .stage = knobs.integer("stage")};
  std::string form = fmt::format("in Winograd's panels of {}", blocks.nr);
  if (blocks.stage == 0 && workload.anchor().inputs[1].dtype == DType::f32)
    form += fmt::format(", transformed for F({},3) in blocks of {}", blocks.tile, blocks.kc);
  return conv_plan<cpu::WinogradConv>(workload, conv_of(workload, knobs), blocks, form, constants,
                                      microkernels);
}

}  // namespace

Obstacle suits_winograd(const Workload& workload, const Target& /*target*/) {
  constexpr int64_t least_group_channels = 8;
  const ConvShape shape = conv_shape(workload.anchor());
  const auto& [depth, height, width] = shape.axes;
  const auto suits = [](const PoolAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (shape.transposed || workload.anchor().inputs[1].shape.size() != 4 || !suits(height) || !suits(width))
    return "needs a conv with a 3x3 window, and no strides or dilations";
  if (std::min(shape.group_inputs(), shape.group_outputs()) < (shape.groups == 1 ? 1 : least_group_channels))
    return fmt::format("needs one group, or {} channels in each", least_group_channels);
  return std::nullopt;
}

// With fewer channels or pixels, the transforms cost more than they save.
bool winograd_pays(const Workload& workload, const Target& /*target*/) {
  const ConvShape shape = conv_shape(workload.anchor());
  return shape.group_inputs() >= 12 && shape.group_outputs() >= 8 &&
         std::min(shape.axes[1].output, shape.axes[2].output) >= 4 &&
         shape.batch * shape.output_pixels() >= 36;
}

Implementation winograd_conv(const KernelProvider& provider) {
  const auto microkernels = provider.microkernels;
  return {
      .name = provider.name,
      .summary = "Winograd's F(4,3) or F(2,3), with fewer multiplications and an error bound of its own",
      .space = [=](const Workload& w,
                   const Target& target) { return winograd_space(w, target, microkernels(target)); },
      .default_knobs =
          [=](const Workload& w, const Target& target) {
            return winograd_defaults(w, target, microkernels(target));
          },
      .prepare =
          [=](const Workload& w, const Target& target, const Knobs& knobs, Constants& constants) {
            return prepare_winograd(w, knobs, constants, microkernels(target));
          },
      .own_reference = [](const Stage& stage,
                          InputData inputs) { return reference::winograd_conv(conv_shape(stage), inputs); }};
}

}  // namespace temper::inline schedules
