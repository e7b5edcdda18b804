// Finds the workloads whose shapes are nearest to another's.
//
// Two look-up keys are comparable if they differ only in sizes: ops, ranks, dtypes and attributes are the
// same. Their distance is Euclidean over the sizes' base-2 logarithms, so doubling one size is a distance
// of 1.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

namespace temper {

// One size may be nearly six times as large, or six may each be twice as large.
constexpr float near_distance = 2.5;

struct Near {
  std::string key;
  float distance;
};

class NearIndex {
 public:
  void add(const std::string& key);

  // Up to `count` keys within `near_distance`, nearest first. The key itself is among them if it was added.
  std::vector<Near> nearest(const std::string& key, size_t count) const;

  using Sizes = std::vector<float>;

  struct Item {
    Sizes sizes;
    std::string key;
    size_t axis = 0;
  };

 private:
  // Each list is a row of k-d trees, one for each set bit of its length, so that adding stays cheap.
  std::unordered_map<std::string, std::vector<Item>> by_pattern_;
};

}  // namespace temper
