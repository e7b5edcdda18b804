// The sums of tensor cores. Of each 16x8 block, lane 4g + t holds columns 2t and 2t + 1 of rows g and g + 8.
namespace temper {

constexpr bool brains = is_same<A::Stored, Brain>;

DEVICE int lane() { return thread_index() % 32; }

// The elements in 16 bytes, of 16 bits each or words of four bytes. An mma takes twice as many along K.
constexpr int row_elements = 16 / sizeof(A::Stored);

template <class S>
DEVICE void multiply_block(S* sums, const unsigned (&a)[4], unsigned b0, unsigned b1) {
  if constexpr (is_same<S, int>) {
    multiply_byte_fragments<FactorA::is_signed, FactorB::is_signed>(sums, a, b0, b1);
  } else {
    multiply_fragments<brains>(sums, a, b0, b1);
  }
}

// Scaled weights would not fit in 16 bits, but their integers do. So `add` multiplies those, into sums of
// their own, which the scales of the lane's two columns then multiply in f32.
template <class Add>
DEVICE void add_scaled(Sum* sums, const Pack<float, 2>& scales, Add add) {
  if constexpr (has_scales) {
    Sum before_scaling[4] = {};
    add(before_scaling);
    UNROLL for (int i = 0; i < 4; ++i) sums[i] += before_scaling[i] * scales[i % 2];
  } else {
    add(sums);
  }
}

// Of a block's columns, the lanes 4g to 4g + 3 read column g of B. This gives what the first of them has, for
// one of this lane's two columns of sums.
template <class T>
DEVICE T from_column(T value, int which) {
  return shuffled(value, lane() ^ 4 * (lane() % 4 * 2 + which));
}

// LineSums::center for a warp's blocks from that corner, where `own` has the bytes that this lane has read.
// sum(i) counts through the blocks, a row of them at a time.
template <int Rows, int Blocks, class SumAt>
DEVICE void center_fragments(const Arguments& arguments, const Tile& tile, int row, int column,
                             const LineSums<Rows, Blocks>& own, SumAt sum) {
  const auto of_line = [](Sum share) {
    share += shuffled(share, 1);
    return share + shuffled(share, 2);
  };
  LineSums<Rows, 2 * Blocks> lines;
  lines.terms = 4 * own.terms;
  if constexpr (FactorB::has_zero_point) {
    UNROLL for (int i = 0; i < Rows; ++i) lines.rows[i] = of_line(own.rows[i]);
  }
  if constexpr (FactorA::has_zero_point) {
    UNROLL for (int j = 0; j < 2 * Blocks; j += 2) {
      const Sum whole = of_line(own.columns[j / 2]);
      UNROLL for (int which = 0; which < 2; ++which) lines.columns[j + which] = from_column(whole, which);
    }
  }
  lines.center(
      arguments, tile, [&](int i) { return row + 8 * i + lane() / 4; },
      [&](int j) { return column + j / 2 * 8 + lane() % 4 * 2 + j % 2; },
      [&](int i, int j) -> Sum& { return sum((i / 2 * Blocks + j / 2) * 4 + i % 2 * 2 + j % 2); });
}

// Writes a warp's `Down` x `Blocks` blocks from that corner, with sum(i) as above. Neighbouring lanes first
// swap halves of two blocks, so that each has four outputs in a row, and a row's stores fill whole sectors.
template <int Down, int Blocks, class SumAt>
DEVICE void emit_fragments(const Arguments& arguments, const Tile& tile, int row, int column, SumAt sum) {
  const bool is_odd = lane() % 2 != 0;
  emit<Down * Blocks, 4>(arguments, tile, [&](int i) {
    const int half = i % (2 * Down);
    const int pair = i / (2 * Down);
    const int first = (half / 2 * Blocks + 2 * pair) * 4 + half % 2 * 2;
    Piece<4> piece{row + lane() / 4 + half * 8, column + pair * 16 + (is_odd ? 8 : 0) + (lane() & 2) * 2, {}};
    UNROLL for (int j = 0; j < 2; ++j) {
      const Sum left = sum(first + j);
      const Sum right = sum(first + j + 4);
      const Sum got = shuffled(is_odd ? left : right, 1);
      piece.sums[j] = is_odd ? got : left;
      piece.sums[j + 2] = is_odd ? right : got;
    }
    return piece;
  });
}

}  // namespace temper
