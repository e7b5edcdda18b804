#include "kernels/cpu/pool/microkernels.h"

namespace temper::cpu::TEMPER_ISA {

void pool_planes(const PoolBlock& block);
void pool_channels(const PoolBlock& block);
void pool_bytes(const PoolBlock& block, const PooledBytes& bytes);

constexpr PoolMicrokernels pool_microkernels{pool_planes, pool_channels, pool_bytes};
extern constinit const FamilyTable pool_table(pool_microkernels);

}  // namespace temper::cpu::TEMPER_ISA
