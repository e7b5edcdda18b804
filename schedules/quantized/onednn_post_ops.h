// What follows the sums of a quantised product, in the fewest of oneDNN's post-ops.
//
// Quantising and dequantising are linear but for the rounding. So the numbers of neighbouring steps are
// multiplied together beforehand, as a framework does, and those of the first go into the scales and the
// bias.
#pragma once

#include "schedules/peers/onednn.h"

namespace temper::inline schedules {

struct LinearMap {
  double factor = 1;
  double offset = 0;
};

struct QuantizedPostOps {
  LinearMap first;  // Of the real value of the product with its bias, before any post-op.
  OnednnTail tail;
  std::optional<int> summed;  // The input that must be in the output beforehand.
};

struct PostOpSources {
  FunctionRef<double(int input)> scalar;
  FunctionRef<onednn::Layout(DType)> like_output;
  bool sums = false;  // A quantised residual is added by a sum, and not read by a binary post-op.
};

// Nothing if oneDNN lacks one of the steps. Which post-ops there are does not depend on the scalars.
std::optional<QuantizedPostOps> quantized_post_ops(const Workload& workload, const PostOpSources& sources);

}  // namespace temper::inline schedules
