// What the matrix products have in common. A block makes a tile of `tile_m` x `tile_n` outputs, in `steps` of
// `tile_k` along its part of K.
//
// The operands A and B have `lines`, which are rows of A and columns of B. One that is `depth_major` is
// contiguous along K, and otherwise along its lines; `aligned` elements that way can be one access.
namespace temper {

constexpr bool k_is_even = parts * steps * tile_k == k;
constexpr Index tiles_down = ceil_div<Index>(m, tile_m);
constexpr Index tiles_across = ceil_div<Index>(n, tile_n);

struct Tile {
  Index part;
  Index batch;
  Index row;
  Index column;
  Index depth;
};

// Tiles are taken a band of rows at a time, so that those which run together share their operands in L2.
DEVICE Tile tile_of(Index index) {
  constexpr Index band = smaller<Index>(tiles_down, 2048 / larger(tile_m, 128));
  constexpr Index last_band = (tiles_down - 1) % band + 1;
  const Index within = index % (tiles_down * tiles_across);
  const Index matrix = index / (tiles_down * tiles_across);
  const Index top = within / (band * tiles_across) * band;
  const Index rest = within - top * tiles_across;
  const bool is_last = top + band > tiles_down;
  const Index row = top + (is_last ? rest % last_band : rest % band);
  const Index column = is_last ? rest / last_band : rest / band;
  return {matrix % parts, matrix / parts, row * tile_m, column * tile_n, matrix % parts * steps * tile_k};
}

template <class O>
DEVICE const typename O::Stored* matrix_of(const Arguments& arguments, const Tile& tile) {
  return static_cast<const typename O::Stored*>(arguments.input[O::input]) + O::Batches::offset(tile.batch);
}

// Of N elements along the contiguous axis. Lines past the end repeat the last, since their outputs are
// dropped.
template <class O, int N>
DEVICE Index offset_in(Index line, Index depth) {
  return smaller<Index>(line, O::lines - (O::depth_major ? 1 : N)) * O::line_stride + depth * O::depth_stride;
}

// Past the end of K there are zeros.
template <class O, int N, bool Once = false>
DEVICE Pack<typename O::Stored, N> read_piece(const typename O::Stored* matrix, Index line, Index depth) {
  if (!k_is_even && depth >= k) return {};
  const auto* from = matrix + offset_in<O, N>(line, depth);
  return Once ? load_once<N>(from) : load<N>(from);
}

// The sums of N outputs in a row, placed from the tile's corner.
template <int N>
struct Piece {
  int row;
  int column;
  Pack<Sum, N> sums;
};

// Finishes and writes piece(0) to piece(Count - 1), as far as they are inside the output.
template <int Count, int N, class MakePiece>
DEVICE void emit(const Arguments& arguments, const Tile& tile, MakePiece piece_number) {
  constexpr int width = width_dividing(n, N);
  constexpr int packs = N / width;
  constexpr int together = width_dividing(Count, 8);
  UNROLL for (int first = 0; first < Count; first += together) {
    Pack<After::Value, width> values[together * packs];
    Index at[together * packs];
    bool exists[together * packs] = {};
    UNROLL for (int i = 0; i < together; ++i) {
      const Piece<N> piece = piece_number(first + i);
      const auto sums = reinterpreted<Pack<Pack<Sum, width>, packs>>(piece.sums);
      UNROLL for (int j = 0; j < packs; ++j) {
        const Index row = tile.row + piece.row;
        const Index column = tile.column + piece.column + j * width;
        const int slot = i * packs + j;
        exists[slot] = piece.row < tile_m && (m % tile_m == 0 || row < m) && (n % tile_n == 0 || column < n);
        at[slot] = exists[slot] ? (tile.batch * m + row) * n + column : 0;
        if constexpr (parts > 1) {
          if (exists[slot]) store(partial_sums(arguments, tile.part, at[slot]), sums[j]);
        } else {
          values[slot] = After::of(arguments, at[slot],
                                   converted_pack<After::Value>(completed(arguments, at[slot], sums[j])));
        }
      }
    }
    if constexpr (parts == 1) {
      UNROLL for (int slot = 0; slot < together * packs; ++slot) {
        if (exists[slot]) put(arguments, at[slot], values[slot]);
      }
    }
  }
}

// Where groups of a block's threads each take a share of K, they leave their sums here.
DEVICE Sum* group_sums(int group, int row, int column) {
  return reinterpret_cast<Sum*>(shared_memory()) + (group * tile_m + row) * tile_n + column;
}

template <int Groups>
DEVICE void emit_group_sums(const Arguments& arguments, const Tile& tile) {
  constexpr int width = tile_m * tile_n >= 4 * threads ? width_dividing(tile_n, 4) : 1;
  barrier();
  emit<ceil_div(tile_m * tile_n / width, threads), width>(arguments, tile, [](int i) {
    const int at = (thread_index() + i * threads) * width;
    Piece<width> piece{at / tile_n, at % tile_n, {}};
    UNROLL for (int group = 0; group < Groups; ++group) {
      const auto more = load<width>(group_sums(group, smaller(piece.row, tile_m - 1), piece.column));
      UNROLL for (int j = 0; j < width; ++j) piece.sums[j] += more[j];
    }
    return piece;
  });
}

}  // namespace temper
