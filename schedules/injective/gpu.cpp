#include "schedules/injective/gpu.h"

#include <cmath>

#include "core/arithmetic.h"
#include "kernels/gpu/injective/scatter.h"
#include "kernels/gpu/injective/split.h"
#include "kernels/gpu/injective/transpose.h"
#include "schedules/gpu/model.h"
#include "schedules/gpu/schedule.h"
#include "schedules/injective/injective.h"
#include "schedules/ops/fusion.h"

namespace temper::inline schedules {
namespace {

// A slice's attributes don't say how long it is in the other call.
gpu::Varying<MovementShape> varying_movement(const Stage& anchor) {
  return varying(anchor, [](const Stage& stage) {
    MovementShape shape = movement_shape(stage);
    if (stage.op->view) std::get<ViewShape>(shape).output = stage.output().shape;
    return shape;
  });
}

gpu::Varying<ViewShape> varying_view(const Stage& anchor) {
  return varying_movement(anchor).map([](const MovementShape& shape) { return std::get<ViewShape>(shape); });
}

gpu::Source map_source(const Workload& workload, const gpu::Platform& platform, gpu::MapKnobs knobs) {
  const Stage& anchor = workload.anchor();
  if (is_nibble_cast(anchor)) {
    const auto all = [](const Stage& stage) {
      return ViewShape{.output = {stage.output().elements()}, .strides = {1}};
    };
    return gpu::map_nibbles(platform, varying(anchor, all), anchor.inputs[0].dtype, anchor.output().dtype,
                            knobs);
  }
  if (is_one_program(workload)) return gpu::map_program(platform, varying_after(workload), knobs);
  if (anchor.op->name == "resize")
    return gpu::map_resize(platform, resize_shape(anchor), varying(workload, fusion_of), knobs);
  return gpu::map_movement(platform, varying_movement(anchor), varying_after(workload), knobs);
}

gpu::Source split_source(const Workload& workload, const gpu::Platform& platform, gpu::MapKnobs knobs) {
  return gpu::split_copy(platform, varying(workload.anchor(), split_shape), varying_after(workload), knobs);
}

Space transpose_space(const Workload& workload, const gpu::Traits& traits) {
  Space space{.knobs = {block_threads(1024), powers_of_two("tile", 8, 128, "the side of a block's square")}};
  if (transposes_last_axis(workload, {})) return space;  // `list` asks for the knobs on any op's example.
  const auto view = varying_view(workload.anchor());
  const gpu::TransposedAxes axes = gpu::transposed_axes(view).value();
  const int64_t rows = view.output[axes.rows];
  const int64_t columns = view.output[axes.columns];
  const int64_t size = size_of(workload.anchor().inputs[0].dtype);
  const int64_t slot_bytes = is_integer(workload.output().dtype) ? 8 : 4;
  const auto shared_bytes = [=](const Point& p) { return p[1] * (p[1] + 1) * slot_bytes; };
  const int64_t planes = product(view.output) / (rows * columns);
  const auto cycles = [=, bytes = workload.cost().bytes](const Point& p) {
    const int64_t each = p[1] * p[1] / p[0];
    const int64_t blocks = planes * ceil_div(rows, p[1]) * ceil_div(columns, p[1]);
    return gpu_model::cycles(traits,
                             gpu_model::Streaming{.blocks = {blocks, p[0], 24 + each, shared_bytes(p)},
                                                  .bytes = bytes,
                                                  .bytes_in_flight = static_cast<double>(each * size),
                                                  .instructions = static_cast<double>(40 + 10 * each),
                                                  .run_bytes = static_cast<double>(p[1] * size)});
  };
  return {.knobs = std::move(space.knobs),
          .constraints = {{"a thread has from 1 to 64 elements",
                           [](const Point& p) { return p[0] <= p[1] * p[1] && p[1] * p[1] <= 64 * p[0]; }},
                          fits_device(
                              traits, [](const Point& p) { return p[0]; }, shared_bytes)},
          .cost = cycles};
}

// By the cost of the copies.
Space scatter_space(const Workload& workload, const gpu::Traits& traits) {
  const int64_t elements = std::max<int64_t>(1, workload.output().elements());
  const auto cycles = [=, bytes = workload.cost().bytes](const Point& p) {
    return gpu_model::cycles(traits, gpu_model::Streaming{.blocks = {ceil_div(elements, p[0]), p[0], 24},
                                                          .bytes = bytes,
                                                          .bytes_in_flight = 4,
                                                          .instructions = 20,
                                                          .run_bytes = 128});
  };
  return {.knobs = {block_threads(256)}, .cost = cycles};
}

}  // namespace

gpu::MapKnobs map_knobs(const Point& p) { return {p[0], p[1], p[2]}; }

Space map_space(const Workload& workload, const gpu::Traits& traits) {
  const Cost cost = workload.cost();
  int64_t written = 0;
  for (const TensorType& output : workload.outputs()) written += output.elements();
  const int64_t elements = std::max<int64_t>(1, written);
  const int64_t size =
      std::max({size_of(workload.output().dtype), size_of(workload.anchor().inputs[0].dtype), int64_t{1}});
  const int64_t widest = gpu::tensor_alignment / size;
  const auto cycles = [=](const Point& p) {
    const auto [threads, width, items] = map_knobs(p);
    if (items > 1 && threads * width * items >= 2 * elements) return HUGE_VAL;
    const double share = static_cast<double>(width * items) / static_cast<double>(elements);
    return gpu_model::cycles(
        traits, gpu_model::Streaming{
                    .blocks = {ceil_div(elements, threads * width * items), threads, 16 + 2 * width * items},
                    .bytes = cost.bytes,
                    .bytes_in_flight = share * cost.bytes,
                    .instructions = static_cast<double>(12 + 8 * items) + 2 * share * cost.flops,
                    .run_bytes = static_cast<double>(width > widest ? 64 : 32 * width * size)});
  };
  return {.knobs = {block_threads(1024),
                    powers_of_two("width", 1, std::min<int64_t>(2 * widest, 16), "elements in an access"),
                    powers_of_two("items", 1, 8, "accesses to a thread")},
          .cost = cycles};
}

Implementation gpu_map(MapSource source) {
  return implement_on_gpu(
      {.name = "map",
       .summary = "one pass, each thread with a few accesses of up to 16 bytes",
       .space = map_space,
       .launches = [source](const Workload& workload, const gpu::Platform& platform, const Point& p) {
         return gpu::Launches{{source(workload, platform, map_knobs(p))}};
       }});
}

Implementation gpu_injective() { return gpu_map(map_source); }

Implementation gpu_split() { return with_further_outputs(gpu_map(split_source)); }

Implementation gpu_scatter() {
  return implement_on_gpu(
      {.name = "scatter",
       .summary = "a thread to each line of updates that may have the same place",
       .space = scatter_space,
       .launches = [](const Workload& workload, const gpu::Platform& platform, const Point& p) {
         return gpu::scatter(platform, varying(workload.anchor(), scatter_shape), varying_after(workload),
                             p[0]);
       }});
}

Implementation gpu_transpose() {
  return implement_on_gpu(
      {.name = "transpose",
       .summary = "squares that are turned in shared memory",
       .space = transpose_space,
       .launches = [](const Workload& workload, const gpu::Platform& platform, const Point& p) {
         const auto view = varying_view(workload.anchor());
         return gpu::Launches{{gpu::transpose(platform, view, varying_after(workload), {p[0], p[1]})}};
       }});
}

Obstacle transposes_last_axis(const Workload& workload, const Target& /*target*/) {
  const Stage& anchor = workload.anchor();
  if ((anchor.op->view || is_reorder(anchor)) && !is_one_program(workload) &&
      gpu::transposed_axes(varying_view(anchor)))
    return std::nullopt;
  return "needs a transpose that moves the last axis, with both axes at least 8 long";
}

}  // namespace temper::inline schedules
