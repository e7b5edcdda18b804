// How a matrix product is cut up. A block makes a tile of `tile_m` x `tile_n` outputs, in `steps` of `tile_k`
// along its part of K.
//
// The operands A and B have `lines`, which are rows of A and columns of B. One that is `depth_major` is
// contiguous along K, and otherwise along its lines; `aligned` elements that way can be one access.
//
// The tiled kernels don't know where elements lie, so that they serve convolutions too. The file after this
// one, matrices.cuh or conv/implicit_gemm.cuh, tells them with:
//   O::Loader(arguments, tile)  which has `place<N>(line, start, depth)`: where N elements lie at `depth`
//   into
//                               the step that starts at `start`; and `read<N>(place)`, which loads them
//   steps_of(arguments, tile)   at most `steps`
//   channel_of(tile, line)      the output channel that a line of the weights makes
//   output_place(arguments, tile, row, column), from which `output_run` outputs of a row lie side by side
namespace temper {

struct Tile {
  Index part;
  Index batch;
  Index row;
  Index column;
  Index depth;
};

// Tiles are taken a band of rows at a time, so that those which run together share their operands in L2.
DEVICE Tile tile_of(const Arguments& arguments, Index index) {
  const Index within = index % arguments.tiles_a_matrix;
  const Index matrix = index / arguments.tiles_a_matrix;
  const Index top = within / arguments.tiles_a_band * arguments.band;
  const Index rest = within - top * arguments.tiles_across;
  const bool is_last = top + arguments.band > arguments.tiles_down;
  const Index row = top + (is_last ? rest % arguments.last_band : rest % arguments.band);
  const Index column = is_last ? rest / arguments.last_band : rest / arguments.band;
  return {matrix % parts, matrix / parts, row * tile_m, column * tile_n,
          matrix % parts * arguments.steps * tile_k};
}

}  // namespace temper
