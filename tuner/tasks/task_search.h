// The trials of one task, and the choice of the next. Each implementation has a Search of its own, and the
// one with the most to gain proposes the next candidate.
#pragma once

#include <deque>
#include <unordered_map>

#include "core/function_ref.h"
#include "measure/problem.h"
#include "measure/trial.h"
#include "tuner/search/search.h"

namespace temper::tuner {

// All of a task's implementations, or only temper's own, which call no library.
enum class Among : uint8_t { all, own };

class TaskSearch {
 public:
  TaskSearch(std::vector<measure::Variant> variants,
             FunctionRef<SearchOptions(const measure::Variant&)> search_for);

  // Whether the candidate is a valid point of a variant.
  bool admits(const Candidate& candidate) const;
  const measure::Variant& variant_of(const Candidate& candidate) const;

  // Has the candidate tried after the defaults and before any search, if it is admitted.
  void try_early(const Candidate& candidate);

  // Every variant's default first, so that no implementation goes unmeasured. Then the search with the most
  // to gain for a second. Nothing once each has tried everything, or expects too little.
  std::optional<Candidate> next(Effort effort);
  bool is_surveying();

  // The fraction of the best time that the next trial is expected to save, for each second that it takes.
  double gain_a_second() const;

  // Gives up, for this run, on the implementation of a candidate that the budget could not wait for.
  void set_aside(const Candidate& candidate);
  bool has_unmeasured_variant() const;

  // A later trial of a candidate replaces an earlier one. One that is not admitted is ignored.
  void record(const measure::Trial& trial);

  const measure::Trial* find(const Candidate& candidate) const;
  const std::deque<measure::Trial>& trials() const { return trials_; }

  // The trials that passed, fastest first.
  std::vector<const measure::Trial*> ranked(Among among) const;
  double best_seconds() const;  // The least score, to plan by.
  double spent_seconds() const;

  // What select would choose among these variants with no table.
  Candidate plevel_choice() const { return implementations_.front().variant.default_candidate(); }

  // What a winner has to beat: the plevel choice, or if that failed the next default that passed, or else any
  // candidate that did. Null if there is none, or a default before it is still untried.
  const measure::Trial* baseline(Among among) const;

  // What finals are stored under, to tell whether they are up to date. It changes when a trial is added or
  // the variants differ.
  std::string fingerprint() const;

 private:
  struct ImplementationSearch {
    measure::Variant variant;
    std::unique_ptr<Search> search;
    double spent_seconds = 0;
    double best_seconds;
    bool exhausted = false;
    int64_t trials = 0;
    int64_t pending = 0;  // Given by `next`, and not recorded yet.
  };

  std::optional<size_t> index_of(const Candidate& candidate) const;
  double gain(const ImplementationSearch& impl) const;
  double gain_a_second(const ImplementationSearch& impl) const;

  // A deque, since each search points at its variant's space.
  std::deque<ImplementationSearch> implementations_;
  std::deque<Candidate> waiting_;
  std::deque<measure::Trial> trials_;
  std::unordered_map<std::string, size_t> positions_;
};

}  // namespace temper::tuner
