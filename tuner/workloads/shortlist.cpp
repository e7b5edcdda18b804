#include "tuner/workloads/shortlist.h"

#include <algorithm>
#include <array>

#include "measure/problem.h"

namespace temper::tuner {

Suite keep_shortlist(const Scope& scope, Suite& suite, const std::unordered_set<std::string>& known,
                     double seconds, const ProgressCallback& progress) {
  constexpr double most_workloads_a_second = 100;  // Each needs a worker's inputs, and some trials.
  const auto room = static_cast<size_t>(
      suite.size() <= least_shortlist ? 2 * least_shortlist
                                      : std::clamp<double>(seconds * most_workloads_a_second,
                                                           least_shortlist / 2.0, 2 * max_suite_workloads));

  std::array<std::vector<std::pair<double, size_t>>, 2> by_weight;  // The new ones, and the known.
  for (size_t i = 0; const SuiteItem& item : suite) {
    const double weight = static_cast<double>(item.count) *
                          measure::guess_for(item.workload.cost(), item.workload.tensor_bytes()).call_seconds;
    by_weight[!known.empty() && known.contains(item.workload.key()) ? 1 : 0].emplace_back(-weight, i++);
  }
  enum class Fate : uint8_t { unreached, taken, left_out };
  std::vector<Fate> fates(suite.size(), Fate::unreached);
  const auto take = [&](size_t i) {
    fates[i] = why_left_out(scope, suite[i].workload) ? Fate::left_out : Fate::taken;
    return fates[i] == Fate::taken;
  };
  for (auto& order : by_weight) {
    std::ranges::sort(order);
    size_t next = 0;
    for (size_t taken = 0; taken < room / 2 && next < order.size(); ++next)
      taken += take(order[next].second) ? 1 : 0;
    const size_t step = (order.size() - next) / std::max<size_t>(room / 2, 1) + 1;
    for (size_t left = order.size(); left > next; left -= std::min(step, left)) take(order[left - 1].second);
  }

  Suite taken;
  size_t unreached = 0;
  for (size_t i = 0; i < fates.size(); ++i) {
    if (fates[i] == Fate::taken) taken.push_back(std::move(suite[i]));
    if (fates[i] == Fate::unreached && unreached++ != i) suite[unreached - 1] = std::move(suite[i]);
  }
  if (const int64_t left_out = std::ranges::count(fates, Fate::left_out); left_out > 0)
    progress.message("note: left out, since the flags leave them no implementation: {}",
                     counted(left_out, "workload"));
  suite.resize(unreached);
  return std::exchange(suite, std::move(taken));
}

}  // namespace temper::tuner
