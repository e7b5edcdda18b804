#include "schedules/dispatch/sequence/arena.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace temper::inline schedules {

Arena plan_arena(std::span<const NetworkNode> nodes, int64_t alignment) {
  std::vector<size_t> last_reader;  // By result. Of one that nothing reads, the node that writes it.
  for (size_t node = 0; node < nodes.size(); ++node) {
    for (const std::vector<Slot>* slots : {&nodes[node].inputs, &nodes[node].outputs}) {
      for (const Slot& slot : *slots) {
        if (slot.kind != Slot::Kind::result) continue;
        last_reader.resize(std::max(last_reader.size(), slot.index + 1));
        last_reader[slot.index] = node;
      }
    }
  }
  struct Block {
    int64_t start;
    int64_t end;
    size_t last_reader;
  };
  std::vector<Block> alive;  // By their starts.
  Arena arena{.offsets = std::vector<int64_t>(last_reader.size())};
  for (size_t node = 0; node < nodes.size(); ++node) {
    std::erase_if(alive, [&](const Block& block) { return block.last_reader < node; });
    for (size_t i = 0; const TensorType& type : nodes[node].pass->outputs()) {
      const Slot slot = nodes[node].outputs[i++];
      if (slot.kind != Slot::Kind::result) continue;
      const int64_t bytes = round_up(type.bytes(), alignment);
      int64_t start = 0;
      auto next = alive.begin();
      for (; next != alive.end() && next->start - start < bytes; ++next) start = next->end;
      alive.insert(next, {start, start + bytes, last_reader[slot.index]});
      arena.offsets[slot.index] = start;
      arena.bytes = std::max(arena.bytes, start + bytes);
    }
  }
  return arena;
}

}  // namespace temper::inline schedules
