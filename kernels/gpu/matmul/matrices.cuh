// The operands and the output of a product of matrices that lie in memory as such. See tiles.cuh.
namespace temper {

// Of N elements along the contiguous axis. Lines past the end repeat the last, since their outputs are
// dropped.
template <class O, int N>
DEVICE Index offset_in(Index line, Index depth) {
  return smaller<Index>(line, O::lines - (O::depth_major ? 1 : N)) * O::line_stride + depth * O::depth_stride;
}

template <class O>
struct MatrixLoader : Reader<typename O::Stored, O::input> {
  DEVICE MatrixLoader(const Arguments& arguments, const Tile& tile)
      : Reader<typename O::Stored, O::input>(arguments, O::Batches::offset(tile.batch)) {}

  template <int N>
  DEVICE Place place(Index line, Index start, int depth) const {
    return {offset_in<O, N>(line, start + depth), k_is_even || start + depth < k};
  }
};

DEVICE Index steps_of(const Tile& /*tile*/) { return steps; }

DEVICE Index channel_of(const Tile& /*tile*/, Index column) { return column; }

constexpr Index output_run = n;

DEVICE Place output_place(const Tile& tile, Index row, Index column) {
  return {(tile.batch * m + row) * n + column, true};
}

}  // namespace temper
