#include "tuner/problems/recorded/replay.h"

#include <algorithm>
#include <cmath>

namespace temper::tuner {

std::vector<size_t> replay(const Record& record, const RecordedSpace& space, const SearchOptions& options,
                           size_t trials) {
  const std::unique_ptr<Search> search = make_search(space.space(), options);
  std::vector<size_t> rows;
  while (rows.size() < trials) {
    const std::optional<Knobs> point = search->propose(Effort::full);
    if (!point) break;
    search->observe(record[rows.emplace_back(space.row_of(*point).value())]);
  }
  return rows;
}

double replay_score(const Record& record, std::span<const size_t> rows) {
  double optimum = HUGE_VAL;
  double found = HUGE_VAL;
  for (const Observation& row : record) optimum = std::min(optimum, row.seconds.value_or(HUGE_VAL));
  for (const size_t row : rows) found = std::min(found, record[row].seconds.value_or(HUGE_VAL));
  return optimum / found;
}

}  // namespace temper::tuner
