#include "schedules/dispatch/sequence/arena.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace temper::inline schedules {

Arena plan_arena(std::span<const ResultLife> lives, int64_t alignment,
                 FunctionRef<int64_t(const ResultLife&)> bytes_of) {
  struct Block {
    int64_t start;
    int64_t end;
    size_t last_reader;
  };
  std::vector<Block> alive;  // By their starts.
  Arena arena;
  for (const ResultLife& life : lives) {
    std::erase_if(alive, [&](const Block& block) { return block.last_reader < life.writer; });
    const int64_t bytes = round_up(bytes_of(life), alignment);
    int64_t start = 0;
    auto next = alive.begin();
    for (; next != alive.end() && next->start - start < bytes; ++next) start = next->end;
    alive.insert(next, {start, start + bytes, life.last_reader});
    arena.offsets.resize(std::max(arena.offsets.size(), life.result + 1));
    arena.offsets[life.result] = start;
    arena.bytes = std::max(arena.bytes, start + bytes);
  }
  return arena;
}

Arena plan_arena(std::span<const NetworkNode> nodes, int64_t alignment) {
  return plan_arena(lives_of_results(nodes), alignment, [&](const ResultLife& life) {
    return nodes[life.writer].pass->outputs()[life.output].bytes();
  });
}

}  // namespace temper::inline schedules
