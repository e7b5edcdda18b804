#include "kernels/cpu/matmul/packed.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "core/error.h"
#include "schedules/matmul/cpu_common.h"
#include "schedules/matmul/exact_narrowing.h"
#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {
namespace {

// Two FMA units with four cycles of latency need this many sums in flight.
constexpr int64_t sums_in_flight = 8;

// What is packed or widened in every call takes scratch memory, which is held to this.
constexpr int64_t max_scratch_bytes = int64_t{4} << 20;

const Knob& mr_knob() {
  static const Knob knob{"mr", {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12}, "rows in a register tile"};
  return knob;
}

const Knob& mc_knob() {
  static const Knob knob{"mc", {0, 24, 48, 96, 192, 384}, "rows in a cache block; 0 for all"};
  return knob;
}

const Knob& nc_knob() {
  static const Knob knob{"nc", {0, 48, 96, 192, 384, 768, 1536}, "columns in a cache block; 0 for all"};
  return knob;
}

const Knob& kc_knob() {
  static const Knob knob{
      "kc", {0, 64, 128, 192, 256, 384, 512, 768, 1024}, "steps of K in a cache block; 0 for all"};
  return knob;
}

// For choosing knobs, which count the words of K.
MatmulShape tiled_shape(const Workload& workload, cpu::Extension extension) {
  MatmulShape shape = matmul_shape(workload.anchor());
  if (extension != cpu::Extension::bf16) return shape;
  shape.product = Product::bf16_pairs;
  shape.k = cpu::depth_in_words(shape);
  return shape;
}

bool has_narrow_floats(const MatmulShape& shape) {
  return shape.product != Product::integers && cpu::is_narrow(shape.b);
}

// Such panels are widened one at a time, so their columns are always outermost.
bool has_narrow_panels(const MatmulShape& shape, bool constant_b) {
  return constant_b && shape.product == Product::floats && cpu::is_narrow(shape.b);
}

const cpu::MatmulTiles& tiles_for(const MatmulShape& shape, const cpu::Microkernels& microkernels) {
  return *microkernels.of<cpu::MatmulMicrokernels>().tiles[static_cast<int>(shape.product)];
}

// The widest tile that exists, and that the matrix can fill.
int64_t useful_vectors(const MatmulShape& shape, const cpu::Microkernels& microkernels) {
  int64_t vectors = std::clamp<int64_t>(ceil_div(shape.n, microkernels.lanes), 1, cpu::max_tile_vectors);
  while (tiles_for(shape, microkernels).max_rows[vectors] == 0) --vectors;
  return vectors;
}

// The one width of narrow weights' panels, so that a model holds them once however many rows it is given. Its
// tile has the rows to make up for loading B.
int64_t narrow_vectors(const MatmulShape& shape, const cpu::Microkernels& microkernels) {
  constexpr int least_rows = 4;
  int64_t vectors = useful_vectors(shape, microkernels);
  while (vectors > 1 && tiles_for(shape, microkernels).max_rows[vectors] < least_rows) --vectors;
  return vectors;
}

int64_t block_extent(const Point& knobs, const char* name, int64_t whole) {
  return knobs.integer(name) == 0 ? whole : std::min(whole, knobs.integer(name));
}

// `settled` is as `settled_vectors` gives it.
bool is_poor_tile(int64_t rows, int64_t vectors, int64_t settled, const MatmulShape& shape,
                  const cpu::Microkernels& microkernels) {
  const int64_t widest = useful_vectors(shape, microkernels);
  const bool too_tall = rows > 1 && value_at_most(mr_knob(), rows - 1) >= shape.m;
  const bool could_grow =
      rows < std::min<int64_t>(shape.m, tiles_for(shape, microkernels).max_rows[vectors]) ||
      vectors < (settled != 0               ? settled
                 : has_narrow_floats(shape) ? narrow_vectors(shape, microkernels)
                                            : widest);
  const bool too_small = rows * vectors < sums_in_flight && could_grow;
  return too_tall || too_small || vectors > widest;
}

// Whether they repeat another point on this shape, or need too much scratch memory.
bool has_poor_blocks(const Point& knobs, const MatmulShape& shape, bool constant_b) {
  const auto covers = [&](const char* name, int64_t whole) {
    return knobs.integer(name) >= std::max<int64_t>(whole, 1);
  };
  const int64_t packed_lines =
      (constant_b
           ? 0
           : block_extent(knobs, "nc", shape.n) + (cpu::is_narrow(shape.b) ? knobs.integer("nr") : 0)) +
      (has_narrow_panels(shape, constant_b) && shape.m > knobs.integer("mr") ? knobs.integer("nr") : 0) +
      (knobs.integer("pack_a") + (cpu::is_narrow(shape.a) ? 1 : 0)) * block_extent(knobs, "mc", shape.m);
  return covers("mc", shape.m) || covers("nc", shape.n) || covers("kc", shape.k) ||
         packed_lines * block_extent(knobs, "kc", shape.k) * float_bytes > max_scratch_bytes ||
         ((knobs.integer("mr") >= shape.m || has_narrow_panels(shape, constant_b)) &&
          knobs.word("order") == "mn") ||
         (shape.a.depth_stride != 1 && knobs.integer("pack_a") == 0);
}

// The tile that should take the fewest cycles, counting the lanes and rows that edges leave idle. Unless
// `only_vectors` is 0, it is that wide.
std::pair<int64_t, int64_t> default_tile(const MatmulShape& shape, int64_t only_vectors,
                                         const cpu::Microkernels& microkernels) {
  const int64_t rows = std::max<int64_t>(shape.m, 1);
  const int64_t all_vectors = std::max<int64_t>(ceil_div(shape.n, microkernels.lanes), 1);
  std::pair<int64_t, int64_t> best{1, microkernels.lanes};
  double least = HUGE_VAL;
  for (int64_t vectors = 1; vectors <= useful_vectors(shape, microkernels); ++vectors) {
    if (only_vectors != 0 && vectors != only_vectors) continue;
    int64_t mr = value_at_most(mr_knob(), tiles_for(shape, microkernels).max_rows[vectors]);
    while (mr > 1 && value_at_most(mr_knob(), mr - 1) >= rows) mr = value_at_most(mr_knob(), mr - 1);
    const auto tiles = static_cast<double>(ceil_div(rows, mr));
    const double height = static_cast<double>(rows) / tiles;
    // A step of K is bound by its multiply-adds, or their latency, or its loads. Loads cost a little anyway,
    // and those of B, whole vectors from L2, cost most.
    const auto step = [&](int64_t count) {
      const auto width = static_cast<double>(count);
      return count == 0 ? 0
                        : std::max({height * width, double{sums_in_flight}, height + width}) +
                              (height + 2 * width) / 10;
    };
    const int64_t panels = all_vectors / vectors;
    const double cycles = tiles * (static_cast<double>(panels) * step(vectors) + step(all_vectors % vectors));
    if (cycles < least && !is_poor_tile(mr, vectors, only_vectors, shape, microkernels)) {
      least = cycles;
      best = {mr, vectors * microkernels.lanes};
    }
  }
  return best;
}

// The width of the panels, if it is not to depend on the rows; or else 0.
int64_t settled_vectors(const Workload& workload, MatmulShape shape, const cpu::Microkernels& microkernels) {
  if (has_constant_weights(workload.anchor()) && has_narrow_floats(shape))
    return narrow_vectors(shape, microkernels);
  if (!has_large_f32_weights(workload)) return 0;
  shape.m = 360;  // Many rows, which nearly every tile's height divides.
  return default_tile(shape, 0, microkernels).second / microkernels.lanes;
}

Space packed_space(const Workload& workload, const Target& target, const KernelProvider& provider) {
  const cpu::Microkernels& microkernels = provider.microkernels(target);
  const MatmulShape shape = tiled_shape(workload, provider.extension);
  const bool constant_b = has_constant_weights(workload.anchor());
  Knob nr{.name = "nr", .help = "columns in a register tile"};
  for (int vectors = 1; vectors <= cpu::max_tile_vectors; ++vectors)
    nr.values.emplace_back(vectors * microkernels.lanes);

  Space space = shared_space(target, {mr_knob(),
                                      nr,
                                      mc_knob(),
                                      nc_knob(),
                                      kc_knob(),
                                      {"order", {"nm", "mn"}, "within a block, nm has the columns outermost"},
                                      {"pack_a", {0, 1}, "1 packs the left matrix too"},
                                      {"prefetch", {0, 16, 64}, "steps of K to prefetch ahead; 0 for none"}});
  add_split_knob(space);
  space.constraints.push_back(
      {"an mr x nr tile fits in the registers", [shape, &microkernels](const Point& knobs) {
         return knobs.integer("mr") <=
                tiles_for(shape, microkernels).max_rows[knobs.integer("nr") / microkernels.lanes];
       }});
  space.constraints.push_back(
      {"the tile and the blocks suit the shape",
       [shape, constant_b, &microkernels,
        settled = settled_vectors(workload, shape, microkernels)](const Point& knobs) {
         return !is_poor_tile(knobs.integer("mr"), knobs.integer("nr") / microkernels.lanes, settled, shape,
                              microkernels) &&
                !has_poor_blocks(knobs, shape, constant_b);
       },
       /*is_soft=*/true});
  return space;
}

// A panel at a time passes over a block of A that stays in L2. If B is small enough to stay there too, the
// blocks of A are short, so that Y is written nearly in order. Otherwise, with few rows, a panel's piece is
// short enough for L1.
Knobs packed_defaults(const Workload& workload, const Target& target, const KernelProvider& provider) {
  const cpu::Microkernels& microkernels = provider.microkernels(target);
  const MatmulShape shape = tiled_shape(workload, provider.extension);
  const auto block = [](const Knob& knob, int64_t limit, int64_t whole) {
    const int64_t least = std::get<int64_t>(knob.values[1]);
    return whole <= std::max(limit, least) ? 0 : value_at_most(knob, std::max(limit, least));
  };
  constexpr int64_t l1_floats = 6144;
  constexpr int64_t few_rows = 64;
  const bool constant_b = has_constant_weights(workload.anchor());
  const auto [mr, nr] = default_tile(shape, settled_vectors(workload, shape, microkernels), microkernels);
  const int64_t quarter_l2 = target.options.integer("l2-kib") * 1024 / float_bytes / 4;
  const bool is_one_tile = shape.m <= mr;
  const bool holds_b =
      shape.n * shape.k <= (stays_in_l2(workload, target) ? 2 : 1) * quarter_l2 && shape.k <= 1024;
  // In a model, large weights come from memory even if L2 could hold them, and do so best in long pieces.
  const bool has_large_weights = has_large_f32_weights(workload);
  const int64_t short_kc = has_large_weights ? 384 : l1_floats / nr;
  int64_t kc = block(kc_knob(), shape.m <= few_rows ? short_kc : 512, shape.k);
  // The rows of an output layer's Y are so far apart that they would not wait in cache for a second block of
  // K.
  constexpr int64_t vocabulary = 16384;
  if (shape.n >= vocabulary && shape.m > few_rows && shape.k <= 1024 && shape.m * shape.k <= 2 * quarter_l2)
    kc = 0;
  const bool needs_little_scratch =
      shape.a.depth_stride == 1 && (!cpu::is_narrow(shape.a) || shape.m * shape.k <= quarter_l2);
  if (holds_b || (is_one_tile && constant_b && needs_little_scratch)) kc = 0;
  const int64_t lines = quarter_l2 / std::max<int64_t>(kc == 0 ? shape.k : kc, 1);
  const int64_t mc =
      block(mc_knob(), holds_b && shape.m > 256 ? std::min<int64_t>(96, 2 * lines) : 2 * lines, shape.m);
  // Sums wait in L2 for the next block of K; B waits there for the next block of rows, or after being packed.
  int64_t columns = kc != 0 && mc == 0 ? 2 * quarter_l2 / std::max<int64_t>(shape.m, 1) : shape.n;
  if (!holds_b && (mc != 0 || !constant_b)) columns = std::min(columns, lines);

  Knobs knobs = shared_defaults(workload, target, 10.0 * microkernels.lanes,
                                {{"mr", mr},
                                 {"nr", nr},
                                 {"mc", mc},
                                 {"nc", block(nc_knob(), columns, shape.n)},
                                 {"kc", kc},
                                 {"order", "nm"},
                                 {"pack_a", shape.a.depth_stride != 1 ? 1 : 0},
                                 {"prefetch", stays_in_l2(workload, target) && !has_large_weights ? 0 : 64}});
  // Each task of one matrix reads all of A, or all of B, again.
  if (product(shape.batch) == 1) knobs.set("tasks", std::min<int64_t>(knobs.integer("tasks"), 4));
  knobs.set("split", knobs.integer(threads_knob) > 1 && shape.m > 2 * shape.n ? "rows" : "columns");
  return knobs;
}

// The constant scales and bias that have at most a value for each column.
std::vector<size_t> packed_with_weights(const Workload& workload, const Constants& constants) {
  std::vector<size_t> inputs = packable_inputs(workload);
  std::erase_if(inputs, [&](size_t input) {
    return input == 1 || !constants.has(input) || workload.anchor().inputs[input].shape.size() > 1;
  });
  return inputs;
}

// The panels of B, and then each vector with 4 bytes to an element. If the panels were narrowed, a last byte
// has their dtype.
struct PackedWeights {
  std::vector<Pack::Part> parts{{1}};
  int64_t bytes;

  // `stage` has the inputs as given.
  PackedWeights(const Stage& stage, std::span<const size_t> vectors, const cpu::PackedMatmul& kernel)
      : bytes(kernel.packed_b_bytes()) {
    for (const size_t input : vectors) {
      parts.push_back({input, round_up(bytes, cache_line_bytes)});
      bytes = parts.back().offset + stage.inputs[input].elements() * float_bytes;
    }
  }
};

HostMemory pack_weights(const Stage& stage, std::span<const size_t> vectors, const cpu::PackedMatmul& kernel,
                        std::optional<DType> narrowed, cpu::Inputs inputs,
                        const cpu::Microkernels& microkernels) {
  const PackedWeights packed(stage, vectors, kernel);
  HostMemory memory = HostMemory::lasting(packed.bytes + (narrowed ? 1 : 0));
  if (narrowed) memory.data()[packed.bytes] = static_cast<std::byte>(*narrowed);
  kernel.pack_b(inputs[1], reinterpret_cast<float*>(memory.data()));
  for (const auto& [input, offset] : std::span(packed.parts).subspan(1)) {
    const TensorType& type = stage.inputs[input];
    const auto* const from = static_cast<const std::byte*>(inputs[input]);
    if (size_of(type.dtype) == float_bytes) {
      std::copy_n(from, type.bytes(), memory.data() + offset);
    } else {
      microkernels.chain->widen(type.dtype, from, type.elements(),
                                reinterpret_cast<float*>(memory.data() + offset));
    }
  }
  return memory;
}

cpu::PackedMatmulKnobs packed_knobs(const Knobs& knobs) {
  return {.mr = knobs.integer("mr"),
          .nr = knobs.integer("nr"),
          .mc = knobs.integer("mc"),
          .nc = knobs.integer("nc"),
          .kc = knobs.integer("kc"),
          .rows_outside = knobs.word("order") == "mn",
          .pack_a = knobs.integer("pack_a") == 1,
          .prefetch = knobs.integer("prefetch")};
}

// Whatever the knobs are, a panel can then be widened in scratch memory.
bool may_narrow_weights(const Workload& workload, const cpu::Microkernels& microkernels) {
  const MatmulShape shape = matmul_shape(workload.anchor());
  return has_large_f32_weights(workload) && workload.anchor().inputs[1].strides.empty() &&
         shape.k * cpu::max_tile_vectors * microkernels.lanes * float_bytes <= max_scratch_bytes;
}

Plan prepare_packed(const Workload& workload, const Knobs& knobs, Constants& constants,
                    const cpu::Microkernels& microkernels, cpu::Extension extension) {
  const Stage& stage = workload.anchor();
  // Once a 16-bit bias is packed as f32, the microkernels can add it themselves.
  const std::vector<size_t> vectors = packed_with_weights(workload, constants);
  Workload as_packed = workload;
  for (const size_t input : vectors) {
    if (DType& dtype = as_packed.stages.front().inputs[input].dtype; is_float(dtype)) dtype = DType::f32;
  }
  const cpu::Matmul matmul = matmul_of(as_packed, knobs);
  const cpu::PackedMatmulKnobs blocks = packed_knobs(knobs);
  if (!has_constant_weights(stage))
    return plan_for<cpu::PackedMatmul>(matmul, blocks, false, microkernels, extension);

  const char* const words =
      extension == cpu::Extension::bf16 || matmul.shape.product == Product::integers ? "pairs" : "columns";
  std::string layout = fmt::format("{} {} in panels of {} {}, padded to {}", stage.inputs[1].text(),
                                   stage.attributes.text(), blocks.nr, words, microkernels.lanes);
  std::vector<size_t> consumed{1};
  for (const size_t input : vectors) {
    consumed.push_back(input);
    layout += ", " + stage.inputs[input].text();
  }
  const auto kernel_for = [&](std::optional<DType> narrowed) {
    return cpu::PackedMatmul(matmul, blocks, true, microkernels, extension, narrowed);
  };
  const bool may_narrow = may_narrow_weights(workload, microkernels);
  const std::shared_ptr<const HostMemory> memory = constants.packed(consumed, layout, [&] {
    const std::span weights(static_cast<const float*>(constants.inputs()[1]),
                            may_narrow ? stage.inputs[1].elements() : 0);
    const std::optional<DType> narrowed = exact_narrow_dtype(weights, microkernels);
    return pack_weights(stage, vectors, kernel_for(narrowed), narrowed, constants.inputs(), microkernels);
  });

  // Weights that replace these may be narrowed where these were not, and the workspace can't grow then.
  cpu::PackedMatmul kernel = kernel_for(std::nullopt);
  const int64_t workspace_bytes =
      may_narrow ? kernel_for(DType::bf16).workspace_bytes() : kernel.workspace_bytes();
  std::optional<DType> narrowed;
  if (memory->bytes() < PackedWeights(stage, vectors, kernel).bytes) {
    narrowed = static_cast<DType>(memory->data()[memory->bytes() - 1]);
    kernel = kernel_for(narrowed);
  }
  const Pack pack{memory, PackedWeights(stage, vectors, kernel).parts};
  Plan plan = plan_on_pack(std::move(kernel), pack);
  plan.workspace_bytes = workspace_bytes;
  plan.source =
      spelling::source_of<cpu::PackedMatmul>(matmul, blocks, true, microkernels, extension, narrowed);
  return plan;
}

}  // namespace

Obstacle suits_bf16_matmul(const Workload& workload, const Target& /*target*/) {
  const MatmulShape shape = matmul_shape(workload.anchor());
  if (shape.a.dtype != DType::bf16 || shape.b.dtype != DType::bf16) return "needs bf16 on both sides";
  if (shape.k > cpu::longest_blocked_sum)
    return fmt::format("needs a K of at most {}", cpu::longest_blocked_sum);
  return std::nullopt;
}

Implementation packed_matmul(const KernelProvider& provider) {
  return {.name = provider.name,
          .summary = provider.extension == cpu::Extension::bf16
                         ? "register tiles over packed panels of bf16 pairs"
                         : "register tiles over packed panels",
          .space = [=](const Workload& w, const Target& target) { return packed_space(w, target, provider); },
          .default_knobs = [=](const Workload& w,
                               const Target& target) { return packed_defaults(w, target, provider); },
          .prepare =
              [=](const Workload& w, const Target& target, const Knobs& knobs, Constants& constants) {
                return prepare_packed(w, knobs, constants, provider.microkernels(target), provider.extension);
              },
          .kernel_sizes = matmul_sizes};
}

}  // namespace temper::inline schedules
