// A source for map.cuh: a view of the input in another dtype, where either has 4 bits. If the output has, its
// elements here are its bytes.
namespace temper {

DEVICE auto viewed(const Arguments& arguments, Index at) {
  return Loaded<Stored>::from(arguments.input[0], Viewed::offset(arguments, at)).value();
}

// The last byte may have a half that is no element's.
DEVICE unsigned nibble_at(const Arguments& arguments, Index at) {
  if (!is_always_multiple(arguments.count, 2) && at >= arguments.count) return 0;
  const int whole = converted<int>(viewed(arguments, at));
  return (saturates ? smaller(larger(whole, least), least + 15) : whole) & 15;
}

template <int N>
DEVICE Pack<Output, N> source(const Arguments& arguments, Index at) {
  Pack<Output, N> values;
  UNROLL for (int i = 0; i < N; ++i) {
    if constexpr (makes_nibbles) {
      const Index first = 2 * (at + i);
      values[i] = converted<Output>(nibble_at(arguments, first) | nibble_at(arguments, first + 1) << 4);
    } else {
      values[i] = converted<Output>(viewed(arguments, at + i));
    }
  }
  return values;
}

}  // namespace temper
