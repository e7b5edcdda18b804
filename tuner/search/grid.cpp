#include "tuner/search/grid.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/arithmetic.h"

namespace temper::tuner {
namespace {

// A random permutation of [0, size) that takes no memory: a Feistel network over the enclosing power of four,
// applied again while it lands outside.
uint64_t permute(uint64_t index, uint64_t size, uint64_t seed) {
  const auto half = static_cast<int>((std::bit_width(size) + 1) / 2);
  const uint64_t mask = (uint64_t{1} << half) - 1;
  do {
    uint64_t left = index >> half;
    uint64_t right = index & mask;
    for (uint64_t round = 0; round < 6; ++round) {
      left = std::exchange(right, left ^ (random_bits(seed, right * 8 + round) & mask));
    }
    index = left << half | right;
  } while (index >= size);
  return index;
}

}  // namespace

size_t PlacesHash::operator()(const Places& places) const {
  uint64_t hash = 0;
  for (const uint32_t place : places) hash = scramble(hash + place + 1);
  return hash;
}

Grid::Grid(const Space& space, std::optional<uint64_t> shuffle_seed)
    : space_(space), shuffle_seed_(shuffle_seed) {}

Places Grid::locate(const Knobs& point) const {
  Places places(space_.knobs.size(), nowhere);
  for (size_t i = 0; i < places.size(); ++i) {
    const Knob& knob = space_.knobs[i];
    if (!point.has(knob.name)) continue;
    if (const auto found = std::ranges::find(knob.values, point.at(knob.name)); found != knob.values.end())
      places[i] = found - knob.values.begin();
  }
  return places;
}

bool Grid::worth_trying(const Places& places) {
  if (!cost_limit_) cost_limit_ = space_.cost_limit();
  return space_.worth_trying(places, *cost_limit_);
}

std::optional<Places> Grid::draw(uint64_t most_looks) {
  for (const uint64_t size = space_.size(); drawn_ < size && most_looks > 0; --most_looks) {
    const uint64_t index = drawn_++;
    Places places = space_.places(shuffle_seed_ ? permute(index, size, *shuffle_seed_) : index);
    if (worth_trying(places)) return places;
  }
  return std::nullopt;
}

std::vector<Places> Grid::neighbours(const Places& places) const {
  constexpr int64_t short_list = 32;
  std::vector<Places> found;
  for (size_t i = 0; i < places.size(); ++i) {
    const int64_t count = std::ssize(space_.knobs[i].values);
    const bool is_long = count > short_list;
    for (int64_t step = 1; step < count; step += is_long ? step : 1) {
      for (const int64_t place : {places[i] - step, places[i] + step}) {
        if (place >= 0 && place < count) found.emplace_back(places)[i] = place;
      }
    }
  }
  return found;
}

}  // namespace temper::tuner
