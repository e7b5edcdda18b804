#include "kernels/cpu/quantized/word_schedule.h"

#include <algorithm>
#include <array>
#include <limits>
#include <span>
#include <vector>

namespace temper::cpu {
namespace {

// In hundredths of a cycle for each vector of sums, on a Zen 3: a step of each list, and a word of the tiles
// for any weights.
constexpr std::array<int64_t, schedule_lists> scheduled_step_costs{360, 200, 125, 140};
constexpr int64_t widened_word_cost = 155;

// Adds the steps of the group that starts at `word`, and gives its count of words.
int64_t add_group_steps(WordGroup group, int64_t word,
                        std::array<std::vector<ScheduleEntry>, schedule_lists>& lists) {
  const auto number = static_cast<int64_t>(group);
  const int64_t list = std::min(number, schedule_lists - 1);
  const auto step = static_cast<ScheduleEntry>(word * terms_in_word + number - list);
  lists[list].push_back(step);
  if (group == WordGroup::halved) lists[list].push_back(step + 1);
  return words_in_group[number];
}

}  // namespace

std::optional<int64_t> WordSchedule::write(uint32_t* words, int64_t width, void* to) const {
  if (length_ * terms_in_word > std::numeric_limits<ScheduleEntry>::max()) return std::nullopt;
  std::vector<WordGroup> groups(length_);
  std::array<std::vector<ScheduleEntry>, schedule_lists> lists;
  std::vector<ScheduleEntry> schedule;
  int64_t saving = segments_ * length_ * widened_word_cost;
  for (int64_t segment = 0; segment < segments_; ++segment) {
    tiles_->group_words(words + segment * length_ * width, width, length_, groups.data());
    for (int64_t word = 0; word < length_;) word += add_group_steps(groups[word], word, lists);
    const int64_t start = std::ssize(schedule);
    schedule.resize(start + schedule_lists);
    for (int64_t list = 0; list < schedule_lists; ++list) {
      schedule.insert(schedule.end(), lists[list].begin(), lists[list].end());
      schedule[start + list] = static_cast<ScheduleEntry>(std::ssize(schedule) - start);
      saving -= std::ssize(lists[list]) * scheduled_step_costs[list];
      lists[list].clear();
    }
  }
  const std::span<const std::byte> written = std::as_bytes(std::span(schedule));
  if (std::ssize(written) > bytes()) return std::nullopt;
  std::ranges::copy(written, static_cast<std::byte*>(to));
  return saving * width;
}

}  // namespace temper::cpu
