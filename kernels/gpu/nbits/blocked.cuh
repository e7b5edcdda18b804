// Reading a matrix that is quantised in blocks along its lines. See kernels/shapes/nbits.h.
namespace temper {

// N integers of one block, with its scale and its zero point, as they were loaded.
template <int N>
struct BlockPiece {
  static constexpr int bytes = larger(N * integer_bits / 8, 1);

  Pack<unsigned, ceil_div(bytes, 4)> words;
  Loaded<Scale> scale;
  Loaded<ZeroPoint> zero_point;
};

DEVICE Index block_of(Index line, Index depth) { return line * line_blocks + depth / block_size; }

template <int N, bool Once = false>
DEVICE BlockPiece<N> load_piece(const Arguments& arguments, Index line, Index depth) {
  constexpr int bytes = BlockPiece<N>::bytes;
  const Index at = line * line_length + depth;
  const auto* from =
      static_cast<const unsigned char*>(arguments.input[integers_input]) + at / (8 / integer_bits);
  BlockPiece<N> piece{in_registers(Once ? load_once<bytes>(from) : load<bytes>(from)),
                      Loaded<Scale>::from(arguments.input[2], block_of(line, depth)),
                      {}};
  if constexpr (N * integer_bits == 4) piece.words[0] >>= at % 2 * 4;
  if constexpr (has_zero_points)
    piece.zero_point = Loaded<ZeroPoint>::from(arguments.input[3], block_of(line, depth));
  return piece;
}

template <int N>
DEVICE float scale_of(const BlockPiece<N>& piece) {
  return converted<float>(piece.scale.value());
}

// The integers less their zero point. Conversions are too slow to keep up with memory. So each integer's bits
// stay where they are, in the fraction of a float whose exponent makes them count in ones, and one
// subtraction takes away both that power of two and the zero point.
template <class To, int N>
DEVICE Pack<To, N> unscaled(const BlockPiece<N>& piece) {
  constexpr unsigned mask = (1 << integer_bits) - 1;
  constexpr unsigned middle = mask / 2 + 1;
  // Flipping the sign bits adds `middle`.
  constexpr unsigned flipped = integers_are_signed ? ~0U / mask * middle : 0;
  const float given = has_zero_points ? converted<float>(piece.zero_point.value()) : 0;
  float whole = integers_are_signed || !has_zero_points ? middle : 0;
  if constexpr (has_zero_points && zero_points_are_whole) whole += given;
  Pack<float, N> values;
  UNROLL for (int i = 0; i < N; ++i) {
    const int bit = i * integer_bits;
    const unsigned half = (piece.words[bit / 32] ^ flipped) >> (bit & 16);
    const unsigned power = (150U - bit % 16) << 23;
    values[i] = from_bits(masked_or(half, mask << bit % 16, power)) - (from_bits(power) + whole);
    if constexpr (!zero_points_are_whole) values[i] -= given;
  }
  return converted_pack<To>(values);
}

template <class To, int N>
DEVICE Pack<To, N> converted_pack(const BlockPiece<N>& piece) {
  Pack<float, N> values = unscaled<float>(piece);
  UNROLL for (float& value : values.at) value *= scale_of(piece);
  return converted_pack<To>(values);
}

}  // namespace temper
