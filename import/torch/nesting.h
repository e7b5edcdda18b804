// Counts each call in a trace once, though `aten::linear` holds `aten::addmm`.
//
// Only their times say which events hold which, and versions of PyTorch write them in different orders. So a
// window of events is sorted. The outermost that temper can run counts, and hides what it holds.
#pragma once

#include <map>

#include "import/tally.h"

namespace temper::importer {

struct TraceEvent {
  int64_t start_ns;
  int64_t end_ns;
  Tally::Outcome outcome;
  uint16_t name_hash;
  bool defers;  // What it holds says better what ran.
};

class Nesting {
 public:
  explicit Nesting(Tally& tally) : tally_(tally) {}

  void add(const std::string& thread, const TraceEvent& event);
  void finish();

 private:
  struct Open {
    TraceEvent event;
    size_t first_inside;  // In `undecided`.
    bool holds_workload = false;
    bool yields = false;
  };

  struct Thread {
    std::vector<TraceEvent> waiting;
    std::vector<Open> open;
    std::vector<Tally::Outcome> undecided;  // They count unless an open event hides them.
    int64_t latest_start_ns = INT64_MIN;
  };

  void settle(Thread& thread, size_t events);
  void close(Thread& thread);
  void count_undecided(Thread& thread);

  Tally& tally_;
  std::map<std::string, Thread> threads_;
  size_t waiting_ = 0;
  size_t open_ = 0;
};

}  // namespace temper::importer
