// What the matrix products have in common: reading a piece of an operand, and finishing a tile's sums.
namespace temper {

template <int N, bool Once = false, class Loader>
DEVICE auto read_piece(const Loader& loader, Index line, Index start, int depth = 0) {
  return loader.template read<N, Once>(loader.template place<N>(line, start, depth));
}

// Where B `has_scales`, a piece of it is its unscaled values times one scale, which a kernel may apply to
// their sum. nbits/loader.cuh overloads these for that.
template <class To, class Stored, int N>
DEVICE Pack<To, N> unscaled(const Pack<Stored, N>& piece) {
  return converted_pack<To>(piece);
}
template <class Stored, int N>
DEVICE float scale_of(const Pack<Stored, N>& /*piece*/) {
  return 1;
}
template <class O>
DEVICE float scale_at(const O& /*loader*/, Index /*line*/, Index /*depth*/) {
  return 1;
}

// The sums of N outputs in a row, placed from the tile's corner.
template <int N>
struct Piece {
  int row;
  int column;
  Pack<Sum, N> sums;
};

// Finishes and writes piece(0) to piece(Count - 1), as far as they are inside the output and the tile.
template <int Count, int N, bool MayLeaveTile = false, class MakePiece>
DEVICE void emit(const Arguments& arguments, const Tile& tile, MakePiece piece_number) {
  constexpr int width = width_dividing(output_run, N);
  constexpr int packs = N / width;
  constexpr int together = width_dividing(Count, 8);
  UNROLL for (int first = 0; first < Count; first += together) {
    Pack<After::Value, width> values[together * packs];
    Index at[together * packs];
    bool exists[together * packs] = {};
    // Making a piece may take a shuffle, across which the compiler would share no load.
    Piece<N> pieces[together];
    UNROLL for (int i = 0; i < together; ++i) pieces[i] = piece_number(first + i);
    UNROLL for (int i = 0; i < together; ++i) {
      const Piece<N>& piece = pieces[i];
      const auto sums = reinterpreted<Pack<Pack<Sum, width>, packs>>(piece.sums);
      UNROLL for (int j = 0; j < packs; ++j) {
        const Index row = tile.row + piece.row;
        const Index column = tile.column + piece.column + j * width;
        const int slot = i * packs + j;
        const Place place = output_place(arguments, tile, row, column);
        exists[slot] = place.exists && (!MayLeaveTile || piece.row < tile_m) &&
                       (is_always_multiple(arguments.m, tile_m) || row < arguments.m) &&
                       (is_always_multiple(arguments.n, tile_n) || column < arguments.n);
        at[slot] = exists[slot] ? place.offset : 0;
        if constexpr (parts > 1) {
          if (exists[slot]) store(partial_sums(arguments, tile.part, at[slot]), sums[j]);
        } else {
          // `completed` only needs the output's channel. Where that is its column, it is given one place for
          // all rows, so that they share its work.
          const Index alike =
              A::input == 0
                  ? output_place(arguments, tile, 0, smaller<Index>(column, arguments.n - width)).offset
                  : at[slot];
          values[slot] = After::of(arguments, at[slot],
                                   converted_pack<After::Value>(completed(arguments, alike, sums[j])));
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
  emit<ceil_div(tile_m * tile_n / width, threads), width, true>(arguments, tile, [](int i) {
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
