#include "schedules/dispatch/near_index.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <cmath>
#include <span>

namespace temper {
namespace {

using Item = NearIndex::Item;

constexpr size_t leaf_items = 16;

struct Outline {
  std::string pattern;  // The key without its sizes.
  NearIndex::Sizes sizes;
};

// A size starts a word, or follows the x after another size.
Outline outline_of(const std::string& key) {
  Outline outline;
  for (size_t i = 0; i < key.size();) {
    const std::string& before = outline.pattern;
    if (std::isdigit(static_cast<unsigned char>(key[i])) == 0 ||
        !(before.ends_with(' ') || before.ends_with("#x"))) {
      outline.pattern += key[i++];
      continue;
    }
    float size = 0;
    for (; std::isdigit(static_cast<unsigned char>(key[i])) != 0; ++i)
      size = 10 * size + static_cast<float>(key[i] - '0');
    outline.sizes.push_back(size == 0 ? -2 * near_distance : std::log2(size));
    outline.pattern += '#';
  }
  return outline;
}

// The middle item splits the others along the axis on which they spread most, and remembers that axis.
void make_tree(std::span<Item> items) {
  if (items.size() <= leaf_items || items.front().sizes.empty()) return;
  size_t axis = 0;
  float widest = 0;
  for (size_t i = 0; i < items.front().sizes.size(); ++i) {
    const auto [least, most] =
        std::ranges::minmax_element(items, {}, [i](const Item& item) { return item.sizes[i]; });
    if (const float width = most->sizes[i] - least->sizes[i]; width > widest)
      std::tie(axis, widest) = std::pair(i, width);
  }
  const size_t middle = items.size() / 2;
  std::ranges::nth_element(items, items.begin() + middle, {},
                           [axis](const Item& item) { return item.sizes[axis]; });
  items[middle].axis = axis;
  make_tree(items.first(middle));
  make_tree(items.subspan(middle + 1));
}

struct NearQuery {
  NearIndex::Sizes sizes;
  size_t count;
  std::vector<std::pair<float, const Item*>> found;  // By squared distance.

  float bound() const { return found.size() < count ? near_distance * near_distance : found.back().first; }

  void consider(const Item& item) {
    float square = 0;
    for (size_t i = 0; i < sizes.size(); ++i)
      square += (sizes[i] - item.sizes[i]) * (sizes[i] - item.sizes[i]);
    if (square > bound()) return;
    // Of two that are as near, the larger, whatever order they were added in.
    const auto place = std::ranges::find_if(found, [&](const auto& other) {
      return square != other.first ? square < other.first : item.sizes > other.second->sizes;
    });
    found.emplace(place, square, &item);
    if (found.size() > count) found.pop_back();
  }

  void search(std::span<const Item> tree) {
    if (tree.size() <= leaf_items || sizes.empty()) {
      for (const Item& item : tree) consider(item);
      return;
    }
    const size_t middle = tree.size() / 2;
    const float gap = sizes[tree[middle].axis] - tree[middle].sizes[tree[middle].axis];
    search(gap < 0 ? tree.first(middle) : tree.subspan(middle + 1));
    if (gap * gap > bound()) return;
    consider(tree[middle]);
    search(gap < 0 ? tree.subspan(middle + 1) : tree.first(middle));
  }
};

}  // namespace

void NearIndex::add(const std::string& key) {
  Outline outline = outline_of(key);
  std::vector<Item>& items = by_pattern_[outline.pattern];
  items.push_back({std::move(outline.sizes), key});
  make_tree(std::span(items).last(size_t{1} << std::countr_zero(items.size())));
}

std::vector<Near> NearIndex::nearest(const std::string& key, size_t count) const {
  Outline outline = outline_of(key);
  const auto items = by_pattern_.find(outline.pattern);
  if (items == by_pattern_.end()) return {};
  NearQuery query{std::move(outline.sizes), count};
  for (std::span rest = items->second; !rest.empty(); rest = rest.subspan(std::bit_floor(rest.size())))
    query.search(rest.first(std::bit_floor(rest.size())));
  std::vector<Near> result;
  result.reserve(query.found.size());
  for (const auto& [square, item] : query.found) result.push_back({item->key, std::sqrt(square)});
  return result;
}

}  // namespace temper
