// The interface of a search over one space of knobs: it proposes a point, and is told its time. It measures
// nothing itself, so the same code runs live and on recorded spaces.
#pragma once

#include <memory>

#include "schedules/dispatch/space.h"

namespace temper::tuner {

// The time of a point, or nothing if it failed.
struct Observation {
  Knobs point;
  std::optional<double> seconds;
};

// What the same knobs did on another shape, device or build. Its knobs and values need not all be this
// space's.
using Record = std::vector<Observation>;

// In a hurry, a search does not refit its model, and proposes the next best of the points that it has scored.
enum class Effort : uint8_t { full, hurried };

// Chooses which points of one space to try.
class Search {
 public:
  virtual ~Search() = default;

  // A point that is worth trying, and has been neither proposed nor observed. Nothing once there is none.
  virtual std::optional<Knobs> propose(Effort effort) = 0;

  // Points that this search never proposed are told too: the defaults, and the trials of earlier runs.
  virtual void observe(const Observation& observation) = 0;

  // The fraction of the best time so far that one more trial is expected to save. A blind search can't say.
  virtual std::optional<double> expected_gain() const { return std::nullopt; }
};

struct SearchOptions {
  std::string name = "model";
  uint64_t seed = 0;
  // Asked when it is first needed, and again now and then, since near shapes are being tuned meanwhile.
  std::function<std::vector<Record>()> records = [] { return std::vector<Record>(); };
};

Names search_names();

// The space must outlive the search.
std::unique_ptr<Search> make_search(const Space& space, const SearchOptions& options);

}  // namespace temper::tuner
