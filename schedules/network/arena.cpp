#include "schedules/network/arena.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace temper::inline schedules {

Arena plan_arena(std::span<const NetworkNode> nodes, int64_t alignment) {
  std::vector<size_t> last_reader(nodes.size());
  for (size_t node = 0; node < nodes.size(); ++node) {
    for (const Slot& input : nodes[node].inputs) {
      if (input.kind == Slot::Kind::result) last_reader[input.index] = node;
    }
  }
  struct Block {
    int64_t start;
    int64_t end;
    size_t last_reader;
  };
  std::vector<Block> alive;  // By their starts.
  Arena arena{.offsets = std::vector<int64_t>(nodes.size())};
  for (size_t node = 0; node < nodes.size(); ++node) {
    if (nodes[node].output.kind != Slot::Kind::result) continue;
    std::erase_if(alive, [&](const Block& block) { return block.last_reader < node; });
    const int64_t bytes = round_up(nodes[node].pass->output().bytes(), alignment);
    int64_t start = 0;
    auto next = alive.begin();
    for (; next != alive.end() && next->start - start < bytes; ++next) start = next->end;
    alive.insert(next, {start, start + bytes, last_reader[node]});
    arena.offsets[node] = start;
    arena.bytes = std::max(arena.bytes, start + bytes);
  }
  return arena;
}

}  // namespace temper::inline schedules
