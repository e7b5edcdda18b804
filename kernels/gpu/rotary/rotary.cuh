// rotary_embedding as the source of a map. A pack lies within one half of a row's rotated elements, or among
// those that are only copied. Its partners are some other thread's own elements, so they come from the cache.
namespace temper {

// The cosines or sines of the pack at that column of a row.
template <int N, class Stored>
DEVICE Pack<float, N> angles_at(const Stored* row, Index column) {
  if constexpr (angle_per_element) {
    return converted_pack<float>(load<N>(row + column));
  } else if constexpr (interleaved) {
    const auto shared = converted_pack<float>(load<(N + 1) / 2>(row + column / 2));
    Pack<float, N> angles;
    UNROLL for (int i = 0; i < N; ++i) angles[i] = shared[i / 2];
    return angles;
  } else {
    return converted_pack<float>(load<N>(row + column % (rotated / 2)));
  }
}

template <int N>
DEVICE Pack<float, N> source(const Arguments& arguments, Index at) {
  constexpr Index pairs = rotated / 2;
  const Index row = at / row_size;
  const Index column = at % row_size;
  const StoredX* const x = static_cast<const StoredX*>(arguments.input[0]) + XRows::offset(arguments, row);
  const auto own = converted_pack<float>(load<N>(x + column));
  if (rotated < row_size && column >= rotated) return own;

  Pack<float, N> partners;
  if constexpr (interleaved && N > 1) {
    UNROLL for (int i = 0; i < N; ++i) partners[i] = own[i ^ 1];
  } else {
    const Index partner = interleaved ? column ^ 1 : column < pairs ? column + pairs : column - pairs;
    partners = converted_pack<float>(load<N>(x + partner));
  }
  const auto cosines = angles_at<N>(
      static_cast<const StoredCos*>(arguments.input[1]) + CosRows::offset(arguments, row), column);
  const auto sines = angles_at<N>(
      static_cast<const StoredSin*>(arguments.input[2]) + SinRows::offset(arguments, row), column);
  Pack<float, N> y;
  UNROLL for (int i = 0; i < N; ++i) {
    const bool is_first = interleaved ? (column + i) % 2 == 0 : column < pairs;
    y[i] = own[i] * cosines[i] + (is_first ? -partners[i] : partners[i]) * sines[i];
  }
  return y;
}

}  // namespace temper
