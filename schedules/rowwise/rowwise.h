// The row-wise ops, which need a whole line along one axis at a time: softmax, the normalisations, lrn and
// binarize_pack. arg_max and arg_min have their schemas and kernels here too, but take the strategy of
// `reduce`.
#pragma once

#include "kernels/shapes/rowwise.h"
#include "schedules/family.h"

namespace temper::inline schedules {

void add_rowwise_ops(OpTable& ops);
Families rowwise_families();
void add_rowwise_peers(PeerList& list);

LineShape line_shape(const Stage& stage);

Implementation cpu_lines(const KernelProvider& provider);
Implementation gpu_lrn();
Implementation gpu_binarize();

}  // namespace temper::inline schedules
