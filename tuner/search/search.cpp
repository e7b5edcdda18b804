#include "tuner/search/search.h"

#include "core/error.h"
#include "tuner/search/grid.h"
#include "tuner/search/model_search.h"

namespace temper::tuner {
namespace {

// Visits every point once, in order or shuffled, and learns nothing on the way.
class BlindSearch final : public Search {
 public:
  BlindSearch(const Space& space, std::optional<uint64_t> shuffle_seed) : grid_(space, shuffle_seed) {}

  std::optional<Knobs> propose(Effort /*effort*/) override {
    while (const std::optional<Places> places = grid_.draw()) {
      if (!observed_.contains(*places)) return grid_.space().point(*places);
    }
    return std::nullopt;
  }

  void observe(const Observation& observation) override { observed_.insert(grid_.locate(observation.point)); }

 private:
  Grid grid_;
  PlacesSet observed_;
};

}  // namespace

Names search_names() { return {"model", "random", "exhaustive"}; }

std::unique_ptr<Search> make_search(const Space& space, const SearchOptions& options) {
  if (options.name == "model") return make_model_search(space, options);
  if (options.name == "random") return std::make_unique<BlindSearch>(space, options.seed);
  if (options.name == "exhaustive") return std::make_unique<BlindSearch>(space, std::nullopt);
  reject("{}", unknown_name("search", options.name, search_names()));
}

}  // namespace temper::tuner
