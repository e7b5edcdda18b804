// A source for map.cuh. The table has a tap for each output row, and then for each output column.
namespace temper {

struct Tap {
  long long first;
  int step;  // To the second input.
  float weight;
};

// An input with no weight is left out, so that its infinity or NaN does not spread.
template <class Read>
DEVICE float blended(const Tap& tap, Read read) {
  const float first = read(static_cast<Index>(tap.first));
  if constexpr (!blends) return first;
  const float second = read(static_cast<Index>(tap.first + tap.step));
  return tap.weight == 0 ? first : (1 - tap.weight) * first + tap.weight * second;
}

template <int N>
DEVICE Pack<float, N> source(const Arguments& arguments, Index at) {
  const auto* taps = static_cast<const Tap*>(arguments.table);
  const Tap row = load<1>(taps + at / columns % rows)[0];
  const Index plane = at / columns / rows;
  Pack<float, N> values;
  UNROLL for (int i = 0; i < N; ++i) {
    const Tap column = load<1>(taps + (rows + at % columns + i))[0];
    values[i] = blended(row, [&](Index y) {
      return blended(column, [&](Index x) {
        return Before::of<1>(arguments, (plane * input_rows + y) * input_columns + x, {})[0];
      });
    });
  }
  return values;
}

}  // namespace temper
