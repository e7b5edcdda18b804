#include "kernels/cpu/conv/microkernels.h"
#include "kernels/cpu/simd/copies.h"

namespace temper::cpu::TEMPER_ISA {

extern const DepthwiseMicrokernels depthwise_microkernels;
extern const DirectMicrokernels direct_microkernels, bf16_direct_microkernels;
extern const PlanarMicrokernels planar_microkernels;
extern const WinogradMicrokernels winograd_microkernels;

constexpr ConvMicrokernels conv_microkernels{
    .copy = copy_floats,
    .transpose = transpose_floats,
    .depthwise = &depthwise_microkernels,
    .direct = &direct_microkernels,
    .bf16_direct = &bf16_direct_microkernels,
    .planar = &planar_microkernels,
    .winograd = &winograd_microkernels,
};
extern constinit const FamilyTable conv_table(conv_microkernels);

}  // namespace temper::cpu::TEMPER_ISA
