#include "bench/gate/findings.h"

#include <algorithm>

#include "measure/trial.h"

namespace temper::gate {

std::string_view name_of(Verdict verdict) {
  constexpr std::array names{"failed",    "slower", "inconclusive", "faster",
                             "unchanged", "added",  "removed",      "skipped"};
  return names.at(static_cast<size_t>(verdict));
}

std::string_view name_of(Result result) {
  return std::array{"pass", "fail", "inconclusive"}.at(static_cast<size_t>(result));
}

Verdict verdict_of(measure::Conclusion conclusion) {
  return std::array{Verdict::slower, Verdict::inconclusive, Verdict::faster, Verdict::unchanged}.at(
      static_cast<size_t>(conclusion));
}

Failure reported_failure(const std::string& text, bool is_workload) {
  const bool is_fault =
      is_workload &&
      std::ranges::any_of(
          std::array{measure::Status::wrong, measure::Status::crashed, measure::Status::timed_out},
          [&](measure::Status status) { return text.starts_with(measure::Outcome{status}.text()); });
  return {text, is_fault ? Failure::Cause::fault : Failure::Cause::reported};
}

bool Finding::settle_presence(const Both<std::optional<Failure>>& failures) {
  const auto& [of_base, of_new] = failures;
  if (of_base && of_new && of_base->cause == Failure::Cause::reported && of_new->cause == of_base->cause) {
    verdict = Verdict::skipped;
    note = "both sides skip it: " + of_new->text;
    if (of_base->text != of_new->text) note += " (the base says: " + of_base->text + ")";
  } else if (of_new) {
    verdict = Verdict::failed;
    note = of_new->text + (of_base ? " (the base fails too)" : "");
  } else if (seconds[new_side] == 0) {
    verdict = Verdict::removed;
  } else if (of_base) {
    verdict = Verdict::inconclusive;
    note = "the base failed: " + of_base->text;
  } else if (seconds[base_side] == 0) {
    verdict = Verdict::added;
  } else {
    return true;
  }
  return false;
}

void Finding::leave_open(const std::string& reason, bool looks_slower) {
  verdict = Verdict::inconclusive;
  is_suspect = looks_slower;
  note = (looks_slower ? "it looks slower, but that is not confirmed: " : "") + reason;
}

int64_t Findings::count(Verdict verdict) const {
  return std::ranges::count(benchmarks, verdict, &Finding::verdict);
}

int64_t Findings::count_choices(size_t side, std::string_view source) const {
  return std::ranges::count_if(benchmarks,
                               [&](const Finding& one) { return one.choices[side].source == source; });
}

bool Findings::is_moot() const {
  return compares_tables && std::ranges::all_of(benchmarks, [](const Finding& one) {
           return one.choices[base_side].is_alike(one.choices[new_side]);
         });
}

bool Findings::has_suspect() const { return std::ranges::any_of(benchmarks, &Finding::is_suspect); }

Result Findings::result() const {
  if (count(Verdict::failed) + count(Verdict::slower) > 0) return Result::fail;
  return count(Verdict::inconclusive) > 0 || is_moot() ? Result::inconclusive : Result::pass;
}

}  // namespace temper::gate
