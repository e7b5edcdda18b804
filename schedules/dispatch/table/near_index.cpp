#include "schedules/dispatch/table/near_index.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <cmath>
#include <numeric>

namespace temper::inline schedules {
namespace {

constexpr size_t leaf_items = 16;

struct Outline {
  std::string pattern;  // The key, with a newline for each size.
  std::vector<float> sizes;
};

// A size starts a word, or follows the x after another size.
Outline outline_of(const std::string& key) {
  Outline outline;
  outline.pattern.reserve(key.size());
  outline.sizes.reserve(key.size() / 2);
  for (size_t i = 0; i < key.size();) {
    const std::string& before = outline.pattern;
    if (std::isdigit(static_cast<unsigned char>(key[i])) == 0 ||
        !(before.ends_with(' ') || before.ends_with("\nx"))) {
      outline.pattern += key[i] == '\n' ? ' ' : key[i];
      ++i;
      continue;
    }
    float size = 0;
    for (; std::isdigit(static_cast<unsigned char>(key[i])) != 0; ++i)
      size = 10 * size + static_cast<float>(key[i] - '0');
    outline.sizes.push_back(size == 0 ? -2 * near_distance : std::log2(size));
    outline.pattern += '\n';
  }
  return outline;
}

}  // namespace

// Arranges the items that `order` names, which are to lie from `first` on.
void NearIndex::Forest::make_tree(std::span<size_t> order, size_t first) {
  if (order.size() <= leaf_items) return;
  const auto along = [&](size_t axis) {
    return [this, axis](size_t item) { return sizes[item * rank + axis]; };
  };
  const size_t middle = order.size() / 2;
  float widest = -1;
  for (size_t axis = 0; axis < rank; ++axis) {
    const auto [least, most] = std::ranges::minmax(order, {}, along(axis));
    if (const float width = along(axis)(most) - along(axis)(least); width > widest) {
      widest = width;
      axes[first + middle] = axis;
    }
  }
  std::ranges::nth_element(order, order.begin() + middle, {}, along(axes[first + middle]));
  make_tree(order.first(middle), first);
  make_tree(order.subspan(middle + 1), first + middle + 1);
}

void NearIndex::Forest::rebuild_last(size_t count) {
  if (count <= leaf_items || rank == 0) return;
  const size_t first = keys.size() - count;
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), first);
  make_tree(order, first);
  std::vector<float> moved_sizes(count * rank);
  std::vector<std::string> moved_keys(count);
  for (size_t i = 0; i < count; ++i) {
    std::copy_n(&sizes[order[i] * rank], rank, &moved_sizes[i * rank]);
    moved_keys[i] = std::move(keys[order[i]]);
  }
  std::ranges::copy(moved_sizes, &sizes[first * rank]);
  std::ranges::move(moved_keys, &keys[first]);
}

struct NearIndex::Query {
  const Forest& forest;
  std::vector<float> wanted;
  size_t count;
  std::vector<std::pair<float, size_t>> found;  // Squared distances, in order, and their items.
  float bound = near_distance * near_distance;

  std::span<const float> sizes_of(size_t item) const {
    return {forest.sizes.data() + item * forest.rank, forest.rank};
  }

  void consider(size_t item) {
    const std::span<const float> sizes = sizes_of(item);
    float square = 0;
    for (size_t i = 0; i < sizes.size(); ++i) square += (wanted[i] - sizes[i]) * (wanted[i] - sizes[i]);
    if (square > bound) return;
    // Of two that are as near, the larger, whatever order they were added in.
    const auto place = std::ranges::find_if(found, [&](const auto& other) {
      return square != other.first ? square < other.first
                                   : std::ranges::lexicographical_compare(sizes_of(other.second), sizes);
    });
    found.emplace(place, square, item);
    if (found.size() > count) found.pop_back();
    if (found.size() == count) bound = found.back().first;
  }

  void search(size_t first, size_t end) {
    if (end - first <= leaf_items || forest.rank == 0) {
      for (size_t item = first; item < end; ++item) consider(item);
      return;
    }
    const size_t middle = first + (end - first) / 2;
    const float gap = wanted[forest.axes[middle]] - sizes_of(middle)[forest.axes[middle]];
    gap < 0 ? search(first, middle) : search(middle + 1, end);
    if (gap * gap > bound) return;
    consider(middle);
    gap < 0 ? search(middle + 1, end) : search(first, middle);
  }
};

void NearIndex::add(const std::string& key) {
  const Outline outline = outline_of(key);
  Forest& forest = by_pattern_[outline.pattern];
  forest.rank = outline.sizes.size();
  forest.sizes.insert(forest.sizes.end(), outline.sizes.begin(), outline.sizes.end());
  forest.axes.push_back(0);
  forest.keys.push_back(key);
  forest.rebuild_last(size_t{1} << std::countr_zero(forest.keys.size()));
}

std::vector<Near> NearIndex::nearest(const std::string& key, size_t count) const {
  Outline outline = outline_of(key);
  const auto forest = by_pattern_.find(outline.pattern);
  if (forest == by_pattern_.end()) return {};
  const std::vector<std::string>& keys = forest->second.keys;
  Query query{forest->second, std::move(outline.sizes), count};
  for (size_t first = 0; first < keys.size(); first += std::bit_floor(keys.size() - first))
    query.search(first, first + std::bit_floor(keys.size() - first));
  std::vector<Near> result;
  result.reserve(query.found.size());
  for (const auto& [square, item] : query.found) result.push_back({keys[item], std::sqrt(square)});
  return result;
}

std::optional<std::vector<std::string>> NearIndex::between(const std::string& least,
                                                           const std::string& largest) const {
  const auto at_most = [](std::span<const float> left, std::span<const float> right) {
    return std::ranges::equal(left, right, std::less_equal<>());
  };
  const Outline low = outline_of(least);
  const Outline high = outline_of(largest);
  if (low.pattern != high.pattern || !at_most(low.sizes, high.sizes)) return std::nullopt;
  std::vector<std::string> found;
  const auto place = by_pattern_.find(low.pattern);
  if (place == by_pattern_.end()) return found;
  const Forest& forest = place->second;
  for (size_t item = 0; item < forest.keys.size(); ++item) {
    const auto sizes = std::span(forest.sizes).subspan(item * forest.rank, forest.rank);
    if (at_most(low.sizes, sizes) && at_most(sizes, high.sizes)) found.push_back(forest.keys[item]);
  }
  return found;
}

}  // namespace temper::inline schedules
