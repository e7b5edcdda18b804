// Finds the workloads whose shapes are nearest to another's.
//
// Two look-up keys are comparable if they differ only in sizes and strides: ops, ranks, dtypes and the other
// attributes are the same. Their distance is Euclidean over the sizes' base-2 logarithms, so doubling one
// size is a distance of 1. A size that several tensors share, such as a batch's, counts once.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace temper::inline schedules {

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

  // The keys whose every size is from that of `least` to that of `largest`. Nothing if those two are not
  // comparable, or not in that order.
  std::optional<std::vector<std::string>> between(const std::string& least, const std::string& largest) const;

 private:
  // A row of k-d trees, one for each set bit of the count, so that adding stays cheap. In a tree, the middle
  // item splits the others.
  struct Forest {
    size_t rank = 0;
    std::vector<float>
        sizes;  // `rank` for each item. They are together, since a search is bound by cache misses.
    std::vector<size_t> axes;  // That each item splits along.
    std::vector<std::string> keys;

    void make_tree(std::span<size_t> order, size_t first);
    void rebuild_last(size_t count);
  };
  struct Query;

  std::unordered_map<std::string, Forest> by_pattern_;
};

}  // namespace temper::inline schedules
