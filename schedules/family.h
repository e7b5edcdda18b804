// What an op family gives to temper.
//
// A family is the ops that share a strategy: `OpSchema::family` has its name. Each folder beside this file
// holds one family, or a few that share kernels, with their schemas, their CPU, GPU and extern schedules, and
// `strategy.cpp`. The folders under kernels/cpu and kernels/gpu have the same names. builtin.cpp has one line
// for each folder.
#pragma once

#include "schedules/cpu/kernel_provider.h"
#include "schedules/ops/op_table.h"

namespace temper::inline schedules {

using CpuSchedule = Implementation (*)(const KernelProvider&);

struct Family {
  std::string name;
  CpuSchedule
      generic;  // With the portable microkernels, it serves any target that has no strategy of its own.
  std::map<std::string, Strategy> strategies;  // By target key: x86, gpu, cuda or rocm.
};

using Families = std::vector<Family>;

Strategy only(Implementation implementation);

// The usual strategy for x86: the schedule as "x86.simd", then over Eigen for those ops, and then as
// "generic".
Strategy simd_strategy(CpuSchedule schedule, const Names& eigen_ops = {});

}  // namespace temper::inline schedules
