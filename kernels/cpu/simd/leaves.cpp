#include "kernels/cpu/simd/declarations.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

LineLeaves line_leaves(LineOp op) {
  if (op == LineOp::softmax || op == LineOp::log_softmax) return softmax_leaves(op == LineOp::log_softmax);
  if (op == LineOp::layer_norm || op == LineOp::rms_norm)
    return normalization_leaves(op == LineOp::layer_norm);
  if (op == LineOp::lrn) return {.columns = lrn_columns};
  return index_leaves(op);
}

}  // namespace

extern constinit const Leaves leaves{
    .lanes = lanes,
    .matmul = {.tiles = {{{0, max_tile_rows(1), max_tile_rows(2), max_tile_rows(3), max_tile_rows(4)},
                          float_tiles},
                         {{0, word_tile_rows, word_tile_rows}, integer_tiles},
                         {{0, word_tile_rows, word_tile_rows}, bit_tiles}},
               .pack = matmul_pack,
               .stream = matmul_stream},
    .lines = line_leaves,
    .reduce = reduce_leaves,
    .pool = {pool_planes, pool_channels},
    .elementwise = elementwise_leaf,
    .light = light_steps,
    .convert = {widen, narrow, copy_past_cache, finish_stores_past_cache},
    .resize = resize,
    .peak = peak,
    .sweep = sweep};

}  // namespace temper::cpu::TEMPER_ISA
