// A product on tensor cores with mma.sync. A warp holds `each_m` x `each_n` sums, and cp.async keeps a ring
// of `stages` steps filled ahead of it.
namespace temper {

using Narrow = A::Stored;
constexpr int slice_depth = 2 * row_elements;

// An operand keeps its own order in shared memory, and ldmatrix transposes it if need be. It can't
// transpose words, so those are depth-major.
template <class O, int Lines, int Start>
struct Ring {
  static constexpr int length = O::depth_major ? tile_k : Lines;
  static constexpr int pitch = length + row_elements;  // So that a matrix's 8 rows are in different banks.
  static constexpr int stage_size = Lines * tile_k / length * pitch;
  static constexpr int end = Start + stages * stage_size;
  static constexpr int width = smaller(O::aligned, row_elements);
  static constexpr int pieces = Lines * tile_k / width;

  static DEVICE Narrow* slot(int stage, int line, int depth) {
    return reinterpret_cast<Narrow*>(shared_memory()) + Start + stage * stage_size +
           (O::depth_major ? line * pitch + depth : depth * pitch + line);
  }

  static DEVICE void fill(int stage, const typename O::Loader& loader, Index first_line, Index first_depth) {
    UNROLL for (int i = 0; i < ceil_div(pieces, threads); ++i) {
      const unsigned at = (thread_index() + i * threads) * width;
      if (pieces % threads != 0 && at >= pieces * width) continue;
      const int line = O::depth_major ? at / length : at % length;
      const int depth = O::depth_major ? at % length : at / length;
      const auto place = loader.template place<width>(first_line + line, first_depth, depth);
      if constexpr (is_same<typename O::Stored, Narrow> && width * sizeof(Narrow) >= 4) {
        // cp.async can fill only with zeros.
        if (place.exists || !O::Loader::has_filler) {
          copy_async<width * sizeof(Narrow)>(slot(stage, line, depth),
                                             loader.data + (place.exists ? place.offset : 0), place.exists);
          continue;
        }
      }
      store(slot(stage, line, depth), unscaled<Narrow>(loader.template read<width>(place)));
    }
  }

  // 16 lines by a slice of K, as four matrices. A's second is the next 8 lines, and B's the next along K.
  static DEVICE void read(unsigned (&words)[4], int stage, int line, int depth) {
    const int second = lane() / 8 % 2;
    const int third = lane() / 16;
    line += (is_same<O, A> ? second : third) * 8 + (O::depth_major ? lane() % 8 : 0);
    depth += (is_same<O, A> ? third : second) * row_elements + (O::depth_major ? 0 : lane() % 8);
    load_matrices<!O::depth_major>(words, slot(stage, line, depth));
  }
};

using Left = Ring<A, tile_m, 0>;
using Right = Ring<B, tile_n, Left::end>;

DEVICE void run_block(const Arguments& arguments, Index block) {
  const Tile tile = tile_of(arguments, block);
  const Index count = steps_of(arguments, tile);
  wait_for_inputs();
  const A::Loader left(arguments, tile);
  const B::Loader right(arguments, tile);
  const int row = thread_index() / 32 / (tile_n / each_n) * each_m;
  const int column = thread_index() / 32 % (tile_n / each_n) * each_n;
  Sum sums[each_m / 16][each_n / 2] = {};
  unsigned a[2][each_m / 16][4];
  unsigned b[2][each_n / 16][4];
  Pack<float, 2> scales[2][each_n / 8];
  LineSums<each_m / 8, each_n / 8> lines;
  const auto sum = [&](int i) -> Sum& { return sums[i / (each_n / 2)][i % (each_n / 2)]; };

  const auto fill = [&](Index step) {
    if (step < count) {
      Left::fill(step % stages, left, tile.row, tile.depth + step * tile_k);
      Right::fill(step % stages, right, tile.column, tile.depth + step * tile_k);
    }
    commit_copies();
  };
  const auto read = [&](Index step, int slice) {
    UNROLL for (int i = 0; i < each_m; i += 16)
        Left::read(a[slice % 2][i / 16], step % stages, row + i, slice_depth * slice);
    UNROLL for (int i = 0; i < each_n; i += 16)
        Right::read(b[slice % 2][i / 16], step % stages, column + i, slice_depth * slice);
    UNROLL for (int j = 0; j < each_n / 4; ++j) {
      const Index line = tile.column + column + j / 2 * 8 + lane() % 4 * 2 + j % 2;
      scales[slice % 2][j / 2][j % 2] =
          slice_depth * slice % scale_run == 0
              ? scale_at(right, line, tile.depth + step * tile_k + slice_depth * slice)
              : scales[1 - slice % 2][j / 2][j % 2];
    }
  };
  const auto begin = [&](Index step) {
    wait_for_copies<stages - 2>();
    barrier();
    if (step < count) read(step, 0);
  };

  const auto multiply = [&](Index step) {
    fill(step + stages - 1);
    UNROLL for (int slice = 0; slice < tile_k / slice_depth; ++slice) {
      // Each slice is read during the products of the one before.
      slice + 1 < tile_k / slice_depth ? read(step, slice + 1) : begin(step + 1);
      const auto b_word = [&](int block, int half) { return b[slice % 2][block / 2][block % 2 * 2 + half]; };
      UNROLL for (int j = 0; j < each_n / 4; ++j) lines.add_to_column(j / 2, b_word(j / 2, j % 2));
      UNROLL for (int i = 0; i < each_m / 16; ++i) {
        UNROLL for (int j = 0; j < 4; ++j) lines.add_to_row(2 * i + j % 2, a[slice % 2][i][j]);
        UNROLL for (int j = 0; j < each_n / 8; ++j) {
          add_scaled(&sums[i][4 * j], scales[slice % 2][j],
                     [&](Sum* to) { multiply_block(to, a[slice % 2][i], b_word(j, 0), b_word(j, 1)); });
        }
      }
    }
    LongSums<each_m * each_n / 32>::end_step(arguments, step, sum, count);
  };

  UNROLL for (int step = 0; step < stages - 1; ++step) fill(step);
  begin(0);
  // NVRTC would hand the ROLLED of a loop with one turn on to the loop inside it.
  if constexpr (has_one_step) {
    multiply(0);
  } else {
    ROLLED for (Index step = 0; step < count; ++step) multiply(step);
  }
  center_fragments(arguments, tile, row, column, lines, sum);
  emit_fragments<each_m / 16, each_n / 8>(arguments, tile, row, column, sum);
}

}  // namespace temper
