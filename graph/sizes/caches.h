// KV caches: inputs that a model gives back longer, for the caller to feed to its next call.
#pragma once

#include "graph/onnx/model.h"
#include "schedules/network/sized/sized_network.h"
#include "schedules/ops/op_table.h"

namespace temper::graph {

// Whatever their offsets.
inline bool is_same_tensor(Slot left, Slot right) {
  return left.kind == right.kind && left.index == right.index;
}

// Each present starts with its past, but for rows that an op's positions name.
std::vector<CachePorts> find_caches(const Graph& graph);

struct CacheLayout {
  CachePorts ports;
  int64_t past_capacity;
  int64_t present_capacity;
  size_t positions;  // The input that holds a 0. The next holds the past's length.
};

// The same variant, where the pasts and the presents have room to grow. New rows go straight into a present,
// and attention reads them there. Any other op gets a contiguous copy.
NetworkVariant with_room(NetworkVariant variant, std::span<const CacheLayout> caches, CacheUse use,
                         const OpTable& ops);

}  // namespace temper::graph
