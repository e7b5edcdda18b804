#include "kernels/gpu/attention/attention.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/error.h"
#include "kernels/gpu/injective/map.h"
#include "kernels/gpu/team.h"

namespace temper::gpu::inline codegen {
namespace {

constexpr int64_t longest_staged_head = 128;  // With it, useful tiles still fit in 64 KiB.
constexpr int64_t staged_run = 4;             // See tiled.cuh.

// The columns of Q and K that are in shared memory at once. They are whole accesses of any dtype.
int64_t staged_depth(const AttentionSizes& sizes) {
  return round_up(std::clamp<int64_t>(sizes.head_size, 1, longest_staged_head), 8);
}

Size attention_extent(const Varying<AttentionShape>& shape, int64_t AttentionSizes::* extent) {
  return shape.size_from([&](const AttentionShape& call) { return call.sizes.*extent; });
}

// Between batch entries, heads and rows. Along an axis of size 1 a stride means nothing, and may be anything.
using RowStrides = std::array<Size, 3>;

RowStrides row_strides(const Varying<HeadStrides>& strides, int64_t batch, int64_t heads, int64_t rows) {
  return {batch > 1 ? strides.size_from(&HeadStrides::batch) : 0,
          heads > 1 ? strides.size_from(&HeadStrides::head) : 0,
          rows > 1 ? strides.size_from(&HeadStrides::row) : 0};
}

template <class Tensor>
RowStrides query_strides(const Varying<AttentionShape>& shape, Tensor tensor) {
  return row_strides(shape.map(tensor), shape.sizes.batch, shape.sizes.heads, shape.sizes.queries);
}

RowStrides key_strides(const Varying<AttentionShape>& shape, HeadStrides AttentionShape::* tensor) {
  return row_strides(shape.map(tensor), shape.sizes.batch, shape.sizes.kv_heads, shape.sizes.keys);
}

int64_t row_width(const RowStrides& strides, int64_t length, int64_t most) {
  for (const Size stride : strides) most = width_dividing(stride, most);
  return width_dividing(length, most);
}

void write_row_start(SourceWriter& writer, std::string_view tensor, const RowStrides& strides) {
  Names terms;
  for (const char* position : {"entry", "head", "row"})
    terms.push_back(fmt::format("{} * {}", position, writer.expression(strides.at(terms.size()))));
  writer.code(
      fmt::format("DEVICE Index {}_start([[maybe_unused]] const Arguments& arguments, Index entry, Index "
                  "head, Index row) {{\n"
                  "  return {};\n}}",
                  tensor, join(terms, " + ")));
}

// In floats. Each part's sums come before it.
Size part_states_start(const Varying<Program>& after, int64_t parts) {
  return round_up(parts * elements_of(after), 2);
}

SourceWriter softmax_writer(const Platform& platform, const AttentionShape& shape,
                            const Varying<Program>& after, const AttentionTile& tile) {
  const AttentionSizes& sizes = shape.sizes;
  SourceWriter writer(platform, after,
                      std::max({tile.parts * product(after.shape), sizes.keys, tile.blocks(sizes)}));
  writer.size("output_elements", elements_of(after));
  writer.size("states_start", part_states_start(after, tile.parts));
  writer.index("value_size", sizes.value_size);
  writer.index("parts", tile.parts);
  writer.flag("nan_to_zero", shape.scoring.nan_to_zero);
  writer.include("attention/softmax");
  return writer;
}

void write_attention_rows(SourceWriter& writer, const Varying<AttentionShape>& shape,
                          const AttentionTile& tile) {
  const AttentionSizes& sizes = shape.sizes;
  writer.size("queries", attention_extent(shape, &AttentionSizes::queries));
  writer.size("keys", attention_extent(shape, &AttentionSizes::keys));
  writer.index("kv_heads", sizes.kv_heads);
  writer.index("group", sizes.group());
  writer.index("head_size", sizes.head_size);
  writer.number("tile_rows", tile.rows);
  writer.number("tile_keys", tile.keys);
  writer.number("tile_columns", tile.columns);
  writer.number("q_width",
                row_width(query_strides(shape, &AttentionShape::q), sizes.head_size, widest(shape.q.dtype)));
  writer.number("kv_width", key_value_width(shape));
  writer.type("StoredQ", device_type(shape.q.dtype));
  writer.type("StoredKV", device_type(shape.k.dtype));
  writer.type("StoredMask", device_type(shape.mask.value_or(HeadStrides()).dtype));
  writer.type("Length", device_type(shape.visibility.lengths.value_or(DType::i32)));
  writer.flag("has_mask", shape.mask.has_value());
  writer.flag("has_lengths", shape.visibility.lengths.has_value());
  writer.flag("is_causal", shape.visibility.is_causal);
  writer.flag("bottom_right", shape.visibility.bottom_right);
  writer.flag("has_softcap", shape.scoring.softcap != 0);
  writer.real("scale", shape.scoring.scale);
  writer.real("softcap", shape.scoring.softcap);
  writer.code(fmt::format("constexpr long long left_window = {};", shape.visibility.left_window));
  write_row_start(writer, "q", query_strides(shape, &AttentionShape::q));
  write_row_start(writer, "k", key_strides(shape, &AttentionShape::k));
  write_row_start(writer, "v", key_strides(shape, &AttentionShape::v));
  write_row_start(writer, "y", query_strides(shape, &AttentionShape::y));
  write_row_start(writer, "mask", query_strides(shape, [](const AttentionShape& call) {
                    return call.mask.value_or(HeadStrides());
                  }));
  writer.include("attention/rows");
}

// One of the two kernels, and after it one that joins the parts, if there are several.
Launches finish_attention(SourceWriter writer, const Platform& platform, const Varying<AttentionShape>& shape,
                          const Varying<Program>& after, const AttentionTile& tile, Grid grid) {
  const AttentionSizes& sizes = shape.sizes;
  const Size queries = attention_extent(shape, &AttentionSizes::queries);
  writer.size("row_tiles", ceil_div(queries * sizes.group(), tile.rows));
  grid.blocks = elements_of(after).giving(tile.blocks(sizes));
  Launches launches{{std::move(writer).finish(grid)}};
  if (tile.parts == 1) return launches;
  const int64_t states = tile.parts * sizes.batch * sizes.heads * sizes.queries;
  launches.workspace_bytes = 4 * (part_states_start(after, tile.parts).now() + 2 * states);
  launches.kernels.push_back(
      finish_map(softmax_writer(platform, shape, after, tile), after, {.threads = 128}, sizes.value_size));
  return launches;
}

}  // namespace

int64_t AttentionTile::blocks(const AttentionSizes& sizes) const {
  return sizes.batch * sizes.kv_heads * ceil_div(sizes.queries * sizes.group(), rows) *
         ceil_div(sizes.value_size, columns) * parts;
}

int64_t key_value_width(const Varying<AttentionShape>& shape) {
  const int64_t of_keys =
      row_width(key_strides(shape, &AttentionShape::k), shape.sizes.head_size, widest(shape.k.dtype));
  return row_width(key_strides(shape, &AttentionShape::v), shape.sizes.value_size, of_keys);
}

AttentionTile TiledAttentionKnobs::tile(const AttentionSizes& sizes) const {
  return {threads / lanes * each_rows, lanes * each_keys,
          round_up(std::clamp<int64_t>(sizes.value_size, 1, longest_staged_head), lanes * staged_run), parts};
}

int64_t TiledAttentionKnobs::shared_bytes(const AttentionSizes& sizes) const {
  const AttentionTile own = tile(sizes);
  const int64_t depth = staged_depth(sizes);
  return 4 * (own.rows * (depth + own.keys + 2 * staged_run) +
              own.keys * (std::max(depth, own.columns) + staged_run));
}

Launches tiled_attention(const Platform& platform, const Varying<AttentionShape>& shape,
                         const Varying<Program>& after, const TiledAttentionKnobs& knobs) {
  const AttentionTile tile = knobs.tile(shape.sizes);
  SourceWriter writer = softmax_writer(platform, shape, after, tile);
  write_attention_rows(writer, shape, tile);
  writer.number("each_rows", knobs.each_rows);
  writer.number("each_keys", knobs.each_keys);
  writer.number("depth", staged_depth(shape.sizes));
  Team{knobs.threads, knobs.lanes, false}.write(writer, platform.traits);
  writer.include("attention/tiled");
  return finish_attention(
      std::move(writer), platform, shape, after, tile,
      {.threads = knobs.threads, .shared_bytes = knobs.shared_bytes(shape.sizes), .resident = 1});
}

AttentionTile DecodingAttentionKnobs::tile(const AttentionSizes& sizes, int64_t width) const {
  return {rows, threads / lanes * items, round_up(std::max<int64_t>(sizes.value_size, 1), lanes * width),
          parts};
}

int64_t DecodingAttentionKnobs::shared_bytes(const AttentionSizes& sizes, int64_t width) const {
  return 4 * (threads / lanes) * rows * (tile(sizes, width).columns + 2);
}

Launches decoding_attention(const Platform& platform, const Varying<AttentionShape>& shape,
                            const Varying<Program>& after, const DecodingAttentionKnobs& knobs) {
  const int64_t width = key_value_width(shape);
  const AttentionTile tile = knobs.tile(shape.sizes, width);
  SourceWriter writer = softmax_writer(platform, shape, after, tile);
  write_attention_rows(writer, shape, tile);
  writer.number("items", knobs.items);
  Team{knobs.threads, knobs.lanes, false}.write(writer, platform.traits);
  writer.include("attention/decoding");
  return finish_attention(
      std::move(writer), platform, shape, after, tile,
      {.threads = knobs.threads, .shared_bytes = knobs.shared_bytes(shape.sizes, width), .resident = 1});
}

}  // namespace temper::gpu::inline codegen
