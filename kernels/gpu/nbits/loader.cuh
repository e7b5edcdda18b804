// A blocked matrix as the operand B of the matrix products. See matmul/tiles.cuh.
namespace temper {

struct B {
  using Stored = BlockPiece<1>;
  using Loader = B;
  static constexpr int input = 1, aligned = pieces_aligned;
  static constexpr bool depth_major = true;

  struct Place {
    Index line;
    Index depth;
    bool exists;
  };

  const Arguments& arguments;

  DEVICE B(const Arguments& given, const Tile& /*tile*/) : arguments(given) {}

  // Lines past the end repeat the last, since their outputs are dropped.
  template <int N>
  DEVICE Place place(Index line, Index start, int depth) const {
    return {smaller<Index>(line, arguments.n - 1), start + depth, k_is_even || start + depth < arguments.k};
  }

  // Past the end of K, the scale is 0.
  template <int N, bool Once = false>
  DEVICE BlockPiece<N> read(Place place) const {
    if (!place.exists) return {};
    return load_piece<N, Once>(arguments, place.line, place.depth);
  }
};

DEVICE float scale_at(const B& loader, Index line, Index depth) {
  const B::Place place = loader.place<1>(line, depth, 0);
  if (!place.exists) return 0;
  return converted<float>(
      Loaded<Scale>::from(loader.arguments.input[2], block_of(place.line, depth)).value());
}

}  // namespace temper
