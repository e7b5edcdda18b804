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
//   steps_of(tile)              at most `steps`
//   channel_of(tile, line)      the output channel that a line of the weights makes
//   output_place(tile, row, column), from which `output_run` outputs of a row lie side by side
namespace temper {

constexpr bool k_is_even = parts * steps * tile_k == k;
constexpr Index tiles_down = ceil_div<Index>(m, tile_m);
constexpr Index tiles_across = ceil_div<Index>(n, tile_n);

struct Tile {
  Index part;
  Index batch;
  Index row;
  Index column;
  Index depth;
};

// Tiles are taken a band of rows at a time, so that those which run together share their operands in L2.
DEVICE Tile tile_of(Index index) {
  constexpr Index band = smaller<Index>(tiles_down, 2048 / larger(tile_m, 128));
  constexpr Index last_band = (tiles_down - 1) % band + 1;
  const Index within = index % (tiles_down * tiles_across);
  const Index matrix = index / (tiles_down * tiles_across);
  const Index top = within / (band * tiles_across) * band;
  const Index rest = within - top * tiles_across;
  const bool is_last = top + band > tiles_down;
  const Index row = top + (is_last ? rest % last_band : rest % band);
  const Index column = is_last ? rest / last_band : rest / band;
  return {matrix % parts, matrix / parts, row * tile_m, column * tile_n, matrix % parts * steps * tile_k};
}

}  // namespace temper
