// A product on the ordinary cores. A thread holds `each_m` x `each_n` sums. Shared memory has two steps of
// both operands, each with K outermost: while one is multiplied, the next goes through registers to the
// other. With `slices`, that many groups of threads share each step's depth.
namespace temper {

constexpr int threads_down = tile_m / each_m;
constexpr int threads_across = tile_n / each_n;
constexpr int slice_depth = tile_k / slices;

template <class O, int Lines, int Each, int Start>
struct Staged {
  static constexpr int pitch = Lines + 4;  // It keeps packs aligned, and shifts each depth to other banks.
  static constexpr int end = Start + 2 * tile_k * pitch;
  static constexpr int width = smaller(O::aligned, 4);
  static constexpr int length = O::depth_major ? tile_k : Lines;
  static constexpr int pieces = Lines * tile_k / width;
  static constexpr int count = ceil_div(pieces, threads);
  static constexpr int run = smaller(Each, 4);

  typename O::Loader loader;
  Index first_line;
  decltype(read_piece<width>(loader, 0, 0)) held[count];

  static DEVICE Sum* slot(int buffer, int depth, int line) {
    return reinterpret_cast<Sum*>(shared_memory()) + Start + (buffer * tile_k + depth) * pitch + line;
  }

  // Calls visit(number, line, depth) for each of the pieces that this thread moves.
  template <class Visit>
  static DEVICE void for_pieces(Visit visit) {
    UNROLL for (int i = 0; i < count; ++i) {
      const unsigned at = (thread_index() + i * threads) * width;
      if (pieces % threads != 0 && at >= pieces * width) continue;
      visit(i, O::depth_major ? at / length : at % length, O::depth_major ? at % length : at / length);
    }
  }

  DEVICE void fetch(Index from) {
    for_pieces([&](int i, int line, int depth) {
      held[i] = read_piece<width>(loader, first_line + line, from, depth);
    });
  }

  DEVICE void stash(int buffer) const {
    for_pieces([&](int i, int line, int depth) {
      const auto values = converted_pack<Sum>(held[i]);
      if constexpr (O::depth_major) {
        UNROLL for (int j = 0; j < width; ++j) store(slot(buffer, depth + j, line), Pack<Sum, 1>{values[j]});
      } else {
        store(slot(buffer, depth, line), values);
      }
    });
  }

  // A thread's lines are in runs, and its neighbour's runs lie beside them, so reads don't collide.
  static DEVICE int line_of(int thread, int i) { return (i / run * (Lines / Each) + thread) * run + i % run; }

  static DEVICE Pack<Sum, Each> read(int buffer, int depth, int thread) {
    Pack<Pack<Sum, run>, Each / run> runs;
    UNROLL for (int i = 0; i < Each; i += run) runs[i / run] =
        load<run>(slot(buffer, depth, line_of(thread, i)));
    return reinterpreted<Pack<Sum, Each>>(runs);
  }
};

using Left = Staged<A, tile_m, each_m, 0>;
using Right = Staged<B, tile_n, each_n, Left::end>;

// A warp covers 8 threads across and several down, so that it reads few distinct words of each operand.
struct Seat {
  static constexpr unsigned wide = smaller(threads_across, 8);
  int down = thread_index() / wide % threads_down;
  int across =
      thread_index() % (threads_down * threads_across) / (wide * threads_down) * wide + thread_index() % wide;
  int slice = slices == 1 ? 0 : thread_index() / (threads_down * threads_across);
};

DEVICE void accumulate(const Arguments& arguments, const Tile& tile, const Seat& seat,
                       Pack<Sum, each_n> (&sums)[each_m]) {
  Left left{{arguments, tile}, tile.row, {}};
  Right right{{arguments, tile}, tile.column, {}};
  Pack<Sum, each_m> a[2];
  Pack<Sum, each_n> b[2];
  LineSums<each_m, each_n> lines;
  const auto fetch = [&](Index step) {
    left.fetch(tile.depth + step * tile_k);
    right.fetch(tile.depth + step * tile_k);
  };
  const auto stash = [&](int buffer) {
    left.stash(buffer);
    right.stash(buffer);
    barrier();
  };
  const auto read = [&](int buffer, int depth) {
    a[depth % 2] = Left::read(buffer, seat.slice * slice_depth + depth, seat.down);
    b[depth % 2] = Right::read(buffer, seat.slice * slice_depth + depth, seat.across);
  };

  const auto sum = [&](int i) -> Sum& { return sums[i / each_n][i % each_n]; };

  fetch(0);
  stash(0);
  read(0, 0);
  int buffer = 0;
  const Index count = steps_of(arguments, tile);
  ROLLED for (Index step = 0; step < count; ++step) {
    if (step + 1 < count) fetch(step + 1);
    UNROLL for (int depth = 0; depth < slice_depth; ++depth) {
      // Each depth is read during the products of the one before, the next step's first too.
      if (depth == slice_depth - 1) stash(buffer ^= 1);
      read(buffer, (depth + 1) % slice_depth);
      UNROLL for (int j = 0; j < each_n; ++j) lines.add_to_column(j, b[depth % 2][j]);
      UNROLL for (int i = 0; i < each_m; ++i) {
        lines.add_to_row(i, a[depth % 2][i]);
        UNROLL for (int j = 0; j < each_n; ++j) {
          sums[i][j] = multiply_add(a[depth % 2][i], b[depth % 2][j], sums[i][j]);
        }
      }
      UNROLL for (int i = 0; i < each_m * each_n; ++i) settle(sum(i));
    }
    LongSums<each_m * each_n>::end_step(arguments, step, sum, count);
  }
  lines.center(
      arguments, tile, [&](int i) { return Left::line_of(seat.down, i); },
      [&](int j) { return Right::line_of(seat.across, j); },
      [&](int i, int j) -> Sum& { return sums[i][j]; });
}

DEVICE void run_block(const Arguments& arguments, Index block) {
  const Tile tile = tile_of(arguments, block);
  const Seat seat;
  Pack<Sum, each_n> sums[each_m] = {};
  wait_for_inputs();
  if constexpr (has_steps) accumulate(arguments, tile, seat, sums);

  constexpr int runs = each_n / Right::run;
  const auto piece = [&](int i) {
    return Piece<Right::run>{Left::line_of(seat.down, i / runs),
                             Right::line_of(seat.across, i % runs * Right::run),
                             reinterpreted<Pack<Pack<Sum, Right::run>, runs>>(sums[i / runs])[i % runs]};
  };
  if constexpr (slices == 1) {
    emit<each_m * runs, Right::run>(arguments, tile, piece);
  } else {
    barrier();
    UNROLL for (int i = 0; i < each_m * runs; ++i) {
      store(group_sums(seat.slice, piece(i).row, piece(i).column), piece(i).sums);
    }
    emit_group_sums<slices>(arguments, tile);
  }
}

}  // namespace temper
