// Failed candidates, by cause.
#include "bench/report/sections.h"

namespace temper::bench {
namespace {

constexpr size_t most_failure_examples = 50;  // Of a cause.
constexpr size_t longest_failure_detail = 600;

// Two failures have one cause if their messages differ only in numbers: the element, the value, the limit.
std::string without_numbers(std::string_view detail) {
  std::string pattern;
  for (const std::string& word : words(detail)) {
    const bool is_number = word.find_first_of("0123456789") != std::string::npos;
    if (!(is_number && pattern.ends_with("#"))) pattern += " " + (is_number ? "#" : word);
  }
  return pattern;
}

class FailureCauses {
 public:
  void add(const WorkloadEvidence& workload, const std::string& status, const std::string& candidate,
           const std::string& whole_detail) {
    const std::string detail = whole_detail.substr(0, longest_failure_detail);
    Cause& cause = causes_[{status, without_numbers(detail)}];
    ++cause.count;
    cause.workloads.insert(&workload);
    cause.impls.insert(candidate.substr(0, candidate.find(' ')));
    if (cause.examples.size() == most_failure_examples) return;
    cause.examples.push_back(workload.heading());
    cause.examples.back().update({{"candidate", candidate}, {"detail", detail}});
  }

  Json rows() const {
    Json rows = Json::array();
    for (const auto& [name, cause] : causes_) {
      rows.push_back({{"status", name.first},
                      {"count", cause.count},
                      {"workloads", cause.workloads.size()},
                      {"impls", cause.impls},
                      {"examples", cause.examples}});
    }
    return rows;
  }

 private:
  struct Cause {
    int64_t count = 0;
    std::set<const WorkloadEvidence*> workloads;
    std::set<std::string> impls;
    std::vector<Json> examples;
  };

  std::map<std::pair<std::string, std::string>, Cause> causes_;
};

}  // namespace

void add_failures(Json& json, const MachineEvidence& machine) {
  FailureCauses causes;
  for (const auto& [id, workload] : machine.workloads) {
    for (const tuner::BenchResult& result : workload.latest.results) {
      if (!result.failure.empty()) causes.add(workload, "in bench", result.candidate, result.failure);
    }
    if (!workload.search) continue;
    for (const measure::Trial& trial : workload.search->failures) {
      causes.add(workload, replace_all(name_of(trial.outcome.status), "_", " "), trial.candidate.text(),
                 trial.outcome.detail);
    }
  }
  json["failures"] = causes.rows();
}

}  // namespace temper::bench
