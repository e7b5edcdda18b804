// Most language models are published in bf16 or f16, and then exported in f32. Their weights fit in 16 bits
// again with no loss, which halves the memory that they take and the time that a few rows take to read them.
#pragma once

#include "core/tensor/dtype.h"
#include "kernels/cpu/microkernels.h"

#include <optional>
#include <span>

namespace temper::inline schedules {

// The 16-bit dtype that has every one of the values, to the bit. Nothing if they are all zero: a kernel is
// exported on zeros where its weights will come later.
std::optional<DType> exact_narrow_dtype(std::span<const float> values, const cpu::Microkernels& microkernels);

}  // namespace temper::inline schedules
