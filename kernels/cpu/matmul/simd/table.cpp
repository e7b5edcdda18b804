#include "kernels/cpu/matmul/microkernels.h"

namespace temper::cpu::TEMPER_ISA {

extern const MatmulTiles float_tiles, integer_tiles, bit_tiles, bf16_tiles;
TileMicrokernel find_widening_tile(int64_t rows, int64_t vectors);
void matmul_pack(StridedMatrix from, int64_t lines, int64_t depth, int64_t width, float* panel);
int64_t matmul_stream_panels(const PanelStreams& work);
void matmul_stream(const MatmulBlock& block, DType b_dtype, int streams);

constexpr MatmulMicrokernels matmul_microkernels{{&float_tiles, &integer_tiles, &bit_tiles, &bf16_tiles},
                                                 find_widening_tile,
                                                 matmul_pack,
                                                 matmul_stream_panels,
#if TEMPER_LANES > 4
                                                 matmul_stream
#endif
};
extern constinit const FamilyTable matmul_table(matmul_microkernels);

}  // namespace temper::cpu::TEMPER_ISA
