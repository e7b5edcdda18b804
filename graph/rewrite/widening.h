// On a CPU, the tensors that an f16 or bf16 model hands from one kernel to the next become f32.
//
// Kernels compute in f32, so rounding each result to 16 bits would cost a conversion at both ends, and
// accuracy. It would also keep the model from what only f32 has: separable convolutions, and
// images that are read and written in place. These stay as the model has them:
//
//   - its inputs, its outputs, and the weights of its products and convolutions;
//   - what is only moved from such a tensor, as the rows of an embedding or a cache of keys are;
//   - the data of a dense with bf16 weights, if this processor multiplies bf16 faster than f32.
//
// A Cast to 16 bits that the model asks for still rounds.
#pragma once

#include "graph/rewrite/fusion.h"

namespace temper::graph {

// A group may come with a stage that reads or writes f32 in place of a 16-bit tensor. Where a tensor is
// needed in another dtype than it is held in, it gets a cast: a group, or for a constant a folded operation.
std::vector<FusionGroup> widen_activations(std::vector<FusionGroup> groups, LoweredGraph& lowered,
                                           const OpTable& ops);

}  // namespace temper::graph
