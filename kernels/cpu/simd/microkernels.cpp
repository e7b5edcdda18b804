// An exported project compiles only the families that it calls, and defines TEMPER_WITHOUT_X for the others.
#include "kernels/cpu/simd/declarations.h"

namespace temper::cpu::TEMPER_ISA {

extern constinit const Microkernels microkernels{
    .lanes = lanes,
#ifndef TEMPER_WITHOUT_MATMUL
    .matmul = {.tiles = {{{0, max_tile_rows(1), max_tile_rows(2), max_tile_rows(3), max_tile_rows(4)},
                          float_tiles},
                         {{0, word_tile_rows, word_tile_rows}, integer_tiles},
                         {{0, word_tile_rows, word_tile_rows}, bit_tiles}},
               .pack = matmul_pack,
               .stream = matmul_stream},
#endif
#ifndef TEMPER_WITHOUT_LINES
    .lines = [](LineOp op) -> LineMicrokernels {
      if (op == LineOp::softmax || op == LineOp::log_softmax)
        return softmax_microkernels(op == LineOp::log_softmax);
      if (op == LineOp::layer_norm || op == LineOp::rms_norm)
        return normalization_microkernels(op == LineOp::layer_norm);
      if (op == LineOp::lrn) return {.columns = lrn_columns};
      return index_microkernels(op);
    },
#endif
#ifndef TEMPER_WITHOUT_REDUCE
    .reduce = reduce_microkernels,
#endif
#ifndef TEMPER_WITHOUT_POOL
    .pool = {pool_planes, pool_channels},
#endif
    .elementwise = elementwise_microkernel,
    .light = light_steps,
    .convert = {widen, narrow, copy_past_cache, finish_stores_past_cache},
#ifndef TEMPER_WITHOUT_RESIZE
    .resize = resize,
#endif
#ifndef TEMPER_WITHOUT_CEILINGS
    .peak = peak,
    .sweep = sweep,
#endif
};

}  // namespace temper::cpu::TEMPER_ISA
