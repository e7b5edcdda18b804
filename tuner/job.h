// The search of one problem: what has been tried, and what to try next.
#pragma once

#include <deque>
#include <unordered_map>

#include "core/function_ref.h"
#include "tuner/problem.h"
#include "tuner/search/search.h"
#include "tuner/trial.h"

namespace temper {

// Which implementations a question is about.
enum class Pool : uint8_t { all, own };

class Job {
 public:
  Job(std::vector<Variant> variants, FunctionRef<SearchOptions(const Variant&)> search_for);

  // Whether the candidate is a valid point of a variant.
  bool admits(const Candidate& candidate) const;
  const Variant& variant_of(const Candidate& candidate) const;

  // Has the candidate tried after the defaults and before any search, if it is admitted.
  void insist_on(const Candidate& candidate);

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
  void record(const Trial& trial);

  const Trial* find(const Candidate& candidate) const;
  const std::deque<Trial>& trials() const { return trials_; }

  // The trials that passed, fastest first.
  std::vector<const Trial*> ranked(Pool pool) const;
  double best_seconds() const;  // The least score, to plan by.
  double spent_seconds() const;

  // What select would choose among these variants with no table.
  Candidate plevel_choice() const { return arms_.front().variant.default_candidate(); }

  // What a winner has to beat: the plevel choice, or if that failed the next default that passed, or else any
  // candidate that did. Null if there is none, or a default before it is still untried.
  const Trial* baseline(Pool pool) const;

  // Changes when a trial is added or the variants differ.
  std::string scope() const;

 private:
  struct Arm {
    Variant variant;
    std::unique_ptr<Search> search;
    double spent_seconds = 0;
    double best_seconds;
    bool exhausted = false;
    int64_t trials = 0;
    int64_t pending = 0;  // Given by `next`, and not recorded yet.
  };

  std::optional<size_t> arm_of(const Candidate& candidate) const;
  double gain(const Arm& arm) const;
  double gain_a_second(const Arm& arm) const;

  std::deque<Arm> arms_;  // A deque, since each search points at its variant's space.
  std::deque<Candidate> waiting_;
  std::deque<Trial> trials_;
  std::unordered_map<std::string, size_t> positions_;
};

}  // namespace temper
