// Translates PyTorch's scaled_dot_product_attention. Each back end has an operator of its own for it, which
// takes the same few arguments in another order.
#pragma once

#include <map>

#include "import/common/workload_builder.h"
#include "import/torch/arguments.h"

namespace temper::importer {

// The names of each operator's arguments after q, k and v, in order.
const std::map<std::string, std::string>& attention_signatures();

WorkloadBuilder aten_attention(const std::string& signature, const TorchArguments& args);

}  // namespace temper::importer
