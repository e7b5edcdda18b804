// What a matrix product adds up, in `Sum`: floats, integers, or counts of the bits that differ.
namespace temper {

DEVICE Sum multiply_add(Sum a, Sum b, Sum sum) {
  if constexpr (is_same<Sum, unsigned>)
    return sum + count_bits(converted<unsigned>(a) ^ converted<unsigned>(b));
  return sum + a * b;
}

// The values of the outputs whose sums these are, before the program that follows.
template <int N>
DEVICE auto completed(const Arguments& arguments, Index at, Pack<Sum, N> sums) {
  if constexpr (is_same<Sum, unsigned>) {
    Pack<float, N> values;
    UNROLL for (int i = 0; i < N; ++i) values[i] =
        static_cast<float>(32 * static_cast<long long>(arguments.k) - 2LL * sums[i]);
    return values;
  } else {
    if constexpr (integer_bias != 0) {
      const auto bias = load<N>(static_cast<const Sum*>(arguments.input[integer_bias]) + at % arguments.n);
      UNROLL for (int i = 0; i < N; ++i) sums[i] += bias[i];
    }
    return sums;
  }
}

}  // namespace temper
