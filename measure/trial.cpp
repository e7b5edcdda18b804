#include "measure/trial.h"

#include <algorithm>
#include <array>

#include "core/error.h"

namespace temper::measure {
namespace {

// In the order of the enumerators. Stores hold these words.
constexpr std::array<std::string_view, 6> status_names{"ok",      "rejected",  "wrong",
                                                       "crashed", "timed_out", "pruned"};

}  // namespace

std::string_view name_of(Status status) { return status_names.at(static_cast<size_t>(status)); }

Status parse_status(std::string_view name) {
  const auto* found = std::ranges::find(status_names, name);
  if (found == status_names.end()) reject("{} is not the status of a trial", quote(name));
  return static_cast<Status>(found - status_names.begin());
}

std::string Outcome::text() const {
  return replace_all(name_of(status), "_", " ") + (ok() ? "" : ": " + detail);
}

}  // namespace temper::measure
