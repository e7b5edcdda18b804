// Brace expansion, with which one line of a suite stands for many workloads.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace temper::inline schedules {

// A line with groups in braces, standing for every combination of their values.
// `{1,2,4..8}` is a group, `{m=1,2}` is a named one, and `{m}` repeats m's value. The first group varies
// slowest.
class Expansion {
 public:
  // Rejects a line with more than `limit` combinations, without making any.
  Expansion(std::string_view line, int64_t limit);

  int64_t size() const { return size_; }
  std::string at(int64_t index) const;

  // Combinations in which one group's value counts up from `first`, and the others' stay the same.
  struct Run {
    int64_t first;
    int64_t count;
    int64_t index = 0;  // Of the first of them, and from one to the next.
    int64_t stride = 1;
  };

  // Every combination, in runs along the group that has the longest.
  std::vector<Run> runs() const;

 private:
  struct Group {
    std::string name;
    std::vector<Run> runs;
    int64_t count = 0;
  };
  struct Piece {
    std::string text_before;
    size_t group;
  };

  size_t add_group(std::string_view inside, int64_t limit);

  std::vector<Group> groups_;
  std::vector<Piece> pieces_;
  std::string text_after_;
  int64_t size_ = 1;
};

}  // namespace temper::inline schedules
