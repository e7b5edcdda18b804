// A product with few rows on the ordinary cores. A team shares K for `columns` columns of B, and each thread
// has `items` packs of `width` in a step: along K for each column, or across the columns if B lies that way.
namespace temper {

constexpr int along = across ? 1 : width;
constexpr int packs = across ? 1 : columns;
constexpr int count = tile_m * columns;

DEVICE Pack<Sum, along> read_row(const A::Loader& loader, Index row, Index depth) {
  constexpr int run = A::depth_major ? smaller(A::aligned, along) : 1;
  Pack<Pack<Sum, run>, along / run> runs;
  UNROLL for (int i = 0; i < along; i += run) {
    runs[i / run] = converted_pack<Sum>(read_piece<run>(loader, row, depth + i));
  }
  return reinterpreted<Pack<Sum, along>>(runs);
}

// Adds up a warp's sums. At each distance a thread hands half of what it has to its partner, so this takes
// about one shuffle for each sum, and not one for each distance too.
template <int Count, int Distance>
DEVICE void leave_sums(Sum (&sums)[count], int first, bool is_needed) {
  if constexpr (Distance == lanes_a_warp) {
    UNROLL for (int i = 0; i < Count; ++i) {
      Sum* to = group_sums(member() / lanes_a_warp, (first + i) / columns,
                           team() * columns + (first + i) % columns);
      if (is_needed) store(to, Pack<Sum, 1>{sums[i]});
    }
  } else {
    constexpr int moved = Count % 2 == 0 ? Count / 2 : 0;
    const bool is_upper = (member() & Distance) != 0;
    UNROLL for (int i = 0; i < Count - moved; ++i) {
      const Sum low = sums[i];
      const Sum high = sums[i + moved];
      sums[i] = (is_upper ? high : low) + shuffled(is_upper ? low : high, Distance * member_stride);
    }
    leave_sums<Count - moved, 2 * Distance>(sums, first + (is_upper ? moved : 0),
                                            is_needed && (moved > 0 || !is_upper));
  }
}

DEVICE void run_block(const Arguments& arguments, Index block) {
  const Tile tile = tile_of(arguments, block);
  const B::Loader right(arguments, tile);
  using Weights = Pack<decltype(read_piece<width>(right, 0, 0)), items * packs>;
  const auto depth_of = [&](Index step, int item) {
    return tile.depth + step * tile_k + (item * lanes + member()) * along;
  };

  Sum sums[count] = {};
  LineSums<tile_m, columns> lines;
  const auto sum_at = [&](int i) -> Sum& { return sums[i]; };
  const auto read = [&](Index step) {
    Weights weights;
    UNROLL for (int i = 0; i < items * packs; ++i) {
      weights[i] = read_piece<width, true>(right, tile.column + team() * columns + i % packs,
                                           depth_of(step, i / packs));
    }
    return weights;
  };
  stream_weights(arguments, read, [&](const Weights& weights, Index step) INLINED {
    const A::Loader left(arguments, tile);
    UNROLL for (int item = 0; item < items; ++item) {
      Pack<Sum, width> w[packs];
      UNROLL for (int i = 0; i < packs; ++i) w[i] = unscaled<Sum>(weights[item * packs + i]);
      const auto weight = [&](int depth, int column) { return across ? w[0][column] : w[column][depth]; };
      UNROLL for (int i = 0; i < along * columns; ++i) {
        lines.add_to_column(i % columns, weight(i / columns, i % columns));
      }
      UNROLL for (int row = 0; row < tile_m; ++row) {
        const Pack<Sum, along> x = read_row(left, tile.row + row, depth_of(step, item));
        UNROLL for (int i = 0; i < along; ++i) lines.add_to_row(row, x[i]);
        Sum before_scaling[columns] = {};
        UNROLL for (int i = 0; i < along * columns; ++i) {
          const int column = i % columns;
          Sum& sum = has_scales ? before_scaling[column] : sums[row * columns + column];
          sum = multiply_add(x[i / columns], weight(i / columns, column), sum);
        }
        UNROLL for (int i = 0; i < columns; ++i) {
          if constexpr (has_scales)
            sums[row * columns + i] += before_scaling[i] * scale_of(weights[item * packs + i]);
          settle(sums[row * columns + i]);
        }
      }
    }
    LongSums<count>::end_step(arguments, step, sum_at, arguments.steps);
  });
  lines.center(
      arguments, tile, [](int i) { return i; }, [](int j) { return team() * columns + j; },
      [&](int i, int j) -> Sum& { return sums[i * columns + j]; });
  leave_sums<count, 1>(sums, 0, true);
  emit_group_sums<warps_a_team>(arguments, tile);
}

}  // namespace temper
