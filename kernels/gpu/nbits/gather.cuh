// A source for map.cuh: the lines of a blocked matrix that the indices name.
namespace temper {

template <int N>
DEVICE Pack<float, N> source(const Arguments& arguments, Index at) {
  const long long index = Loaded<Position>::from(arguments.input[1], at / line_length).value();
  return converted_pack<float>(
      load_piece<N>(arguments, checked_position(arguments, index, lines), at % line_length));
}

}  // namespace temper
