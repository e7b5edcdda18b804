// Writes the source of the five matrix products, which all build on matmul.cuh. Each has a struct of knobs
// here, which also tells the schedule what a block will need.
#pragma once

#include <functional>

#include "kernels/gpu/quantized/quantized.h"
#include "kernels/shapes/matmul.h"
#include "kernels/shapes/nbits.h"

namespace temper::gpu::inline codegen {

// How an operand lies in memory.
struct Operand {
  bool depth_major;       // Contiguous along K, and not along its lines.
  int64_t leading;        // The stride that is not 1.
  int64_t aligned;        // Elements that one access can take, up to 16, or 32 of 4 bits.
  int64_t matrix_stride;  // It divides the offset of every matrix, and is 0 if there is only one.
  // Not 0 if it is no matrix in memory. Each run of this many along K then has a place to work out and check.
  int64_t gathered_run = 0;
};
Operand operand_a(const MatmulShape& shape);
Operand operand_b(const MatmulShape& shape);

// What a convolution puts in place of matrices.cuh. Only `tiled_matmul` and `mma_matmul` take one.
struct ImplicitMatrices {
  std::array<Operand, 2> operands;
  int64_t reach = 0;  // See SourceWriter.
  std::function<void(SourceWriter&)> write;
};

struct Matmul {
  MatmulShape shape;
  std::optional<size_t> bias;  // The input that is added before the program.
  Program after;
  bool constant_weights = false;
  std::optional<ImplicitMatrices> implicit;  // With these, the strides in `shape` mean nothing.
  std::vector<Rearrangement> rearranged;
  std::optional<Quantized> quantized;    // With it, the elements in `shape` are words of four bytes.
  std::optional<BlockedMatrix> blocked;  // What B is. `wgmma_matmul` takes neither of these.
};

// Their `aligned` holds for every size.
std::array<Operand, 2> operands_of(const Varying<Matmul>& matmul);

// What one block works on. `parts` is the most that K is cut into.
struct Tiling {
  int64_t m;
  int64_t n;
  int64_t k;
  int64_t parts = 1;

  int64_t steps(const MatmulShape& shape) const;
  int64_t used_parts(const MatmulShape& shape) const;
  int64_t blocks(const MatmulShape& shape) const;
};

// What gathering its operands adds to the work of a thread, whose accesses take up to `widest` elements.
struct Gathering {
  int64_t instructions = 0;  // In each step.
  int64_t registers = 0;
};
Gathering gathering(const std::array<Operand, 2>& operands, const Tiling& tile, int64_t threads,
                    int64_t widest);

struct TiledKnobs {
  Tiling tile;
  int64_t each_m;
  int64_t each_n;
  int64_t slices;

  int64_t threads() const { return tile.m / each_m * (tile.n / each_n) * slices; }
  int64_t shared_bytes() const;
  int64_t registers(const std::array<Operand, 2>& operands) const;  // A guess, for each thread.
};

struct MmaKnobs {
  Tiling tile;
  int64_t each_m;
  int64_t each_n;
  int64_t stages;

  int64_t threads() const { return tile.m / each_m * (tile.n / each_n) * 32; }
  int64_t shared_bytes(const std::array<Operand, 2>& operands, DType dtype) const;
};

// A step is one row of the swizzle, 128 bytes.
constexpr int64_t wgmma_depth = 64;

struct WgmmaKnobs {
  Tiling tile;
  int64_t stages;

  // With two groups of consumers, an even share of the registers is too few for a large tile's sums. The
  // producer is then a whole group too, since only a group can hand its registers over. Two such blocks on a
  // multiprocessor would start with fewer registers than one wgmma needs.
  bool moves_registers(const Traits& traits) const { return tile.m > 64 && resident(traits) == 1; }
  int64_t threads(const Traits& traits) const {
    return tile.m / 64 * 128 + (moves_registers(traits) ? 128 : 32);
  }
  int64_t shared_bytes() const { return stages * ((tile.m + tile.n) * 2 * wgmma_depth + 16); }
  int64_t resident(const Traits& traits) const;
};

struct StreamingKnobs {
  int64_t threads;
  int64_t lanes;
  int64_t rows;
  int64_t columns;  // For each thread. Where B is contiguous across them, it is what one access takes.
  int64_t items;
  int64_t parts;

  Tiling tile(const Varying<Matmul>& matmul) const;
  int64_t shared_bytes(const Traits& traits, const Varying<Matmul>& matmul) const;
};

// The elements of B in one access of the streaming kernel.
int64_t streaming_width(const Varying<Matmul>& matmul);

struct MmaStreamingKnobs {
  int64_t warps;
  int64_t columns;
  int64_t items;
  int64_t parts;

  Tiling tile(const Varying<Matmul>& matmul) const;
};

Launches tiled_matmul(const Platform& platform, const Varying<Matmul>& matmul, const TiledKnobs& knobs);
Launches mma_matmul(const Platform& platform, const Varying<Matmul>& matmul, const MmaKnobs& knobs);
Launches wgmma_matmul(const Platform& platform, const Varying<Matmul>& matmul, const WgmmaKnobs& knobs);
Launches streaming_matmul(const Platform& platform, const Varying<Matmul>& matmul,
                          const StreamingKnobs& knobs);
Launches mma_streaming_matmul(const Platform& platform, const Varying<Matmul>& matmul,
                              const MmaStreamingKnobs& knobs);

// Adds up `parts` arrays of sums in the workspace, and takes them through the bias and the program.
Source finish_sums(const Platform& platform, const Varying<Matmul>& matmul, int64_t parts);

}  // namespace temper::gpu::inline codegen
