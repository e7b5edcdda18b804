// A source for map.cuh.
namespace temper {

template <int N>
DEVICE Pack<Stored, N> source(const Arguments& arguments, Index at) {
  const Index row = at / inner;
  const long long index = load<1>(static_cast<const Position*>(arguments.input[1]) + row % indices)[0];
  const Index position = checked_position(arguments, index, length);
  return load<N>(static_cast<const Stored*>(arguments.input[0]) +
                 ((row / indices * length + position) * inner + at % inner));
}

}  // namespace temper
