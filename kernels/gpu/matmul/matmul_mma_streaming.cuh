// A product with up to 16 rows on tensor cores, with no shared memory until the end. The warps share K.
//
// A sum does not depend on the order of K, as long as both operands have the same. So lane 4g + t takes 8
// elements that lie together in line g, and they stand in for the scattered ones that two mmas expect of it.
namespace temper {

constexpr int warps = threads / 32;
constexpr int blocks_across = tile_n / 8;

template <class Stored>
DEVICE Pack<unsigned, 4> as_words(const Pack<Stored, 8>& pack) {
  return reinterpreted<Pack<unsigned, 4>>(converted_pack<A::Stored>(pack));
}

DEVICE void run_block(const Arguments& arguments, Index block) {
  using Weights = Pack<Pack<B::Stored, 8>, items * blocks_across>;
  const Tile tile = tile_of(block);
  const auto* a = matrix_of<A>(arguments, tile);
  const auto* b = matrix_of<B>(arguments, tile);
  const int warp = thread_index() / 32;
  const int line = lane() / 4;
  const auto depth_of = [&](Index step, int item) {
    return tile.depth + step * tile_k + (warp * items + item) * 32 + lane() % 4 * 8;
  };

  float sums[blocks_across][4] = {};
  const auto sum = [&](int i) -> float& { return sums[i / 4][i % 4]; };
  const auto read = [&](Index step) {
    Weights weights;
    UNROLL for (int i = 0; i < items * blocks_across; ++i) {
      weights[i] = read_piece<B, 8, true>(b, tile.column + i / items * 8 + line, depth_of(step, i % items));
    }
    return weights;
  };
  stream_weights(read, [&](const Weights& weights, Index step) INLINED {
    UNROLL for (int item = 0; item < items; ++item) {
      const auto top = as_words(read_piece<A, 8>(a, tile.row + line, depth_of(step, item)));
      const auto bottom = tile_m > 8
                              ? as_words(read_piece<A, 8>(a, tile.row + line + 8, depth_of(step, item)))
                              : Pack<unsigned, 4>{};
      UNROLL for (int i = 0; i < blocks_across; ++i) {
        const auto w = as_words(weights[i * items + item]);
        multiply_fragments<brains>(sums[i], {top[0], bottom[0], top[1], bottom[1]}, w[0], w[1]);
        multiply_fragments<brains>(sums[i], {top[2], bottom[2], top[3], bottom[3]}, w[2], w[3]);
      }
    }
    LongSums<4 * blocks_across>::end_step(arguments, step, sum);
  });

  UNROLL for (int i = 0; i < 2 * blocks_across; ++i) {
    const int row = line + i % 2 * 8;
    const float* pair = &sums[i / 2][i % 2 * 2];
    if (row < tile_m)
      store(group_sums(warp, row, i / 2 * 8 + lane() % 4 * 2), Pack<float, 2>{pair[0], pair[1]});
  }
  emit_group_sums<warps>(arguments, tile);
}

}  // namespace temper
