#include "schedules/dispatch/table/near_index.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <cmath>
#include <numeric>

namespace temper::inline schedules {
namespace {

constexpr size_t leaf_items = 16;

// So that, at the same sizes, an entry whose inputs are views as this workload's are comes first.
constexpr float distance_of_a_view = 0.125;

struct Outline {
  std::string pattern;       // The key, with a newline for each size, and with no strides.
  std::vector<float> sizes;  // And last, how many of its inputs are views.
};

// Whether the numbers in a word of a key are sizes, which may follow a model's dimensions. Those of a tensor
// come before any colon, and an attribute's after its name.
bool holds_sizes(std::string_view word) {
  return (!word.empty() && std::isdigit(static_cast<unsigned char>(word.front())) != 0) ||
         word.starts_with("shape=") || word.starts_with("starts=") || word.starts_with("ends=");
}

void add_word(Outline& outline, std::string_view word) {
  const size_t end_of_sizes = holds_sizes(word) ? std::min(word.find(':'), word.size()) : 0;
  const auto is_size = [&](size_t i) {
    return i < end_of_sizes && std::isdigit(static_cast<unsigned char>(word[i])) != 0;
  };
  for (size_t i = 0; i < word.size();) {
    if (!is_size(i)) {
      outline.pattern += word[i] == '\n' ? ' ' : word[i];
      ++i;
      continue;
    }
    float size = 0;
    for (; is_size(i); ++i) size = 10 * size + static_cast<float>(word[i] - '0');
    outline.sizes.push_back(size == 0 ? -2 * near_distance : std::log2(size));
    outline.pattern += '\n';
  }
  outline.pattern += ' ';
}

// Strides follow from sizes, or from the room that a cache has. They rule a kernel out, if at all, through
// its condition, which is asked again of a borrowed entry.
Outline outline_of(std::string_view key) {
  Outline outline;
  outline.pattern.reserve(key.size() + 1);
  outline.sizes.reserve(key.size() / 2 + 1);
  float views = 0;
  for (size_t start = 0; start <= key.size();) {
    const std::string_view word = key.substr(start, key.find(' ', start) - start);
    if (word.find("_strides=") == std::string_view::npos) {
      add_word(outline, word);
    } else {
      views += distance_of_a_view;
    }
    start += word.size() + 1;
  }
  outline.sizes.push_back(views);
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
  if (count <= leaf_items) return;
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
    for (size_t i = 0; i < sizes.size() && square <= bound; ++i) {
      bool counts = wanted[i] != sizes[i];
      for (size_t j = 0; counts && j < i; ++j) counts = wanted[j] != wanted[i] || sizes[j] != sizes[i];
      if (counts) square += (wanted[i] - sizes[i]) * (wanted[i] - sizes[i]);
    }
    if (square > bound) return;
    // Of two that are as near, the larger, whatever order they were added in.
    const auto place = std::ranges::find_if(found, [&](const auto& other) {
      if (square != other.first) return square < other.first;
      if (std::ranges::equal(sizes_of(other.second), sizes))
        return forest.keys[other.second] < forest.keys[item];
      return std::ranges::lexicographical_compare(sizes_of(other.second), sizes);
    });
    found.emplace(place, square, item);
    if (found.size() > count) found.pop_back();
    if (found.size() == count) bound = found.back().first;
  }

  void search(size_t first, size_t end) {
    if (end - first <= leaf_items) {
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
