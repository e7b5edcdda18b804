#include "kernels/cpu/chain/microkernels.h"

namespace temper::cpu::TEMPER_ISA {

ElementwiseMicrokernel elementwise_microkernel(Function function);
void light_steps(const LightBlock& block);
void widen(DType dtype, const void* from, int64_t count, float* to);
void narrow(DType dtype, const float* from, int64_t count, void* to);
void copy_past_cache(const float* from, int64_t count, float* to);
void finish_bypass();

extern constinit const ChainMicrokernels chain_microkernels{
    elementwise_microkernel, light_steps, widen, narrow, copy_past_cache, finish_bypass};

}  // namespace temper::cpu::TEMPER_ISA
