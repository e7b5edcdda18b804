// Keeps a quantised model in its integers.
//
// Quantisers leave a model's ops as they are, on floats, and put a QuantizeLinear (Q) and a DequantizeLinear
// (DQ) around each. Or they spell a product out: integer sums, a cast, the scales and a bias. These passes
// turn both into temper's quantised ops. An op that has no such form stays between its DQ and its Q, and
// fusion makes the three one pass.
//
// Each needs `lowered.reads`, and says whether it changed the graph, and so left those out of date.
#pragma once

#include "graph/rewrite/graph_editor.h"

namespace temper::graph {

// Whether any of the passes might apply.
bool has_quantized_ops(const LoweredGraph& lowered);

// Ops that only move elements do so on the integers, a Q that undoes a DQ goes, and so does a Relu or a Clip
// that the Q after it makes needless.
bool move_integers(LoweredGraph& lowered, const OpTable& ops);

// A product or a convolution takes over the DQs before it, or the cast and the scales after it, and then a
// bias and a Q.
bool fuse_quantized_products(LoweredGraph& lowered, const OpTable& ops);

// A product takes over a DynamicQuantizeLinear that nothing else reads.
bool fuse_dynamic_quantizations(LoweredGraph& lowered, const OpTable& ops);

// An Add takes over the DQ of one operand.
bool fuse_quantized_addends(LoweredGraph& lowered, const OpTable& ops);

// Elementwise ops from one tensor of bytes to another become a gather from a table of their results.
bool tabulate_byte_functions(LoweredGraph& lowered, const OpTable& ops);

// If every reader of a DQ can be fused with it, each gets one of its own, so that the floats are never
// stored.
bool copy_dequantizations(LoweredGraph& lowered, const OpTable& ops);

}  // namespace temper::graph
