#include "tuner/workloads/table_entries.h"

#include <algorithm>

#include "schedules/dispatch/table/table_changes.h"
#include "schedules/dispatch/table/table_file.h"
#include "tuner/problems/op_problem.h"

namespace temper::tuner {
namespace {

bool admits(const measure::Problem& problem, const Candidate& candidate) {
  return std::ranges::any_of(problem.variants(), [&](const measure::Variant& variant) {
    return variant.name == candidate.impl && !variant.space.violation(candidate.knobs);
  });
}

// What would run under `wider` with no table, if the scope's filter makes something else the default.
std::optional<Timed> left_out_default(const Scope& scope, const Workload& workload, const Filter& wider) {
  if (!scope.filter.narrows() && !scope.filter.no_extern) return std::nullopt;
  const BoundStrategy strategy(scope.registry, workload, scope.target, wider);
  const Implementation* leader = strategy.leader();
  if (leader == nullptr) return std::nullopt;
  Filter narrow = scope.filter;
  if (wider.no_extern) {
    narrow.no_extern = true;
    narrow.keeps_plugins = false;
  }
  if (narrow.knobs.empty() &&
      BoundStrategy(scope.registry, workload, scope.target, narrow).leader() == leader)
    return std::nullopt;
  const Candidate candidate{leader->name, strategy.default_knobs(*leader)};
  if (!narrow.knobs.empty() && scope.select(workload, {}).chosen == candidate) return std::nullopt;
  return Timed{candidate, leader->version};
}

// A built-in winner would also run where no plugin is loaded, so it is not enough that it beat a plugin.
bool has_met_only_a_plugin(const Scope& scope, const Workload& workload, const Candidate& winner) {
  const Filter no_filter;
  const BoundStrategy strategy(scope.registry, workload, scope.target, no_filter);
  const Implementation* leader = strategy.leader();
  const Implementation* winning = strategy.implementation(winner.impl);
  return leader != nullptr && leader->is_from_plugin() && winning != nullptr && !winning->is_from_plugin() &&
         left_out_default(scope, workload, {.no_extern = true});
}

// Updates the entry of one workload.
class EntryWriter {
 public:
  EntryWriter(Table& table, const Scope& scope, const std::string& toolchain, const SuiteItem& item)
      : table_(table), scope_(scope), toolchain_(toolchain), item_(item), key_(item.workload.key()) {
    if (const TableEntry* entry = table.find(scope.conditions, key_)) old_ = *entry;
  }

  void apply(const TaskResult& result) {
    const bool default_failed = !result.default_error.empty();
    const bool is_kept = result.status == TuneStatus::kept;
    const std::optional<Ranking>& ranking = is_kept ? result.remeasured : result.ranking;
    if (!ranking) {
      if (result.incumbent_failed) table_.erase(scope_.conditions, key_);
    } else if (!old_ || result.is_retimed ||
               !(is_kept || has_same_winners(old_->ranking, with_proven_own(*ranking))) ||
               !scope_.staleness(*old_).reasons.empty() ||
               (default_failed && old_->plevel_choice != PlevelChoice::failed)) {
      table_.put(entry_for(*ranking, default_failed));
    }
  }

  // For a run that left out the default.
  void apply_narrowed(const Task& task, const TaskResult& result, const ProgressCallback& progress) {
    if (old_ && result.incumbent_failed && old_->narrowed &&
        has_same_winners(*old_->narrowed, *task.incumbent)) {
      set_narrowed(*old_, std::nullopt);
      table_.put(*old_);
    } else if (old_ && (result.incumbent_failed ||
                        (result.left_out_default_failed &&
                         old_->ranking.winner.candidate == task.left_out_default->candidate))) {
      table_.erase(scope_.conditions, key_);
      old_.reset();
    }
    std::optional<Ranking> found = result.left_out_default_failed ? result.ranking : result.against_default;
    if (!result.ranking || !found) return;
    const Timed& winner = result.ranking->winner;
    const bool has_won = found->winner.candidate == winner.candidate;
    if (has_won) found->own = result.ranking->own;

    const bool old_stands = old_ && !scope_.is_outdated(*old_) &&
                            (!has_won || old_->ranking.winner.candidate == winner.candidate ||
                             old_->ranking.winner.seconds.estimate <= found->winner.seconds.estimate);
    TableEntry entry = old_stands ? *old_ : entry_for(*found, result.left_out_default_failed);
    const Timed& serving = entry.ranking.winner;
    if (serving.candidate != winner.candidate) {
      progress.message("note: {}: the table has {} ({}), since {} ({}) was not shown to be faster",
                       item_.label, serving.candidate.impl, format_seconds(serving.seconds.estimate),
                       winner.candidate.impl, format_seconds(winner.seconds.estimate));
      // A caller who fixes knobs does not read the table.
      if (scope_.filter.knobs.empty() &&
          !(entry.narrowed && has_same_winners(*entry.narrowed, *result.ranking)))
        set_narrowed(entry, with_proven_own(*result.ranking));
    }
    table_.put(std::move(entry));
  }

 private:
  bool is_extern(const Candidate& candidate) const {
    const Filter no_filter;
    const Implementation* implementation =
        BoundStrategy(scope_.registry, item_.workload, scope_.target, no_filter)
            .implementation(candidate.impl);
    return implementation == nullptr || implementation->is_extern;
  }

  // The best own kernel runs where externs are left out, so it must have met the default among those too.
  Ranking with_proven_own(Ranking ranking) const {
    if (!ranking.own || !left_out_default(scope_, item_.workload, {.no_extern = true})) return ranking;
    ranking.own.reset();
    if (old_ && !scope_.is_outdated(*old_))
      ranking.own = is_extern(old_->ranking.winner.candidate) ? old_->ranking.own : old_->ranking.winner;
    return ranking;
  }

  TableEntry entry_for(const Ranking& ranking, bool plevel_choice_failed) const {
    return {
        .conditions = scope_.conditions,
        .workload = key_,
        .ranking = with_proven_own(ranking),
        .toolchain = toolchain_,
        .library = library_of(scope_.registry, item_.workload, scope_.target, ranking.winner.candidate.impl),
        .plevel_choice = plevel_choice_failed ? PlevelChoice::failed : PlevelChoice::passed,
        .narrowed = old_ && !scope_.is_outdated(*old_) ? old_->narrowed : std::nullopt};
  }

  Table& table_;
  const Scope& scope_;
  const std::string& toolchain_;
  const SuiteItem& item_;
  std::string key_;
  std::optional<TableEntry> old_;
};

}  // namespace

Task make_task(const Scope& scope, const SuiteItem& item, const Table& table, bool fresh) {
  Task task{.problem = std::make_unique<OpProblem>(scope.registry, item.workload, scope.target, scope.filter),
            .label = item.label,
            .count = item.count,
            .fresh = fresh,
            .left_out_default = left_out_default(scope, item.workload, {})};
  if (table.is_empty()) return task;
  const TableEntry* entry = table.find(scope.conditions, item.workload.key());
  const Selection serving = scope.select(item.workload, table);
  if (serving.entry != nullptr) task.suggestion = serving.chosen;
  if (entry == nullptr) return task;
  const Ranking& incumbent =
      task.left_out_default && serving.entry == entry ? *serving.ranking : entry->ranking;
  task.incumbent = incumbent;
  // It competes as it would run, with any knobs that were added since.
  const bool serves = serving.entry == entry && &serving.timed() == &incumbent.winner;
  if (serves) task.incumbent->winner.candidate = serving.chosen;
  const Staleness staleness = scope.staleness(*entry);
  task.incumbent_is_left_out = !task.left_out_default && !serves && !staleness.is_foreign &&
                               staleness.reasons.empty() &&
                               !admits(*task.problem, incumbent.winner.candidate);
  task.fresh = fresh || staleness.library_changed;
  return task;
}

void apply_results(Table& table, const Scope& scope, const Suite& suite, std::span<const Task> tasks,
                   std::span<const TaskResult> results, const ProgressCallback& progress) {
  const std::string toolchain = scope.toolchain();
  for (size_t i = 0; i < tasks.size(); ++i) {
    TaskResult result = results[i];
    if (result.ranking && has_met_only_a_plugin(scope, suite[i].workload, result.ranking->winner.candidate)) {
      progress.message("note: {}: {} is not written, since it was not timed against temper's own default",
                       suite[i].label, result.ranking->winner.candidate.impl);
      result.ranking = result.remeasured = std::nullopt;
    }
    if (!result.ranking && !result.incumbent_failed && !result.left_out_default_failed) continue;
    EntryWriter writer(table, scope, toolchain, suite[i]);
    tasks[i].left_out_default ? writer.apply_narrowed(tasks[i], result, progress) : writer.apply(result);
  }
}

}  // namespace temper::tuner
