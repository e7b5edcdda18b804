// The injective ops, as TVM calls those in which each output element is worked out on its own from a few
// inputs: the elementwise ops, those that only move elements, and resize. They share a strategy, since they
// fuse into one pass. Split has one of its own, since its kernels write several outputs, and so do the
// scatters, which undo a gather.
#pragma once

#include "kernels/shapes/injective.h"
#include "schedules/family.h"

namespace temper::inline schedules {

void add_injective_ops(OpTable& ops);
Families injective_families();
void add_injective_peers(PeerList& list);

// For the schemas.
void add_elementwise_ops(OpTable& ops);
void add_quantization_ops(OpTable& ops);
void add_movement_ops(OpTable& ops);
void add_gather_ops(OpTable& ops);
void add_scatter_ops(OpTable& ops);
void add_pad_op(OpTable& ops);
void add_split_op(OpTable& ops);
void add_resize_op(OpTable& ops);
void add_reorder_op(OpTable& ops);
// An op that only moves elements, of any dtype.
OpSchema movement_schema(std::string name, std::string summary, std::string example,
                         std::vector<Option> attributes, Shape (*infer)(Stage&),
                         ViewShape (*view)(const Stage&, const Shape&) = nullptr);

MovementShape movement_shape(const Stage& stage);
inline bool is_reorder(const Stage& stage) { return stage.attributes.has("out_layout"); }
ViewShape reorder_view(const Stage& stage);
GatherShape gather_shape(const Stage& stage);
ScatterShape scatter_shape(const Stage& stage);
PadShape pad_shape(const Stage& stage);
SplitShape split_shape(const Stage& stage);
ResizeShape resize_shape(const Stage& stage);

Implementation cpu_injective(const KernelProvider& provider);
Implementation cpu_split(const KernelProvider& provider);
Implementation cpu_scatter(const KernelProvider& provider);
Implementation gpu_injective();
Implementation gpu_split();
Implementation gpu_scatter();
Implementation gpu_transpose();
Obstacle transposes_last_axis(const Workload& workload, const Target& target);

// Whether it is a cast from or to 4-bit integers, which no program reads or writes.
bool is_nibble_cast(const Stage& stage);

// The shape rule of an elementwise op.
Shape infer_broadcast(const Stage& stage);

}  // namespace temper::inline schedules
