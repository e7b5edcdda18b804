// Writes the source of the kernel that folds lines of terms (lines.cuh). Softmax, the normalisations,
// reductions and large pooling windows all use it: each is described as `Lines`.
#pragma once

#include <functional>

#include "kernels/gpu/source_writer.h"
#include "kernels/shapes/reduce.h"
#include "kernels/shapes/rowwise.h"

namespace temper::gpu::inline codegen {

// An op as lines of terms, with the reducer that folds them.
struct Lines {
  Size count = 0;
  Size length = 0;
  bool across = false;  // Whether the neighbours in memory are lines, and not the terms of one.
  int64_t width = 1;    // Of an access.
  std::string reducer;
  int64_t state_bytes = 4;  // At most.
  bool maps = false;        // Whether it has an output for each term, and not for each line.
  double epsilon = 0;
  int64_t reach = 0;  // For SourceWriter.
  std::function<void(SourceWriter&)> write_geometry;

  int64_t side() const { return across ? width : 1; }
  Size packs() const { return across ? length : length / width; }  // Along a line.
};

// `dtype` is what is read.
Lines lines_of(const Varying<ReduceShape>& shape, DType dtype);
Lines lines_of(const Varying<LineShape>& shape, DType dtype);

struct LineKnobs {
  int64_t threads = 256;
  int64_t lanes = 32;
  int64_t items = 4;  // These two are the most. A line that needs fewer gets fewer.
  int64_t parts = 1;
};

// How a line's packs are shared out. If its length varies, only the trips follow it.
struct LineCut {
  int64_t parts;
  Size trips;
  int64_t items;
};
LineCut cut_of(const Lines& lines, const LineKnobs& knobs);

int64_t shared_bytes_of(const Traits& traits, const Lines& lines, const LineKnobs& knobs);

Launches fold_lines(const Platform& platform, const Lines& lines, const Varying<Fusion>& fusion,
                    const LineKnobs& knobs);

}  // namespace temper::gpu::inline codegen
