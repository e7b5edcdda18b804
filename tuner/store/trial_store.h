// The trial store: an SQLite file with every trial and every result of finals. Each is committed as it ends,
// so a run that is killed loses nothing, and the next resumes from it.
#pragma once

#include <unordered_set>

#include "measure/trial.h"
#include "schedules/dispatch/table/table.h"
#include "tuner/store/sqlite.h"

namespace temper::tuner {

// A hash of the running binary. Trials of any other build are kept, but not trusted.
std::string build_fingerprint();

// The conclusion of one problem's finals.
struct StoredFinals {
  std::string fingerprint;  // Of the candidates and trials that it was drawn from. Its column is `scope`.
  Ranking ranking;
};

// Follows the fingerprint of finals that were held under load. No search has such a fingerprint, so they are
// held again.
constexpr std::string_view under_load_suffix = "; under load";

// A build under some conditions.
struct StoredContext {
  int64_t id = 0;
  Conditions conditions;
};

// As `open_store`, with the tables for trials.
Database open_trial_store(const Path& path);

// Whether its trials have the columns `drift` and `under_load`.
bool has_drift(const Database& store);

// It adds to the part of a store that belongs to one context, and resumes from that part alone.
class TrialStore {
 public:
  // Rejects, without changing it, a file that is damaged, is of a newer format, or is some other database.
  TrialStore(const Path& path, const std::string& build, const Conditions& conditions);

  void add(const std::string& problem, const measure::Trial& trial, uint64_t seed);
  void add(const std::string& problem, const StoredFinals& finals);

  // Notes that the problem's trials and finals so far have turned out to be from a busy machine.
  void mark_under_load(const std::string& problem);

  const StoredContext& context() const { return context_; }
  std::vector<StoredContext> contexts() const;
  std::unordered_set<std::string> problems(int64_t context) const;

  // Of any context. Failures come last.
  std::vector<measure::Trial> fastest_trials(int64_t context, const std::string& problem,
                                             const std::string& impl, int64_t most) const;

  // Oldest first.
  std::vector<measure::Trial> trials(const std::string& problem) const;
  std::optional<StoredFinals> latest_finals(const std::string& problem) const;

 private:
  Database database_;
  StoredContext context_;
};

// One problem under some conditions, as the build that last tried it left it.
struct StoredSearch {
  Conditions conditions;
  std::string problem;
  std::vector<measure::Trial> trials;  // Oldest first.
  std::optional<StoredFinals> finals;
};

void for_each_latest_search(const Database& store, FunctionRef<void(const StoredSearch&)> visit);

}  // namespace temper::tuner
