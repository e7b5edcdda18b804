// A source for map.cuh. An index that is out of range is clamped, so that no data can make it read outside.
namespace temper {

template <int N>
DEVICE Pack<Stored, N> source(const Arguments& arguments, Index at) {
  const Index row = at / inner;
  const long long index = load<1>(static_cast<const Position*>(arguments.input[1]) + row % indices)[0];
  constexpr auto size = static_cast<long long>(length);
  const auto position = static_cast<Index>(larger(0LL, smaller(index < 0 ? index + size : index, size - 1)));
  return load<N>(static_cast<const Stored*>(arguments.input[0]) +
                 ((row / indices * length + position) * inner + at % inner));
}

}  // namespace temper
