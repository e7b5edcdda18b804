// Decides who is in a race of `bench --peers`.
#include <algorithm>

#include "bench/peers/peers.h"
#include "measure/timing/ceilings.h"
#include "schedules/peers/onednn.h"

namespace temper::bench {
namespace {

class PeerRowsBuilder {
 public:
  explicit PeerRowsBuilder(const BenchRow& chosen) : chosen_(chosen) {}

  // The row of that candidate, which is added if it is new.
  PeerRow& add(const Candidate& candidate, const std::string& source) {
    const auto same =
        std::ranges::find(rows, candidate, [](const PeerRow& other) { return other.row.candidate; });
    if (same != rows.end()) return *same;
    const bool is_second = std::ranges::any_of(
        rows, [&](const PeerRow& other) { return other.row.candidate.impl == candidate.impl; });
    const std::string label =
        fmt::format("{}/{}{}", chosen_.label, candidate.impl, is_second ? "/default" : "");
    return rows.emplace_back(PeerRow{{label, chosen_.problem, candidate, source}});
  }

  void add_own(const Selection& selection, const std::vector<Alternative>& alternatives) {
    const std::optional<Timed> own = selection.is_miss() ? std::nullopt : selection.entry->ranking.own;
    bool is_first = true;
    for (const Alternative& alternative : alternatives) {
      if (alternative.obstacle) continue;
      const bool is_default = std::exchange(is_first, false);
      if (alternative.implementation->is_extern) continue;
      const bool is_chosen = alternative.name() == chosen_.candidate.impl;
      const bool is_tuned = !is_chosen && own && own->candidate.impl == alternative.name() &&
                            !alternative.space.violation(own->candidate.knobs);
      if (is_tuned) add(own->candidate, "table's own");
      if (is_default || !(is_chosen || is_tuned))
        add({alternative.name(), alternative.default_knobs}, "default").is_default = is_default;
    }
  }

  // oneDNN's primitives are among the peers, one by one.
  void add_externs(const std::vector<Alternative>& alternatives, const Target& target) {
    for (const Alternative& alternative : alternatives) {
      if (alternative.obstacle || !alternative.implementation->is_extern ||
          alternative.name() == onednn_primitive_name)
        continue;
      PeerRow& added = add({alternative.name(), alternative.default_knobs}, "library");
      added.role = Role::library;
      if (!target.gpu && &added != &rows.front())
        added.other_settings = on_one_and_all(target, {alternative.default_knobs});
      std::erase(added.other_settings, alternative.default_knobs);
    }
  }

  void add_peer(const Peer& peer) {
    constexpr std::array sources{"", "library", "baseline", "ceiling"};
    PeerRow& added = add({peer.name, peer.settings.front()}, sources.at(static_cast<size_t>(peer.role)));
    added.role = peer.role;
    added.checked_as = peer.checked_as;
    added.other_settings.assign(peer.settings.begin() + 1, peer.settings.end());
  }

  PeerRows rows;

 private:
  const BenchRow& chosen_;
};

}  // namespace

PeerRows peer_rows_of(const BenchRow& chosen, const Selection& selection, const Registry& registry,
                      const Workload& workload, const Target& target, const Filter& filter) {
  PeerRowsBuilder builder(chosen);
  builder.add(chosen.candidate, chosen.source);
  builder.add_own(selection, find_alternatives(registry, workload, target, filter));
  builder.add_externs(find_alternatives(registry, workload, target, {}), target);
  for (const Peer& peer : find_peers(registry, workload, target)) builder.add_peer(peer);
  if (target.gpu) {
    builder.add({measure::copy_peer}, "driver").role = Role::ceiling;
  } else if (const char* name = measure::vector_ceiling_of(workload)) {
    builder.add({name}, "ceiling").role = Role::ceiling;
  } else if (workload.cost().flops > 0 && is_float(workload.anchor().inputs[0].dtype)) {
    PeerRow& added = builder.add({measure::fma_ceiling}, "ceiling");
    added.role = Role::ceiling;
    added.is_bound = false;
  }
  return std::move(builder.rows);
}

}  // namespace temper::bench
