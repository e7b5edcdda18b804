// A space that was measured before, as CSV: a column for each knob, and then `time_ms`, which is empty where
// the point failed. A point that has no row is not valid.
#pragma once

#include <unordered_map>

#include "core/system/file.h"
#include "tuner/search/grid.h"
#include "tuner/search/search.h"

namespace temper::tuner {

constexpr int64_t max_recorded_bytes = 100'000'000;
constexpr size_t max_recorded_rows = 1'000'000;
constexpr size_t max_recorded_knobs = 64;

// Rows in the file's order. Every point has every knob; a blank cell is the empty word.
Record read_record(const Path& path);

// The columns are the knobs of any point, with `first` before the rest.
std::string record_text(const Record& record, const std::string& first);

// The space of a record's points. It knows nothing of their times.
class RecordedSpace {
 public:
  // Rejects a record that has a point twice.
  explicit RecordedSpace(const Record& record);
  RecordedSpace(const RecordedSpace&) = delete;
  RecordedSpace& operator=(const RecordedSpace&) = delete;

  const Space& space() const { return space_; }
  std::optional<size_t> row_of(const Knobs& point) const;

 private:
  Places places_of(const Knobs& point) const;

  Space space_;
  std::unordered_map<Places, size_t, PlacesHash> rows_;
};

}  // namespace temper::tuner
