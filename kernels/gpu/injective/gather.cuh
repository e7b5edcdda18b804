// The gathers' `source` for map.cuh: it reads an output's indices, and fetches the elements that they name.
namespace temper {

template <int N>
DEVICE Pack<Stored, N> source(const Arguments& arguments, Index at) {
  const Position* tuple = static_cast<const Position*>(arguments.input[1]) + Tuples::offset(at);
  Index offset = Unindexed::offset(at);
  for_indexed_axes([&](Index length, Index stride) {
    offset += stride * checked_position(arguments, load<1>(tuple++)[0], length);
  });
  return load<N>(static_cast<const Stored*>(arguments.input[0]) + offset);
}

}  // namespace temper
