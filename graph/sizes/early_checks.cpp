#include "graph/sizes/early_checks.h"

#include <algorithm>
#include <set>

namespace temper::graph {

void check_before_writing(SizedVariant& variant) {
  const auto has_any = [](std::span<const Slot> slots, const std::set<size_t>& results) {
    return std::ranges::any_of(
        slots, [&](Slot slot) { return slot.kind == Slot::Kind::result && results.contains(slot.index); });
  };
  const auto add = [](std::span<const Slot> slots, std::set<size_t>& results) {
    for (const Slot slot : slots) {
      if (slot.kind == Slot::Kind::result) results.insert(slot.index);
    }
  };
  const auto is_output = [](Slot slot) { return slot.kind == Slot::Kind::output; };
  std::vector<SizedNode>& nodes = variant.nodes;
  std::vector<bool> is_late(nodes.size());  // It writes an output, or needs one to be written.
  std::set<size_t> late_results;
  for (size_t i = 0; i < nodes.size(); ++i) {
    is_late[i] = std::ranges::any_of(nodes[i].outputs, is_output) ||
                 std::ranges::any_of(nodes[i].inputs, is_output) || has_any(nodes[i].inputs, late_results);
    if (is_late[i]) add(nodes[i].outputs, late_results);
  }
  const size_t first_write = std::ranges::find(is_late, true) - is_late.begin();
  std::set<size_t> needed;
  std::vector<SizedNode> early;
  std::vector<SizedNode> rest;
  for (size_t i = nodes.size(); i-- > 0;) {
    const bool checks =
        static_cast<bool>(variant.passes[nodes[i].pass].work.sample.stages.front().op->check_values);
    const bool is_early = i < first_write || (!is_late[i] && (checks || has_any(nodes[i].outputs, needed)));
    if (is_early) add(nodes[i].inputs, needed);
    (is_early ? early : rest).push_back(std::move(nodes[i]));
  }
  std::ranges::move(early, std::back_inserter(rest));
  std::ranges::reverse(rest);
  nodes = std::move(rest);
}

}  // namespace temper::graph
