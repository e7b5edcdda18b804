// The sums of tensor cores. Of each 16x8 block, lane 4g + t holds columns 2t and 2t + 1 of rows g and g + 8.
namespace temper {

constexpr bool brains = is_same<A::Stored, Brain>;

DEVICE int lane() { return thread_index() % 32; }

// Writes a warp's blocks, which lie side by side from that corner. Neighbouring lanes first swap halves of
// two blocks, so that each has four outputs in a row, and a row's stores fill whole sectors.
template <int Blocks>
DEVICE void emit_fragments(const Arguments& arguments, const Tile& tile, int row, int column,
                           const float (&sums)[4 * Blocks]) {
  const bool is_odd = lane() % 2 != 0;
  emit<Blocks, 4>(arguments, tile, [&](int i) {
    Piece<4> piece{
        row + lane() / 4 + i % 2 * 8, column + i / 2 * 16 + (is_odd ? 8 : 0) + (lane() & 2) * 2, {}};
    UNROLL for (int j = 0; j < 2; ++j) {
      const float left = sums[i / 2 * 8 + i % 2 * 2 + j];
      const float right = sums[i / 2 * 8 + i % 2 * 2 + j + 4];
      const float got = shuffled(is_odd ? left : right, 1);
      piece.sums[j] = is_odd ? got : left;
      piece.sums[j + 2] = is_odd ? right : got;
    }
    return piece;
  });
}

}  // namespace temper
