// Places the results of a sequence's nodes in one block of memory. Two results share a place if the first
// has had its last reader before the second is written.
#pragma once

#include <map>

#include "core/function_ref.h"
#include "schedules/dispatch/sequence/node.h"

namespace temper::inline schedules {

struct Arena {
  std::vector<int64_t> offsets;  // By the index of a result's slot.
  int64_t bytes = 0;
};

// From the node that writes a result to the last that reads it.
struct ResultLife {
  size_t result;
  size_t writer;
  size_t output;  // Which of the writer's it is.
  size_t last_reader;
};

// In the order in which they are written.
template <class Node>
std::vector<ResultLife> lives_of_results(std::span<const Node> nodes) {
  std::vector<ResultLife> lives;
  std::map<size_t, size_t> places;
  for (size_t node = 0; node < nodes.size(); ++node) {
    for (const Slot& slot : nodes[node].inputs) {
      if (slot.kind == Slot::Kind::result) lives[places.at(slot.index)].last_reader = node;
    }
    for (size_t i = 0; i < nodes[node].outputs.size(); ++i) {
      const Slot slot = nodes[node].outputs[i];
      if (slot.kind != Slot::Kind::result) continue;
      places[slot.index] = lives.size();
      lives.push_back({slot.index, node, i, node});
    }
  }
  return lives;
}

// Each result takes the first gap that holds it, which keeps the part in use small and so in cache.
Arena plan_arena(std::span<const ResultLife> lives, int64_t alignment,
                 FunctionRef<int64_t(const ResultLife&)> bytes_of);
Arena plan_arena(std::span<const NetworkNode> nodes, int64_t alignment);

}  // namespace temper::inline schedules
