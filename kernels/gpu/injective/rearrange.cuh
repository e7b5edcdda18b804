// A source for map.cuh: a view of the input, whose rows are filled up with zeros to `padded_length`.
namespace temper {

template <int N>
DEVICE Pack<Output, N> source(const Arguments& arguments, Index at) {
  Pack<Output, N> values{};
  const Index column = at % arguments.padded_length;
  const Index first = at / arguments.padded_length * arguments.length + column;
  UNROLL for (int i = 0; i < N; ++i) {
    if (column + i < arguments.length)
      values[i] =
          load<1>(static_cast<const Output*>(arguments.input[0]) + Viewed::offset(arguments, first + i))[0];
  }
  return values;
}

}  // namespace temper
