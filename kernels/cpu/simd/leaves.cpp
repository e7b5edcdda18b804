#include "kernels/cpu/simd/declarations.h"

namespace temper::cpu::TEMPER_ISA {

extern constinit const Leaves leaves{
    .lanes = lanes,
    .matmul = {.max_tile_rows = {0, max_tile_rows(1), max_tile_rows(2), max_tile_rows(3), max_tile_rows(4)},
               .tile = matmul_tile,
               .pack = matmul_pack,
               .stream = matmul_stream},
    .softmax = {softmax_rows, softmax_columns},
    .sum = {sum_rows, sum_columns},
    .pool = {pool_planes, pool_channels},
    .elementwise = elementwise,
    .peak = peak};

}  // namespace temper::cpu::TEMPER_ISA
