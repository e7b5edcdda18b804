// A product with up to 16 rows on tensor cores, with no shared memory until the end. The warps share K.
//
// A sum does not depend on the order of K, as long as both operands have the same. So lane 4g + t takes
// elements that lie together in line g, and they stand in for the scattered ones that two mmas expect of it.
namespace temper {

constexpr int warps = threads / 32;
constexpr int blocks_across = tile_n / 8;

template <class Read>
DEVICE Pack<unsigned, 4> as_words(const Read& piece) {
  return reinterpreted<Pack<unsigned, 4>>(unscaled<A::Stored>(piece));
}

DEVICE void run_block(const Arguments& arguments, Index block) {
  const Tile tile = tile_of(arguments, block);
  const B::Loader right(arguments, tile);
  using Weights = Pack<decltype(read_piece<row_elements>(right, 0, 0)), items * blocks_across>;
  const int warp = thread_index() / 32;
  const int line = lane() / 4;
  const auto depth_of = [&](Index step, int item) {
    return tile.depth + step * tile_k + ((warp * items + item) * 4 + lane() % 4) * row_elements;
  };

  Sum sums[blocks_across][4] = {};
  LineSums<2, blocks_across> lines;
  const auto sum = [&](int i) -> Sum& { return sums[i / 4][i % 4]; };
  const auto read = [&](Index step) {
    Weights weights;
    UNROLL for (int i = 0; i < items * blocks_across; ++i) {
      weights[i] = read_piece<row_elements, true>(right, tile.column + i / items * 8 + line,
                                                  depth_of(step, i % items));
    }
    return weights;
  };
  stream_weights(arguments, read, [&](const Weights& weights, Index step) INLINED {
    const A::Loader left(arguments, tile);
    UNROLL for (int item = 0; item < items; ++item) {
      const auto read_row = [&](int row) {
        return as_words(read_piece<row_elements>(left, tile.row + row, depth_of(step, item)));
      };
      const auto top = read_row(line);
      const auto bottom = tile_m > 8 ? read_row(line + 8) : Pack<unsigned, 4>{};
      UNROLL for (int j = 0; j < 8; ++j) lines.add_to_row(j / 4, j < 4 ? top[j] : bottom[j - 4]);
      UNROLL for (int i = 0; i < blocks_across; ++i) {
        const auto w = as_words(weights[i * items + item]);
        UNROLL for (int j = 0; j < 4; ++j) lines.add_to_column(i, w[j]);
        Pack<float, 2> scales{};
        if constexpr (has_scales) {
          UNROLL for (int j = 0; j < 2; ++j) scales[j] = from_column(scale_of(weights[i * items + item]), j);
        }
        add_scaled(sums[i], scales, [&](Sum* to) {
          multiply_block(to, {top[0], bottom[0], top[1], bottom[1]}, w[0], w[1]);
          multiply_block(to, {top[2], bottom[2], top[3], bottom[3]}, w[2], w[3]);
        });
      }
    }
    LongSums<4 * blocks_across>::end_step(arguments, step, sum, arguments.steps);
  });
  center_fragments(arguments, tile, 0, 0, lines, sum);

  UNROLL for (int i = 0; i < 2 * blocks_across; ++i) {
    const int row = line + i % 2 * 8;
    const Sum* pair = &sums[i / 2][i % 2 * 2];
    if (row < tile_m)
      store(group_sums(warp, row, i / 2 * 8 + lane() % 4 * 2), Pack<Sum, 2>{pair[0], pair[1]});
  }
  emit_group_sums<warps>(arguments, tile);
}

}  // namespace temper
