#include "tuner/shards/partition.h"

#include <algorithm>
#include <numeric>
#include <queue>
#include <unordered_map>

#include "measure/problem.h"

namespace temper::tuner {
namespace {

struct Load {
  double trial_seconds = 0;
  double model_seconds = 0;  // Of all its calls in one run of the model.
};

// Half of a budget may go on first trials, and the rest goes by each workload's part of the model's time.
std::vector<double> shares_of(const std::vector<Load>& loads) {
  Load total;
  for (const Load& load : loads)
    total = {total.trial_seconds + load.trial_seconds, total.model_seconds + load.model_seconds};
  std::vector<double> shares(loads.size());
  std::ranges::transform(loads, shares.begin(), [&](const Load& load) {
    return load.trial_seconds / total.trial_seconds + load.model_seconds / total.model_seconds;
  });
  return shares;
}

// The largest first, each to the shard that has least so far.
std::vector<int64_t> deal_out(const std::vector<double>& shares, int64_t shards) {
  std::vector<size_t> order(shares.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater<>(), [&](size_t i) { return shares[i]; });
  using Holding = std::pair<double, int64_t>;
  std::priority_queue<Holding, std::vector<Holding>, std::greater<>> holdings;
  for (int64_t shard = 0; shard < shards; ++shard) holdings.emplace(0, shard);
  std::vector<int64_t> owners(shares.size());
  for (const size_t i : order) {
    const auto [held, shard] = holdings.top();
    holdings.pop();
    holdings.emplace(held + shares[i], shard);
    owners[i] = shard;
  }
  return owners;
}

}  // namespace

std::vector<Suite> partition_suite(const Suite& suite, int64_t shards) {
  std::unordered_map<std::string, size_t> numbers;
  std::vector<size_t> workload_of;
  std::vector<Load> loads;
  for (const SuiteItem& item : suite) {
    const measure::Guess guess = measure::guess_for(item.workload.cost(), item.workload.tensor_bytes());
    const auto [known, is_new] = numbers.try_emplace(item.workload.key(), loads.size());
    if (is_new) loads.push_back({guess.trial_seconds});
    loads[known->second].model_seconds += static_cast<double>(item.count) * guess.call_seconds;
    workload_of.push_back(known->second);
  }
  const std::vector<int64_t> owners = deal_out(shares_of(loads), shards);
  std::vector<Suite> parts(shards);
  for (size_t i = 0; i < suite.size(); ++i) parts[owners[workload_of[i]]].push_back(suite[i]);
  return parts;
}

}  // namespace temper::tuner
