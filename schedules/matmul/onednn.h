// A matrix product through one of oneDNN's primitives (conv, matmul or inner_product), with its weights
// packed as that likes and the fused ops as post-ops. The extern `onednn.primitive` and the peers both use
// it.
#pragma once

#include "kernels/extern/onednn/sequence.h"
#include "kernels/program.h"
#include "schedules/dispatch/strategy.h"

namespace temper::inline schedules {

// Elementwise steps as post-ops.
struct OnednnTail {
  onednn::PostOps ops;
  std::map<int, int> inputs;  // By post-op, for those that have one.

  // Nothing if oneDNN lacks one of the steps. `arrange` gives the layout of an operand whose shape has the
  // program's rank.
  static std::optional<OnednnTail> of(const Program& program, size_t first_step,
                                      FunctionRef<onednn::Layout(const Shape&)> arrange);
  void add_places(const onednn::Primitive& primitive, std::map<int, onednn::Place>& places) const;
};

// An input's shape, with ones in front up to the program's rank.
Shape shape_in(const Program& program, int input);

Plan onednn_plan(onednn::Sequence sequence);

// Those of conv, matmul and inner_product that can take this f32 product, with the likeliest to win first.
Names onednn_product_kinds(const Workload& workload);
Plan prepare_onednn_product(const Workload& workload, const std::string& kind, int threads,
                            Constants& constants);

constexpr const char* onednn_primitive_name = "onednn.primitive";

Implementation onednn_primitive();
Obstacle suits_onednn_primitive(const Workload& workload, const Target& target);

}  // namespace temper::inline schedules
