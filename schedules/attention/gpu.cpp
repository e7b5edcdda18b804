#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "kernels/gpu/attention/attention.h"
#include "schedules/attention/attention.h"
#include "schedules/gpu/model.h"
#include "schedules/gpu/schedule.h"

namespace temper::inline schedules {
namespace {

constexpr int64_t most_gpu_decoding_rows = 16;
constexpr int64_t longest_gpu_decoding_head = 256;

Knob key_parts_knob() {
  return powers_of_two("parts", 1, 64, "blocks that share the keys; a second kernel joins them");
}

// Of the block that has a head's middle query.
double key_steps(const AttentionShape& shape, const gpu::AttentionTile& tile) {
  const auto [begin, end] = shape.keys_seen(shape.sizes.queries / 2, shape.sizes.keys);
  return static_cast<double>(std::max<int64_t>(1, ceil_div(end - begin, tile.keys * tile.parts)));
}

// Infinite where half as many parts would leave none with more than a step.
double key_parts_cycles(const gpu::Traits& traits, const AttentionSizes& sizes,
                        const gpu::AttentionTile& tile) {
  if (tile.parts == 1) return 0;
  if (tile.parts * tile.keys >= 2 * sizes.keys) return HUGE_VAL;
  const int64_t sums = tile.parts * sizes.batch * sizes.heads * sizes.queries * sizes.value_size;
  return gpu_model::second_pass_cycles(traits, 4 * static_cast<double>(sums)) +
         20 * static_cast<double>(tile.parts);
}

gpu::TiledAttentionKnobs tiled_attention_knobs(const Point& p) { return {p[0], p[1], p[2], p[3], p[4]}; }

Space tiled_attention_space(const Workload& workload, const gpu::Traits& traits) {
  const AttentionShape shape = attention_shape(workload.anchor());
  const AttentionSizes sizes = shape.sizes;
  const auto each_columns = [=](const Point& p) {
    return tiled_attention_knobs(p).tile(sizes).columns / p[1];
  };
  const auto shared_bytes = [=](const Point& p) { return tiled_attention_knobs(p).shared_bytes(sizes); };
  const auto cycles = [=](const Point& p) {
    const gpu::TiledAttentionKnobs knobs = tiled_attention_knobs(p);
    const gpu::AttentionTile tile = knobs.tile(sizes);
    const int64_t rows = knobs.each_rows;
    const int64_t columns = each_columns(p);
    // As in gpu.tiled, shared memory may set the pace.
    const auto one_depth = [&](int64_t across) {
      return std::max(rows * across + (rows + across) / 4, (rows + across) * 5 / 2);
    };
    const int64_t staged = tile.keys * (sizes.head_size + tile.columns);
    const int64_t instructions = sizes.head_size * one_depth(knobs.each_keys) +
                                 tile.keys * one_depth(columns) +
                                 rows * (30 + columns + 14 * knobs.each_keys) + 4 * staged / knobs.threads;
    const double steps = key_steps(shape, tile);
    const int64_t registers = 56 + rows * (columns + knobs.each_keys + 10) + 4 * knobs.each_keys;
    const double loop = gpu_model::cycles(
        traits, gpu_model::Tiled{
                    .blocks = {tile.blocks(sizes), knobs.threads, registers, shared_bytes(p)},
                    .arithmetic_cycles = steps * static_cast<double>(instructions * knobs.threads) / 128,
                    .warps_needed = 4,
                    .bytes = steps * static_cast<double>(staged * size_of(shape.k.dtype)),
                    .waiting_cycles =
                        500 * steps * static_cast<double>(2 + divide(staged, 16 * knobs.threads).quotient),
                    .ending_cycles = 1000 + static_cast<double>(tile.rows * tile.columns) / 8});
    return loop + key_parts_cycles(traits, sizes, tile);
  };
  return {
      .knobs = {block_threads(256), powers_of_two("lanes", 4, 16, "threads that share rows"),
                powers_of_two("each_rows", 1, 8, "rows to a thread; a row is one query of one head"),
                powers_of_two("each_keys", 2, 8, "keys that a thread scores in a step"), key_parts_knob()},
      .constraints = {fits_device(
                          traits, [](const Point& p) { return p[0]; }, shared_bytes),
                      {"a thread has at most 96 sums and scores",
                       [=](const Point& p) { return p[2] * (each_columns(p) + p[3]) <= 96; }}},
      .cost = cycles};
}

gpu::DecodingAttentionKnobs gpu_decoding_knobs(const Point& p) { return {p[0], p[1], p[2], p[3], p[4]}; }

Space gpu_decoding_space(const Workload& workload, const gpu::Traits& traits) {
  const gpu::Varying<AttentionShape> shape = varying(workload.anchor(), attention_shape);
  const AttentionSizes sizes = shape.sizes;
  const int64_t width = gpu::key_value_width(shape);
  const int64_t size = size_of(shape.k.dtype);
  // Of a key and its value.
  const auto each_columns = [=](const Point& p) {
    return (round_up(sizes.head_size, p[1] * width) + round_up(sizes.value_size, p[1] * width)) / p[1];
  };
  const auto shared_bytes = [=](const Point& p) { return gpu_decoding_knobs(p).shared_bytes(sizes, width); };
  const auto cycles = [=](const Point& p) {
    const gpu::DecodingAttentionKnobs knobs = gpu_decoding_knobs(p);
    if (knobs.rows >= 2 * sizes.queries * sizes.group()) return HUGE_VAL;
    const gpu::AttentionTile tile = knobs.tile(sizes, width);
    const int64_t columns = each_columns(p);
    const double steps = key_steps(shape, tile);
    const auto step_bytes = static_cast<double>(tile.keys * (sizes.head_size + sizes.value_size) * size);
    const int64_t each_step =
        knobs.items * (8 + columns + knobs.rows * (24 + columns)) + knobs.rows * (8 + columns / 2);
    const int64_t ending = 100 + 8 * knobs.rows * tile.columns / knobs.lanes;
    const double loop = gpu_model::cycles(
        traits, gpu_model::Streaming{
                    .blocks = {tile.blocks(sizes), knobs.threads,
                               48 + (knobs.rows + knobs.items) * (columns + 4), shared_bytes(p)},
                    .bytes = static_cast<double>(tile.blocks(sizes)) * steps * step_bytes,
                    .bytes_in_flight = step_bytes / static_cast<double>(knobs.threads),
                    .waits = steps + 1,
                    .instructions = steps * static_cast<double>(each_step) + static_cast<double>(ending),
                    .run_bytes = static_cast<double>(knobs.lanes * width * size)});
    return loop + key_parts_cycles(traits, sizes, tile);
  };
  return {.knobs = {block_threads(256), powers_of_two("lanes", 4, 32, "threads that share a key"),
                    powers_of_two("rows", 1, 8, "rows to a block; a row is one query of one head"),
                    powers_of_two("items", 1, 8, "keys that a thread reads together"), key_parts_knob()},
          .constraints = {fits_device(
                              traits, [](const Point& p) { return p[0]; }, shared_bytes),
                          {"a thread holds at most 128 elements of its rows and keys",
                           [=](const Point& p) { return (p[2] + p[3]) * each_columns(p) <= 128; }}},
          .cost = cycles};
}

Obstacle suits_gpu_decoding(const Workload& workload, const Target& /*target*/) {
  const AttentionSizes sizes = attention_shape(workload.anchor()).sizes;
  if (sizes.queries * sizes.group() <= most_gpu_decoding_rows &&
      std::max(sizes.head_size, sizes.value_size) <= longest_gpu_decoding_head)
    return std::nullopt;
  return fmt::format("needs at most {} queries in the heads that share keys, and heads of at most {} columns",
                     most_gpu_decoding_rows, longest_gpu_decoding_head);
}

// Its three kernels are chosen anew for each size, and would be compiled for each.
Obstacle suits_gpu_unfused(const Workload& workload, const Target& target) {
  if (!workload.anchor().varying_axes.empty()) return "needs sizes that are fixed";
  return suits_unfused_attention(workload, target);
}

}  // namespace

Strategy attention_on_gpu() {
  const Implementation fused = implement_on_gpu(
      {.name = "fused",
       .summary = "tiles of queries and keys in shared memory, with an online softmax",
       .space = tiled_attention_space,
       .launches = [](const Workload& workload, const gpu::Platform& platform, const Point& p) {
         return gpu::tiled_attention(platform, varying(workload.anchor(), attention_shape),
                                     varying_after(workload), tiled_attention_knobs(p));
       }});
  const Implementation decoding = implement_on_gpu(
      {.name = "decoding",
       .summary = "the keys and the values pass once, straight into registers, and many blocks share them",
       .space = gpu_decoding_space,
       .launches = [](const Workload& workload, const gpu::Platform& platform, const Point& p) {
         return gpu::decoding_attention(platform, varying(workload.anchor(), attention_shape),
                                        varying_after(workload), gpu_decoding_knobs(p));
       }});
  Strategy strategy;
  strategy.add(fused, {.plevel = 15});
  strategy.when(suits_gpu_decoding).add(decoding, {.plevel = 20});
  strategy.when(suits_gpu_unfused).add(unfused_attention(), {.plevel = 10});
  return strategy;
}

}  // namespace temper::inline schedules
