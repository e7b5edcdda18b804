// Translates those of PyTorch's quantised products whose weights are tensors. The others, such as
// quantized::linear, keep them in an object of which a trace records nothing.
#pragma once

#include "import/common/workload_builder.h"
#include "import/torch/arguments.h"

namespace temper::importer {

// onednn::qlinear_pointwise, which torch.compile calls for a model with quantised activations.
WorkloadBuilder onednn_qlinear(const std::string& op, const TorchArguments& args);

WorkloadBuilder aten_int4_product(const std::string& op, const TorchArguments& args);
WorkloadBuilder aten_int8_product(const std::string& op, const TorchArguments& args);

}  // namespace temper::importer
