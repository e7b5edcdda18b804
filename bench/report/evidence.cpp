#include "bench/report/evidence.h"

#include "core/error.h"
#include "schedules/ops/notation.h"

namespace temper::bench {
namespace {

// A search that began under load starts again with its first candidate, once the machine is quiet.
std::span<const measure::Trial> since_last_restart(std::span<const measure::Trial> trials) {
  for (size_t i = 1; i < trials.size() && trials.front().outcome.was_under_load; ++i) {
    if (trials[i].outcome.ok() && trials[i].candidate == trials.front().candidate)
      return since_last_restart(trials.subspan(i));
  }
  return trials;
}

SearchSummary summarise_search(std::span<const measure::Trial> trials) {
  SearchSummary summary;
  double best_seconds = HUGE_VAL;
  std::map<std::string, const measure::Trial*> latest;
  for (const measure::Trial& trial : trials) {
    summary.seconds.push_back(trial.outcome.time());
    latest[trial.candidate.text()] = &trial;
    if (trial.outcome.ok() && trial.outcome.seconds < best_seconds) {
      best_seconds = trial.outcome.seconds;
      summary.best = trial.candidate;
    }
  }
  std::map<std::string, std::vector<const measure::Trial*>> passed;
  for (const auto& [text, trial] : latest) {
    if (trial->outcome.ok()) {
      passed[trial->candidate.impl].push_back(trial);
      if (trial->outcome.was_under_load) summary.remarks[text] = "other programs disturbed its trial";
      if (!trial->outcome.detail.empty()) summary.remarks[text] = trial->outcome.detail;
    } else {
      summary.failures.push_back(*trial);
    }
  }
  for (const auto& [impl, own] : passed) summary.effects[impl] = knob_effects(own);
  return summary;
}

void keep_if_later(StampedResults& kept, const RunStamp& run, WorkloadResults group) {
  if (kept.run == nullptr || *kept.run < run) kept = {&run, {group.begin(), group.end()}};
}

}  // namespace

Json WorkloadEvidence::heading() const { return {{"label", label()}, {"workload", key}, {"cache", cache}}; }

WorkloadEvidence& MachineEvidence::at(const std::string& key, const std::string& cache, int appearance) {
  WorkloadEvidence& workload = workloads[{key, cache, appearance}];
  workload.key = key;
  workload.cache = cache;
  return workload;
}

// A stored cost is only the fallback, since the build that stored it may have counted otherwise.
void Evidence::read_key(WorkloadEvidence& workload) const {
  if (workload.cost) return;
  try {
    const Workload parsed = parse_workload(ops_, workload.key);
    workload.cost = parsed.cost();
    workload.is_f32 = parsed.anchor().inputs[0].dtype == DType::f32;
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): a model, or an op that this build lacks.
  }
}

WorkloadEvidence& Evidence::tuned(const Conditions& conditions, const std::string& key) {
  WorkloadEvidence& workload =
      machines[{conditions.device.text(), conditions.threads}].at(key, conditions.cache);
  read_key(workload);
  return workload;
}

void Evidence::add(const TableEntry& entry) {
  WorkloadEvidence& workload = tuned(entry.conditions, entry.workload);
  workload.ranking = entry.ranking;
  workload.is_in_table = true;
}

void Evidence::add(const tuner::StoredSearch& search) {
  WorkloadEvidence& workload = tuned(search.conditions, search.problem);
  workload.search = summarise_search(since_last_restart(search.trials));
  if (search.finals && !workload.is_in_table) workload.ranking = search.finals->ranking;
}

void Evidence::add(const tuner::BenchRun& run) {
  if (run.device.empty()) return;
  MachineEvidence& machine = machines[{run.device, run.threads}];
  const auto [stamp, is_new] = machine.runs.insert({run.created, run.commit, run.is_dirty});
  if (!is_new) return;
  std::map<std::pair<std::string, std::string>, int> appearances;
  for (const WorkloadResults group : results_by_workload(run)) {
    const tuner::BenchResult& chosen = group.front();
    const std::string& key = chosen.workload.empty() ? chosen.label : chosen.workload;
    WorkloadEvidence& workload = machine.at(key, chosen.cache, appearances[{key, chosen.cache}]++);
    if (!chosen.workload.empty()) {
      read_key(workload);
      if (!workload.cost) workload.cost = chosen.cost;
    }
    keep_if_later(workload.latest, *stamp, group);
    if (!chosen.failure.empty()) continue;
    if (group.size() > 1) keep_if_later(workload.latest_race, *stamp, group);
    workload.history.push_back({&*stamp, summarise_repetitions(chosen.seconds),
                                &*machine.candidates.insert(chosen.candidate).first});
  }
}

}  // namespace temper::bench
