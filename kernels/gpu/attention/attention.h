// Writes the source of fused attention, which keeps no scores in memory and reads only the keys that a
// block's queries see: tiled.cuh for many queries, and decoding.cuh for a few.
#pragma once

#include "kernels/gpu/source_writer.h"
#include "kernels/shapes/attention.h"

namespace temper::gpu::inline codegen {

// What one block works on (rows.cuh), and `keys` at a time. `parts` blocks share the keys.
struct AttentionTile {
  int64_t rows;
  int64_t keys;
  int64_t columns;
  int64_t parts;

  int64_t blocks(const AttentionSizes& sizes) const;
};

struct TiledAttentionKnobs {
  int64_t threads;
  int64_t lanes;
  int64_t each_rows;
  int64_t each_keys;
  int64_t parts;

  AttentionTile tile(const AttentionSizes& sizes) const;
  int64_t shared_bytes(const AttentionSizes& sizes) const;
};

struct DecodingAttentionKnobs {
  int64_t threads;
  int64_t lanes;
  int64_t rows;
  int64_t items;
  int64_t parts;

  // `width` is that of an access to K and V.
  AttentionTile tile(const AttentionSizes& sizes, int64_t width) const;
  int64_t shared_bytes(const AttentionSizes& sizes, int64_t width) const;
};

// The elements that one access to K or to V can take.
int64_t key_value_width(const Varying<AttentionShape>& shape);

// `after` has no steps, and only gives the tensors.
Launches tiled_attention(const Platform& platform, const Varying<AttentionShape>& shape,
                         const Varying<Program>& after, const TiledAttentionKnobs& knobs);
Launches decoding_attention(const Platform& platform, const Varying<AttentionShape>& shape,
                            const Varying<Program>& after, const DecodingAttentionKnobs& knobs);

}  // namespace temper::gpu::inline codegen
