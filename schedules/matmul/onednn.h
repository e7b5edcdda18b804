// A matrix product through one of oneDNN's primitives (conv, matmul or inner_product), with its weights
// packed as that likes and the fused ops as post-ops. The extern `onednn.primitive` and the peers both use
// it.
#pragma once

#include "kernels/shapes/matmul.h"
#include "schedules/dispatch/strategy.h"
#include "schedules/peers/onednn.h"

namespace temper::inline schedules {

// A product as one kind of primitive takes it, with its tensors as the workload stores them.
struct OnednnOperands {
  onednn::Product product;
  Shape weight_sizes;
};

OnednnOperands onednn_product_operands(const onednn::Library& dnnl, const MatmulShape& shape, DType result,
                                       const std::string& kind);
onednn::Primitive onednn_product(const std::string& kind, const onednn::Product& product);

// Those of conv, matmul and inner_product that can take this product, with the likeliest to win first.
Names onednn_product_kinds(const Workload& workload);
Plan prepare_onednn_product(const Workload& workload, const std::string& kind, onednn::Sequence sequence,
                            Constants& constants);

Implementation onednn_primitive();
Obstacle suits_onednn_primitive(const Workload& workload, const Target& target);

}  // namespace temper::inline schedules
