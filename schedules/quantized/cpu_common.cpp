#include "schedules/quantized/cpu_common.h"

#include <algorithm>
#include <cmath>

namespace temper::inline schedules {
namespace {

const Knob& byte_rows_knob() {
  static const Knob knob{
      "mc", {0, 24, 48, 96, 192, 384, 768, 1536, 3072}, "rows or output pixels in a cache block; 0 for all"};
  return knob;
}

const Knob& byte_columns_knob() {
  static const Knob knob{
      "nc", {0, 192, 384, 768, 1536}, "columns or output channels in a cache block; 0 for all"};
  return knob;
}

// The tiles that a provider has on a target.
struct ByteTiles {
  int64_t lanes;
  const cpu::ByteProductMicrokernels* product;

  ByteTiles(const KernelProvider& provider, const Target& target)
      : lanes(provider.microkernels(target).lanes),
        product(cpu::multiplying(provider.microkernels(target), provider.extension).product) {}

  int64_t vectors_in(int64_t columns) const { return std::max<int64_t>(ceil_div(columns, lanes), 1); }
};

// The width that should take the fewest cycles. It does not depend on the rows, so that all the sizes of a
// model pack its weights alike. A step is bound by its multiply-adds or their latency, and each load costs a
// little, or more where weights must be widened. An epilogue packs four vectors as fast as one.
int64_t default_byte_vectors(const TiledSizes& sizes, const ByteTiles& tiles) {
  constexpr double sums_to_hide_latency = 10;
  const int64_t all = tiles.vectors_in(sizes.columns);
  const auto words = static_cast<double>(ceil_div(sizes.depth, cpu::terms_in_word));
  int64_t best = 1;
  double least = HUGE_VAL;
  for (int64_t vectors = 1; vectors <= std::min<int64_t>(all, cpu::max_panel_vectors); ++vectors) {
    const auto height = static_cast<double>(tiles.product->max_rows[vectors]);
    const auto panel = [&](int64_t count) {
      const auto width = static_cast<double>(count);
      const double loads = height / 8 + width / (tiles.product->x_bytes > 1 ? 1 : 8);
      return count == 0 ? 0 : words * (std::max(height * width, sums_to_hide_latency) + loads) / height + 8;
    };
    const int64_t panels = all / vectors;
    if (const double cycles = static_cast<double>(panels) * panel(vectors) + panel(all % vectors);
        cycles < least) {
      least = cycles;
      best = vectors;
    }
  }
  return best;
}

Space byte_tile_space(const TiledSizes& sizes, const Target& target, const ByteTiles& tiles) {
  Knob nr{.name = "nr", .help = "columns or output channels in a register tile"};
  for (int vectors = 1; vectors <= cpu::max_panel_vectors; ++vectors)
    nr.values.emplace_back(vectors * tiles.lanes);
  Space space = shared_space(
      target, {{"mr", {2, 3, 4, 5, 6, 7, 8}, "rows or output pixels in a register tile"},
               nr,
               byte_rows_knob(),
               byte_columns_knob(),
               {"split", {"rows", "columns"}, "what a thread takes a part of", /*shares_work=*/true},
               {"prefetch", {"rows", "weights"}, "what is fetched ahead"}});
  const auto most_rows = [=](const Point& knobs) {
    return tiles.product->max_rows[knobs.integer("nr") / tiles.lanes];
  };
  space.constraints.push_back({"an mr x nr tile fits in the registers",
                               [=](const Point& knobs) { return knobs.integer("mr") <= most_rows(knobs); }});
  space.constraints.push_back(
      {"the tile and the blocks suit the shape",
       [=](const Point& knobs) {
         return knobs.integer("nr") / tiles.lanes <= tiles.vectors_in(sizes.columns) &&
                knobs.integer("mr") + 1 >= most_rows(knobs) &&
                knobs.integer("mc") < std::max<int64_t>(sizes.rows, 1) &&
                knobs.integer("nc") < std::max<int64_t>(sizes.groups * sizes.columns, 1) &&
                (knobs.integer(threads_knob) > 1 || knobs.word("split") == "rows");
       },
       /*is_soft=*/true});
  return space;
}

// Weights that are small beside the rows stay in cache, and pass over short blocks, so that x and the output
// are walked nearly in order. Larger ones are read as few times as L2 allows.
Knobs byte_tile_defaults(const Workload& workload, const TiledSizes& sizes, const Target& target,
                         const KernelProvider& provider) {
  constexpr int64_t short_block_bytes = 1 << 17;
  const ByteTiles tiles(provider, target);
  const auto block = [](const Knob& knob, int64_t limit, int64_t whole) {
    const int64_t size = std::max(limit, std::get<int64_t>(knob.values[1]));
    return whole <= size ? 0 : value_at_most(knob, size);
  };
  const int64_t vectors = default_byte_vectors(sizes, tiles);
  const int64_t l2_bytes = target.options.integer("l2-kib") * 1024;
  const int64_t columns = sizes.groups * sizes.columns;
  const int64_t weights = sizes.depth * columns;
  const bool holds_weights = weights <= l2_bytes / 8 && sizes.rows > 256;
  const int64_t rows =
      holds_weights
          ? std::max({int64_t{96}, sizes.least_rows, short_block_bytes / (sizes.row_bytes + columns + 1)})
          : l2_bytes / 2 / std::max<int64_t>(sizes.row_bytes * tiles.product->x_bytes, 1);
  const bool has_more_ops = &workload.anchor() != &workload.stages.back();
  // Finishing a sum takes about as long as this many of its terms.
  constexpr double finishing_terms = 48;
  const auto terms = static_cast<double>(sizes.depth + 1);
  Knobs knobs =
      shared_defaults(workload, target, byte_flops_a_ns(provider, target) * terms / (terms + finishing_terms),
                      {{"mr", tiles.product->max_rows[vectors]},
                       {"nr", vectors * tiles.lanes},
                       {"mc", block(byte_rows_knob(), rows, sizes.rows)},
                       {"nc", has_more_ops ? block(byte_columns_knob(), 384, columns) : 0},
                       {"prefetch", holds_weights ? "rows" : "weights"}});
  // Each task reads all of the weights, or all of x, again.
  const int64_t threads = knobs.integer(threads_knob);
  const int64_t panels = ceil_div(sizes.columns, vectors * tiles.lanes) * sizes.groups;
  const bool splits_columns =
      threads > 1 && weights > sizes.matrices * sizes.rows * sizes.row_bytes && panels >= threads;
  knobs.set("split", splits_columns ? "columns" : "rows");
  // More tasks relieve a core that is slowed down, but must not make the chunks uneven or the blocks short.
  const int64_t least_rows = std::max<int64_t>(holds_weights ? 96 : 192, sizes.least_rows);
  int64_t tasks = knobs.integer("tasks");
  const auto suits = [&](int64_t parts) {
    return splits_columns ? panels % parts == 0 : sizes.matrices * sizes.rows >= parts * least_rows;
  };
  while (tasks > 1 && (tasks > 4 || !suits(tasks * threads))) tasks /= 2;
  knobs.set("tasks", tasks);
  return knobs;
}

}  // namespace

double byte_flops_a_ns(const KernelProvider& provider, const Target& target) {
  return (provider.extension == cpu::Extension::vnni ? 40.0 : 15.0) * provider.microkernels(target).lanes;
}

Implementation tiled_bytes(const KernelProvider& provider, TiledSizes (*sizes_of)(const Workload&)) {
  return {
      .name = provider.name,
      .summary = provider.extension == cpu::Extension::vnni
                     ? "register tiles of dot products of four bytes, over packed weights"
                     : "register tiles of 16-bit products, over packed weights",
      .space = [=](const Workload& w,
                   const Target& target) { return byte_tile_space(sizes_of(w), target, {provider, target}); },
      .default_knobs =
          [=](const Workload& w, const Target& target) {
            return byte_tile_defaults(w, sizes_of(w), target, provider);
          }};
}

cpu::ByteTileKnobs tile_knobs_of(const Knobs& knobs, const TiledSizes& sizes, const KernelProvider& provider,
                                 const Target& target) {
  // The tuner's weights fill their dtype, so it can't tell which tile suits small ones.
  const cpu::Microkernels& microkernels = provider.microkernels(target);
  const cpu::ByteProductMicrokernels* const small =
      cpu::multiplying(microkernels, provider.extension).small_weights;
  const int64_t all = ByteTiles(provider, target).vectors_in(sizes.columns);
  const int64_t vectors = small == nullptr ? 0 : ceil_div(all, ceil_div(all, cpu::max_small_weight_vectors));
  return {.mr = knobs.integer("mr"),
          .nr = knobs.integer("nr"),
          .mc = knobs.integer("mc"),
          .nc = knobs.integer("nc"),
          .splits_columns = knobs.word("split") == "columns",
          .streams_weights = knobs.word("prefetch") == "weights",
          .small_mr = vectors == 0 ? 0 : small->max_rows[vectors],
          .small_nr = vectors * microkernels.lanes};
}

cpu::ByteProduct byte_product_of(const Workload& workload, const QuantizedProduct& operands,
                                 const Knobs& knobs) {
  return {operands, fusion_of(workload), sharing_of(knobs), has_constant_weights(workload.anchor())};
}

}  // namespace temper::inline schedules
