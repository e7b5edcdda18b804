#include "tuner/search/search.h"

#include <bit>
#include <unordered_set>

#include "core/arithmetic.h"
#include "core/error.h"

namespace temper {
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

// Visits every point once, in order or shuffled, and learns nothing on the way.
class Sweep final : public Search {
 public:
  Sweep(const Space& space, std::optional<uint64_t> shuffle_seed)
      : space_(space), shuffle_seed_(shuffle_seed) {}

  std::optional<Knobs> propose() override {
    Knobs point;
    for (const uint64_t size = space_.size(); next_ < size;) {
      const uint64_t index = next_++;
      point = space_.point(shuffle_seed_ ? permute(index, size, *shuffle_seed_) : index, std::move(point));
      if (space_.worth_trying(point) && !observed_.contains(point.text())) return point;
    }
    return std::nullopt;
  }

  void observe(const Knobs& point, std::optional<double> /*seconds*/) override {
    observed_.insert(point.text());
  }

 private:
  const Space& space_;
  std::optional<uint64_t> shuffle_seed_;
  uint64_t next_ = 0;
  std::unordered_set<std::string> observed_;
};

}  // namespace

Names search_names() { return {"random", "exhaustive"}; }

std::unique_ptr<Search> make_search(std::string_view name, const Space& space, uint64_t seed) {
  if (name == "random") return std::make_unique<Sweep>(space, seed);
  if (name == "exhaustive") return std::make_unique<Sweep>(space, std::nullopt);
  reject("{}", unknown_name("search", name, search_names()));
}

}  // namespace temper
