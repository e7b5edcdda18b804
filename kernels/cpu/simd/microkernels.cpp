// Gathers the tables of one instruction set. The build defines TEMPER_TABLES as their names, with commas
// between: FAMILY_table for each folder FAMILY/simd, or in an exported project for those that it calls.
#include "kernels/cpu/chain/microkernels.h"

namespace temper::cpu::TEMPER_ISA {

#define TEMPER_DECLARE_TABLES(...) __VA_OPT__(extern const FamilyTable __VA_ARGS__;)
TEMPER_DECLARE_TABLES(TEMPER_TABLES)

extern const ChainMicrokernels chain_microkernels;

extern constinit const Microkernels microkernels{TEMPER_LANES, &chain_microkernels,
                                                 table_list<TEMPER_TABLES>};

}  // namespace temper::cpu::TEMPER_ISA
