// The operands and the output of a product of matrices that lie in memory as such. See tiles.cuh.
namespace temper {

template <class O>
struct MatrixLoader : Reader<typename O::Stored, O::input> {
  const Arguments& arguments;

  DEVICE MatrixLoader(const Arguments& given, const Tile& tile)
      : Reader<typename O::Stored, O::input>(given, O::Batches::offset(given, tile.batch)),
        arguments(given) {}

  // Of N elements along the contiguous axis. Lines past the end repeat the last, since their outputs are
  // dropped.
  template <int N>
  DEVICE Place place(Index line, Index start, int depth) const {
    const Index last = O::lines(arguments) - (O::depth_major ? 1 : N);
    return {smaller(line, last) * O::line_stride(arguments) + (start + depth) * O::depth_stride(arguments),
            k_is_even || start + depth < arguments.k};
  }
};

DEVICE Index steps_of(const Arguments& arguments, const Tile& /*tile*/) { return arguments.steps; }

DEVICE Index channel_of(const Tile& /*tile*/, Index column) { return column; }

DEVICE Place output_place(const Arguments& arguments, const Tile& tile, Index row, Index column) {
  return {(tile.batch * arguments.m + row) * arguments.n + column, true};
}

}  // namespace temper
