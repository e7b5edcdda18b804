#include <algorithm>
#include <cmath>

#include "kernels/cpu/conv/direct.h"
#include "schedules/conv/cpu_common.h"

namespace temper::inline schedules {
namespace {

const Knob& band_knob() {
  static const Knob knob{"mc", {0, 28, 56, 112, 224, 448, 896}, "output pixels in a cache block; 0 for all"};
  return knob;
}

const Knob& channel_block_knob() {
  static const Knob knob{"nc", {0, 64, 128, 256, 512, 1024}, "output channels in a cache block; 0 for all"};
  return knob;
}

const Knob& term_block_knob() {
  static const Knob knob{
      "kc", {0, 64, 128, 256, 384, 512, 768, 1024}, "terms of a sum in a cache block; 0 for all"};
  return knob;
}

// The register tiles that a provider has for a target.
struct PixelTiles {
  int64_t lanes;
  const cpu::DirectMicrokernels* table;
};

PixelTiles pixel_tiles_of(const KernelProvider& provider, const Target& target) {
  const cpu::Microkernels& microkernels = provider.microkernels(target);
  const auto& all = microkernels.of<cpu::ConvMicrokernels>();
  return {microkernels.lanes, provider.extension == cpu::Extension::bf16 ? all.bf16_direct : all.direct};
}

int64_t output_vectors(const ConvShape& shape, PixelTiles own) {
  return std::max<int64_t>(ceil_div(shape.group_outputs(), own.lanes), 1);
}

// The tile that should take the fewest cycles. A step is bound by its multiply-adds, or their latency, or its
// loads, and each load costs a little anyway. Where threads share the panels, the busiest one counts.
std::pair<int64_t, int64_t> default_pixel_tile(const ConvShape& shape, PixelTiles own, int64_t threads = 1) {
  constexpr double sums_to_hide_latency = 8;
  const int64_t pixels = std::max<int64_t>(shape.output_pixels(), 1);
  const int64_t all = output_vectors(shape, own);
  std::pair<int64_t, int64_t> best;
  double least = HUGE_VAL;
  // A tile of one vector is too slow for even shares to make up for it.
  const int64_t narrowest = threads > 1 && all > threads ? 2 : 1;
  for (int64_t vectors = narrowest; vectors <= std::min<int64_t>(all, cpu::max_direct_vectors); ++vectors) {
    const int64_t rows = own.table->max_rows[vectors];
    const auto tiles = static_cast<double>(ceil_div(pixels, rows));
    const double height = static_cast<double>(pixels) / tiles;
    const auto step = [&](int64_t count) {
      const auto width = static_cast<double>(count);
      return count == 0
                 ? 0
                 : std::max({height * width, sums_to_hide_latency, height + width}) + (height + width) / 8;
    };
    const int64_t share = std::min(all, ceil_div(ceil_div(all, vectors), threads) * vectors);
    const int64_t panels = share / vectors;
    if (const double cycles = tiles * (static_cast<double>(panels) * step(vectors) + step(share % vectors));
        cycles < least) {
      least = cycles;
      best = {rows, vectors * own.lanes};
    }
  }
  return best;
}

Space direct_space(const Workload& workload, const Target& target, PixelTiles own) {
  const ConvShape shape = conv_shape(workload.anchor());
  Knob nr{.name = "nr", .help = "output channels in a register tile"};
  for (int vectors = 1; vectors <= cpu::max_direct_vectors; ++vectors)
    nr.values.emplace_back(vectors * own.lanes);
  Space space = shared_space(
      target,
      {{"mr", {2, 3, 4, 5, 6, 7, 8, 9, 10}, "output pixels in a register tile"},
       nr,
       band_knob(),
       channel_block_knob(),
       term_block_knob(),
       {"split", {"pixels", "channels"}, "what the outer loop, and so a thread, takes a part of", true},
       {"prefetch", {"images", "weights"}, "what is fetched ahead"}});
  const auto vectors_of = [lanes = own.lanes](const Point& knobs) { return knobs.integer("nr") / lanes; };
  space.constraints.push_back({"an mr x nr tile fits in the registers", [=](const Point& knobs) {
                                 return knobs.integer("mr") <= own.table->max_rows[vectors_of(knobs)];
                               }});
  space.constraints.push_back({"the tile and the blocks suit the shape",
                               [=](const Point& knobs) {
                                 const auto covers = [&](const char* name, int64_t whole) {
                                   return knobs.integer(name) >= std::max<int64_t>(whole, 1);
                                 };
                                 return vectors_of(knobs) <= output_vectors(shape, own) &&
                                        knobs.integer("mr") + 2 >= own.table->max_rows[vectors_of(knobs)] &&
                                        !covers("mc", shape.output_pixels()) &&
                                        !covers("nc", shape.y.count) &&
                                        !covers("kc", shape.taps() * shape.group_inputs());
                               },
                               /*is_soft=*/true});
  return space;
}

// Weights that stay in L2 pass over short bands, so that the images are walked nearly in order. Larger ones
// are read as few times as L2 allows.
Knobs direct_defaults(const Workload& workload, const Target& target, PixelTiles own) {
  const ConvShape shape = conv_shape(workload.anchor());
  const auto block = [](const Knob& knob, int64_t limit, int64_t whole) {
    const int64_t size = std::max(limit, std::get<int64_t>(knob.values[1]));
    return whole <= size ? 0 : value_at_most(knob, size);
  };
  const auto [mr, nr] = default_pixel_tile(shape, own);
  const int64_t l2_floats = target.options.integer("l2-kib") * 1024 / float_bytes;
  const int64_t depth = shape.taps() * shape.group_inputs();
  const int64_t weights = depth * shape.y.count;
  const bool holds_weights = weights <= l2_floats / 2 && shape.output_pixels() > 224;
  const int64_t kc = block(term_block_knob(), l2_floats / 4 / nr, depth);

  // The floats that a pixel reads, and those of its output and of any residual.
  const int64_t inputs =
      shape.x.count * std::clamp<int64_t>(shape.input_pixels() / std::max<int64_t>(shape.output_pixels(), 1),
                                          1, shape.taps());
  const int64_t outputs =
      shape.y.count * (workload.inputs().size() > workload.anchor().inputs.size() ? 2 : 1) + 1;
  int64_t pixels = l2_floats * 4 / 5 / ((kc == 0 ? inputs : std::min(inputs, kc)) + outputs);
  if (holds_weights) pixels = l2_floats / 2 / (inputs + outputs);
  // Each panel walks over all the pages of a band's output, and a core's prefetcher follows 32 of 4 KiB.
  constexpr int64_t followed_floats = int64_t{32} * 1024;
  const bool leaves_l2 = shape.batch * shape.output_pixels() > l2_floats * target.threads * 4 / 5 / outputs;
  if (holds_weights && leaves_l2 && shape.y.count > nr)
    pixels = std::min(pixels, followed_floats / (outputs - 1));
  // A copy of the input should not be mostly the rows that it shares with its neighbours.
  const PoolAxis& height = shape.axes[1];
  if (!shape.x.are_last() || !shape.y.are_last()) {
    const int64_t shared = (window_extent(height) - 1) / height.stride * shape.axes[2].output;
    pixels = std::max({pixels, 2 * shared, int64_t{224}});
  }
  Knobs knobs = shared_defaults(workload, target, 10.0 * own.lanes,
                                {{"mr", mr},
                                 {"nr", nr},
                                 {"mc", block(band_knob(), pixels, shape.output_pixels())},
                                 {"nc", 0},
                                 {"kc", kc},
                                 {"prefetch", holds_weights ? "images" : "weights"}});
  // Each task reads all of the weights, or all of the input, again.
  const bool splits_channels = knobs.integer(threads_knob) > 1 &&
                               weights > shape.batch * shape.output_pixels() * (inputs + shape.y.count);
  // More tasks must not make the bands shorter, or the chunks of panels uneven.
  const int64_t shares = knobs.integer(threads_knob);
  const int64_t panels = shape.groups * ceil_div(shape.group_outputs(), nr);
  const int64_t bands = shape.batch * shape.output_pixels() / std::max<int64_t>(knobs.integer("mc"), 112);
  int64_t tasks = holds_weights ? std::clamp<int64_t>(bands / shares, 1, 4) : 1;
  if (splits_channels) tasks = panels % (2 * shares) == 0 ? 2 : 1;
  knobs.set("tasks", std::min(knobs.integer("tasks"), tasks == 3 ? 2 : tasks));
  knobs.set("split", splits_channels ? "channels" : "pixels");
  return knobs;
}

Plan prepare_direct(const Workload& workload, const Knobs& knobs, Constants& constants,
                    const cpu::Microkernels& microkernels, cpu::Extension extension) {
  const cpu::DirectConvKnobs blocks{.mr = knobs.integer("mr"),
                                    .nr = knobs.integer("nr"),
                                    .mc = knobs.integer("mc"),
                                    .nc = knobs.integer("nc"),
                                    .kc = knobs.integer("kc"),
                                    .splits_channels = knobs.word("split") == "channels",
                                    .streams_weights = knobs.word("prefetch") == "weights"};
  const cpu::Conv conv = conv_of(workload, knobs);
  // An output that is smaller than a stride lacks some phases, and so their taps.
  std::string form =
      fmt::format("in panels of {}{}", blocks.nr, extension == cpu::Extension::bf16 ? " pairs" : "");
  for (const PoolAxis& axis : conv.shape.axes)
    form += fmt::format(" {}", conv.shape.transposed ? std::min(axis.stride, axis.output) : 1);
  return conv_plan<cpu::DirectConv>(workload, conv, blocks, form, constants, microkernels, extension);
}

}  // namespace

Obstacle suits_bf16_conv(const Workload& workload, const Target& /*target*/) {
  const Stage& conv = workload.anchor();
  if (conv.inputs[0].dtype != DType::bf16 || conv.inputs[1].dtype != DType::bf16)
    return "needs x and w in bf16";
  if (conv_shape(conv).group_inputs() % 2 != 0) return "needs an even number of input channels in a group";
  return std::nullopt;
}

Implementation direct_conv(const KernelProvider& provider) {
  return {.name = provider.name,
          .summary =
              fmt::format("register tiles over packed {}, reading each window where it lies",
                          provider.extension == cpu::Extension::bf16 ? "pairs of bf16 weights" : "weights"),
          .space =
              [=](const Workload& w, const Target& target) {
                return direct_space(w, target, pixel_tiles_of(provider, target));
              },
          .default_knobs =
              [=](const Workload& w, const Target& target) {
                return direct_defaults(w, target, pixel_tiles_of(provider, target));
              },
          .prepare =
              [=](const Workload& w, const Target& target, const Knobs& knobs, Constants& constants) {
                return prepare_direct(w, knobs, constants, provider.microkernels(target), provider.extension);
              }};
}

}  // namespace temper::inline schedules
