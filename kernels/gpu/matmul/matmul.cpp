#include "kernels/gpu/matmul/matmul.h"

#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"
#include "core/error.h"
#include "kernels/gpu/injective/map.h"
#include "kernels/gpu/injective/rearrange.h"
#include "kernels/gpu/nbits/blocked.h"
#include "kernels/gpu/team.h"

namespace temper::gpu::inline codegen {
namespace {

constexpr int64_t sum_bytes = 4;
constexpr int64_t unit_registers = 65536;

// A thread adds this many terms in one chain. Each such block costs it a load and a store for each sum.
constexpr int64_t terms_on_cores = 512;

// Tensor cores would have to wait for that. They round once for 16 terms, so this many lose less than
// rounding to an f16 does.
constexpr int64_t terms_on_tensor_cores = 32768;

Operand operand_of(const MatmulOperand& operand, int64_t lines, int64_t depth) {
  const bool depth_major = operand.depth_stride == 1;
  const int64_t length = depth_major ? depth : lines;
  const int64_t stride = depth_major ? operand.line_stride : operand.depth_stride;
  const int64_t leading = (depth_major ? lines : depth) > 1 ? stride : length;
  const int64_t matrix_stride = std::reduce(operand.batch_strides.begin(), operand.batch_strides.end(),
                                            int64_t{0}, std::gcd<int64_t, int64_t>);
  return {depth_major, leading, width_dividing(std::gcd(std::gcd(length, leading), matrix_stride), 16),
          matrix_stride};
}

std::array<Operand, 2> operands_in_call(const Matmul& matmul) {
  if (matmul.implicit) return matmul.implicit->operands;
  if (!matmul.blocked) return {operand_a(matmul.shape), operand_b(matmul.shape)};
  return {operand_a(matmul.shape),
          {.depth_major = true, .aligned = pieces_aligned(*matmul.blocked, matmul.shape.k)}};
}

// Scaled sums are added on the ordinary cores, one for each 16 terms.
int64_t mma_block_terms(const Matmul& matmul) {
  return matmul.blocked ? 16 * terms_on_cores : terms_on_tensor_cores;
}

Size extent_of(const Varying<Matmul>& matmul, int64_t MatmulShape::* extent) {
  return matmul.size_from([&](const Matmul& call) { return call.shape.*extent; });
}

Varying<Quantized> quantized_of(const Varying<Matmul>& matmul) {
  return matmul.map([](const Matmul& call) { return call.quantized.value(); });
}

Size output_elements(const Varying<Matmul>& matmul) {
  return matmul.size_from([](const Matmul& call) { return product(call.after.shape); });
}

// In the workspace, counted in sums.
Size sums_start(const Varying<Matmul>& matmul) {
  return matmul.quantized ? staging_bytes(quantized_of(matmul)) / sum_bytes : 0;
}

std::vector<Varying<Rearrangement>> rearranged_inputs(const Varying<Matmul>& matmul) {
  std::vector<Varying<Rearrangement>> inputs(matmul.rearranged.begin(), matmul.rearranged.end());
  if (matmul.other && matmul.other->rearranged.size() == inputs.size()) {
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i].other = matmul.other->rearranged[i];
  }
  return inputs;
}

// How a product is cut into tiles. If K varies, only the steps follow it, and the last parts may be empty.
struct TileCounts {
  int64_t parts;
  Size steps;
  Size down;
  Size across;
  Size all;
};

TileCounts count_tiles(const Varying<Matmul>& matmul, const Tiling& tile) {
  const Size k = extent_of(matmul, &MatmulShape::k);
  const int64_t parts = k.varies() ? tile.parts : tile.used_parts(matmul.shape);
  const Size down = ceil_div(extent_of(matmul, &MatmulShape::m), tile.m);
  const Size across = ceil_div(extent_of(matmul, &MatmulShape::n), tile.n);
  const Size batches = matmul.size_from([](const Matmul& call) { return product(call.shape.batch); });
  return {parts, k.giving(tile.steps(matmul.shape)), down, across, batches * parts * down * across};
}

int64_t product_reach(const Varying<Matmul>& matmul, int64_t parts) {
  int64_t reach = std::max(sums_start(matmul).now() + parts * product(matmul.after.shape),
                           matmul.implicit ? matmul.implicit->reach : 0);
  for (const Rearrangement& input : matmul.rearranged)
    reach = std::max(reach, 8 * rearranged_bytes(input) / bits_of(input.dtype));
  return reach;
}

// A float bias is the program's first step. An integer one must be added before any cast.
SourceWriter sums_writer(const Platform& platform, const Varying<Matmul>& matmul, int64_t parts) {
  const MatmulShape& shape = matmul.shape;
  const bool floats = shape.product == Product::floats;
  const Varying<Program> after = matmul.map([&](const Matmul& call) {
    Program program = call.after;
    if (call.bias && floats)
      program.steps.insert(program.steps.begin(),
                           {Function::add, {running_value, static_cast<int>(*call.bias)}});
    return program;
  });
  SourceWriter writer(platform, after, product_reach(matmul, parts));
  writer.type("Sum", floats ? "float" : (shape.product == Product::integers ? "int" : "unsigned"));
  writer.number("integer_bias", floats ? 0 : static_cast<int64_t>(matmul.bias.value_or(0)));
  writer.size("output_elements", output_elements(matmul));
  writer.size("m", extent_of(matmul, &MatmulShape::m));
  writer.size("n", extent_of(matmul, &MatmulShape::n));
  writer.size("k", extent_of(matmul, &MatmulShape::k));
  writer.size("sums_start", sums_start(matmul));
  writer.index("parts", parts);
  if (matmul.quantized) {
    write_quantized_sums(writer, quantized_of(matmul), platform.traits.vendor == DeviceKind::rocm);
  } else {
    for (const char* file : {"device/factors", "matmul/sums"}) writer.include(file);
  }
  writer.include("matmul/parts");
  return writer;
}

void write_operand(SourceWriter& writer, const Varying<Matmul>& matmul, int input) {
  const auto side = input == 0 ? &MatmulShape::a : &MatmulShape::b;
  const Varying<Operand> operand =
      matmul.map([&](const Matmul& call) { return (input == 0 ? operand_a : operand_b)(call.shape); });
  const Size leading = operand.size_from(&Operand::leading);
  const char* name = input == 0 ? "A" : "B";
  writer.layout(fmt::format("BatchesOf{}", name), matmul.map([&](const Matmul& call) {
    return ViewShape{call.shape.batch, (call.shape.*side).batch_strides};
  }));
  std::string sizes;
  for (const auto& [member, size] :
       {std::pair("lines", extent_of(matmul, input == 0 ? &MatmulShape::m : &MatmulShape::n)),
        {"line_stride", operand.depth_major ? leading : 1},
        {"depth_stride", operand.depth_major ? 1 : leading},
        {"matrix_stride", at_least(operand.size_from(&Operand::matrix_stride), 1)}}) {
    sizes +=
        fmt::format("  static DEVICE auto {}([[maybe_unused]] const Arguments& arguments) {{ return {}; }}\n",
                    member, writer.expression(size));
  }
  writer.code(
      fmt::format("struct {0} {{\n  using Stored = {1};\n  using Batches = BatchesOf{0};\n  using Loader = "
                  "MatrixLoader<{0}>;\n"
                  "  static constexpr int input = {2}, aligned = {3};\n  static constexpr bool depth_major = "
                  "{4};\n{5}}};",
                  name, device_type((matmul.shape.*side).dtype), input, operands_of(matmul).at(input).aligned,
                  operand.depth_major, sizes));
}

// See tile_of in tiles.cuh.
void write_tile_order(SourceWriter& writer, const Tiling& tile, const TileCounts& counts) {
  const Size band = at_most(counts.down, 2048 / std::max<int64_t>(tile.m, 128));
  writer.size("tiles", counts.all);
  writer.size("tiles_down", counts.down);
  writer.size("tiles_across", counts.across);
  writer.size("tiles_a_matrix", counts.down * counts.across);
  writer.size("tiles_a_band", band * counts.across);
  writer.size("band", band);
  writer.size("last_band", counts.down - (counts.down - 1) / band * band);
}

SourceWriter product_writer(const Platform& platform, const Varying<Matmul>& matmul, const Tiling& tile) {
  const TileCounts counts = count_tiles(matmul, tile);
  SourceWriter writer = sums_writer(platform, matmul, counts.parts);
  write_tile_order(writer, tile, counts);
  writer.number("tile_m", tile.m);
  writer.number("tile_n", tile.n);
  writer.number("tile_k", tile.k);
  writer.size("steps", counts.steps);
  writer.flag("has_steps", counts.steps.now() > 0);
  writer.flag("has_one_step", counts.steps.is(1));
  writer.flag("k_is_even",
              (counts.steps * (counts.parts * tile.k) - extent_of(matmul, &MatmulShape::k)).is(0));
  // Weights that are rearranged may be the work of the kernel before.
  writer.flag("constant_weights",
              matmul.constant_weights && std::ranges::none_of(rearranged_inputs(matmul), moves_elements));
  writer.flag("has_scales", matmul.blocked.has_value());
  writer.number("scale_run", matmul.blocked ? scale_run(*matmul.blocked) : 1);
  for (const char* file : {"device/reader", "matmul/tiles"}) writer.include(file);
  if (matmul.implicit) {
    matmul.implicit->write(writer);
  } else {
    writer.index("output_run", extent_of(matmul, &MatmulShape::n).factor());
    writer.include("matmul/matrices");
    write_operand(writer, matmul, 0);
    matmul.blocked ? write_blocked_operand(writer, *matmul.blocked, matmul.shape.k)
                   : write_operand(writer, matmul, 1);
  }
  for (const char* file : {"matmul/matmul", "matmul/long_sums", "matmul/line_sums"}) writer.include(file);
  return writer;
}

// What one thread adds up: `step_terms` terms a step to each of its `sums`, in blocks of `block_terms`. See
// matmul/long_sums.cuh.
struct Chains {
  int64_t sums;
  int64_t step_terms;
  int64_t block_terms;
};

// The product's kernel, behind any that stage x, and after it one that adds the parts of K, if there are
// several.
Launches finish_product(SourceWriter writer, const Platform& platform, const Varying<Matmul>& matmul,
                        const Tiling& tile, const Grid& grid, Chains chains, std::vector<TileMap> maps = {}) {
  const int64_t block_steps = ceil_div(chains.block_terms, chains.step_terms);
  const TileCounts counts = count_tiles(matmul, tile);
  const int64_t parts = counts.parts;
  const bool floats = matmul.shape.product == Product::floats;
  const bool is_long = floats && counts.steps.now() > block_steps;
  const Size start =
      sums_start(matmul) + (parts == 1 ? 0 : round_up(parts * output_elements(matmul), widest(DType::f32)));
  writer.index("block_steps", is_long || (floats && counts.steps.varies()) ? block_steps : 0);
  writer.size("totals_start", start);
  Launches launches{.rearranged = rearranged_inputs(matmul)};
  if (matmul.quantized) launches.kernels = staging_kernels(platform, quantized_of(matmul));
  launches.kernels.push_back(std::move(writer).finish(grid, std::move(maps)));
  const int64_t totals = is_long ? launches.kernels.back().launch.grid * grid.threads * chains.sums : 0;
  launches.workspace_bytes = (start.now() + totals) * sum_bytes;
  if (parts > 1) launches.kernels.push_back(finish_sums(platform, matmul, parts));
  return launches;
}

TileMap tile_map(const MatmulShape& shape, int input, int64_t tile_lines) {
  const Operand operand = input == 0 ? operand_a(shape) : operand_b(shape);
  const int64_t lines = input == 0 ? shape.m : shape.n;
  const int64_t last =
      offset_of(product(shape.batch) - 1, shape.batch, (input == 0 ? shape.a : shape.b).batch_strides);
  const auto number = [](int64_t value) { return static_cast<uint64_t>(value); };
  const bool is_alone = operand.matrix_stride == 0;
  return {
      .input = input,
      .sizes = {number(operand.depth_major ? shape.k : lines), number(operand.depth_major ? lines : shape.k),
                number(is_alone ? 1 : last / operand.matrix_stride + 1)},
      .stride_bytes = {number(2 * operand.leading),
                       number(2 * (is_alone ? operand.leading : operand.matrix_stride))},
      .tile = {wgmma_depth, static_cast<uint32_t>(operand.depth_major ? tile_lines : wgmma_depth), 1}};
}

}  // namespace

Operand operand_a(const MatmulShape& shape) { return operand_of(shape.a, shape.m, shape.k); }
Operand operand_b(const MatmulShape& shape) { return operand_of(shape.b, shape.n, shape.k); }

std::array<Operand, 2> operands_of(const Varying<Matmul>& matmul) {
  std::array<Operand, 2> operands = operands_in_call(matmul);
  if (!matmul.other) return operands;
  const std::array<Operand, 2> others = operands_in_call(*matmul.other);
  for (size_t i = 0; i < operands.size(); ++i)
    operands[i].aligned = std::min(operands[i].aligned, others[i].aligned);
  return operands;
}

// A thread keeps an offset and two coordinates for each line that it reads. Its accesses are in different
// lines if the operand is depth-major. If not, they are at different depths, which may be in different runs.
Gathering gathering(const std::array<Operand, 2>& operands, const Tiling& tile, int64_t threads,
                    int64_t widest) {
  const size_t side = operands[0].gathered_run > 0 ? 0 : 1;
  const Operand& operand = operands.at(side);
  if (operand.gathered_run == 0) return {};
  const int64_t accesses =
      ceil_div((side == 0 ? tile.m : tile.n) * tile.k, threads * std::min(operand.aligned, widest));
  const int64_t runs = operand.depth_major || operand.gathered_run % tile.k == 0 ? 1 : accesses;
  return {.instructions = 16 * runs + 8 * accesses,
          .registers = 16 + 6 * runs + accesses * (operand.depth_major ? 3 : 1)};
}

int64_t Tiling::steps(const MatmulShape& shape) const { return ceil_div(ceil_div(shape.k, k), parts); }

int64_t Tiling::used_parts(const MatmulShape& shape) const {
  return shape.k == 0 ? 1 : ceil_div(shape.k, steps(shape) * k);
}

int64_t Tiling::blocks(const MatmulShape& shape) const {
  return product(shape.batch) * used_parts(shape) * ceil_div(shape.m, m) * ceil_div(shape.n, n);
}

Source finish_sums(const Platform& platform, const Varying<Matmul>& matmul, int64_t parts) {
  const Size run = matmul.implicit ? output_elements(matmul) : extent_of(matmul, &MatmulShape::n);
  return finish_map(sums_writer(platform, matmul, parts), matmul.map(&Matmul::after), {.threads = 128}, run);
}

int64_t TiledKnobs::shared_bytes() const {
  return sum_bytes * std::max(2 * tile.k * (tile.m + tile.n + 8), slices == 1 ? 0 : slices * tile.m * tile.n);
}

// Its sums, two sets of operands, the next step's share, and addresses.
int64_t TiledKnobs::registers(const std::array<Operand, 2>& operands) const {
  return each_m * each_n + 2 * (each_m + each_n) + tile.k * (tile.m + tile.n) / threads() + 24 +
         gathering(operands, tile, threads(), 4).registers;
}

Launches tiled_matmul(const Platform& platform, const Varying<Matmul>& matmul, const TiledKnobs& knobs) {
  SourceWriter writer = product_writer(platform, matmul, knobs.tile);
  writer.number("each_m", knobs.each_m);
  writer.number("each_n", knobs.each_n);
  writer.number("slices", knobs.slices);
  writer.include("matmul/matmul_tiled");
  const int64_t resident =
      std::clamp<int64_t>(unit_registers / (knobs.registers(operands_of(matmul)) * knobs.threads()), 1, 2);
  const Grid grid{count_tiles(matmul, knobs.tile).all, knobs.threads(), knobs.shared_bytes(), resident};
  return finish_product(std::move(writer), platform, matmul, knobs.tile, grid,
                        {knobs.each_m * knobs.each_n, knobs.tile.k / knobs.slices, terms_on_cores});
}

int64_t MmaKnobs::shared_bytes(const std::array<Operand, 2>& operands, DType dtype) const {
  const auto staged = [&](const Operand& operand, int64_t lines) {
    return lines * tile.k + widest(dtype) * (operand.depth_major ? lines : tile.k);
  };
  return size_of(dtype) * stages * (staged(operands[0], tile.m) + staged(operands[1], tile.n));
}

Launches mma_matmul(const Platform& platform, const Varying<Matmul>& matmul, const MmaKnobs& knobs) {
  SourceWriter writer = product_writer(platform, matmul, knobs.tile);
  writer.number("each_m", knobs.each_m);
  writer.number("each_n", knobs.each_n);
  writer.number("stages", knobs.stages);
  for (const char* file : {"matmul/vendor_mma", "matmul/fragments", "matmul/matmul_mma"})
    writer.include(file);
  const Grid grid{count_tiles(matmul, knobs.tile).all, knobs.threads(),
                  knobs.shared_bytes(operands_of(matmul), matmul.shape.a.dtype), 1};
  return finish_product(std::move(writer), platform, matmul, knobs.tile, grid,
                        {knobs.each_m * knobs.each_n / 32, knobs.tile.k, mma_block_terms(matmul)});
}

// The system takes 1 KiB of a multiprocessor's shared memory for each block, which the limit allows for once.
int64_t WgmmaKnobs::resident(const Traits& traits) const {
  const int64_t by_memory = (traits.shared_bytes + 1024) / (shared_bytes() + 1024);
  const int64_t by_registers = unit_registers / ((tile.n / 2 + 32) * (2 * tile.m + 64));
  return std::clamp<int64_t>(std::min(by_memory, by_registers), 1, 2);
}

Launches wgmma_matmul(const Platform& platform, const Varying<Matmul>& matmul, const WgmmaKnobs& knobs) {
  SourceWriter writer = product_writer(platform, matmul, knobs.tile);
  const int64_t resident = knobs.resident(platform.traits);
  writer.number("stages", knobs.stages);
  writer.flag("moves_registers", knobs.moves_registers(platform.traits));
  for (const char* file :
       {"matmul/vendor_mma", "matmul/vendor_wgmma", "matmul/fragments", "matmul/matmul_wgmma"})
    writer.include(file);
  const Size blocks = at_most(count_tiles(matmul, knobs.tile).all,
                              std::min(resident * platform.traits.units, platform.traits.max_grid));
  const Grid grid{blocks, knobs.threads(platform.traits), knobs.shared_bytes(), resident};
  return finish_product(std::move(writer), platform, matmul, knobs.tile, grid,
                        {knobs.tile.n / 2, knobs.tile.k, terms_on_tensor_cores},
                        {tile_map(matmul.shape, 0, knobs.tile.m), tile_map(matmul.shape, 1, knobs.tile.n)});
}

// A thread reads as many elements of A, and L1 is slow to serve neighbours that read over 64 bytes apart.
// With several rows, it also holds each weight as a float.
int64_t streaming_width(const Varying<Matmul>& matmul) {
  const MatmulShape& shape = matmul.shape;
  const Operand b = operands_of(matmul)[1];
  if (matmul.blocked) return std::min<int64_t>(b.aligned, shape.m == 1 ? 64 / size_of(shape.a.dtype) : 16);
  return std::min({b.aligned, widest(shape.b.dtype), int64_t{b.depth_major ? 16 : 8}});
}

Tiling StreamingKnobs::tile(const Varying<Matmul>& matmul) const {
  const int64_t along = operands_of(matmul)[1].depth_major ? streaming_width(matmul) : 1;
  return {rows, threads / lanes * columns, lanes * items * along, parts};
}

int64_t StreamingKnobs::shared_bytes(const Traits& traits, const Varying<Matmul>& matmul) const {
  const Team team{threads, lanes, !operands_of(matmul)[1].depth_major};
  return team.warps(traits) * rows * team.count() * columns * sum_bytes;
}

Launches streaming_matmul(const Platform& platform, const Varying<Matmul>& matmul,
                          const StreamingKnobs& knobs) {
  const Tiling tile = knobs.tile(matmul);
  SourceWriter writer = product_writer(platform, matmul, tile);
  writer.number("columns", knobs.columns);
  writer.number("items", knobs.items);
  writer.number("width", streaming_width(matmul));
  Team{knobs.threads, knobs.lanes, !operands_of(matmul)[1].depth_major}.write(writer, platform.traits);
  for (const char* file : {"device/stream", "matmul/matmul_streaming"}) writer.include(file);
  const Grid grid{count_tiles(matmul, tile).all, knobs.threads, knobs.shared_bytes(platform.traits, matmul)};
  return finish_product(std::move(writer), platform, matmul, tile, grid,
                        {knobs.rows * knobs.columns, tile.k / knobs.lanes, terms_on_cores});
}

Tiling MmaStreamingKnobs::tile(const Varying<Matmul>& matmul) const {
  const Size m = extent_of(matmul, &MatmulShape::m);
  return {m.varies() ? 16 : std::clamp<int64_t>(m.now(), 1, 16), columns,
          warps * items * 4 * widest(matmul.shape.a.dtype), parts};
}

Launches mma_streaming_matmul(const Platform& platform, const Varying<Matmul>& matmul,
                              const MmaStreamingKnobs& knobs) {
  const Tiling tile = knobs.tile(matmul);
  SourceWriter writer = product_writer(platform, matmul, tile);
  writer.number("items", knobs.items);
  for (const char* file :
       {"matmul/vendor_mma", "matmul/fragments", "device/stream", "matmul/matmul_mma_streaming"})
    writer.include(file);
  const Grid grid{count_tiles(matmul, tile).all, 32 * knobs.warps, knobs.warps * tile.m * tile.n * sum_bytes};
  return finish_product(std::move(writer), platform, matmul, tile, grid,
                        {tile.n / 2, tile.k / knobs.warps, mma_block_terms(matmul)});
}

}  // namespace temper::gpu::inline codegen
