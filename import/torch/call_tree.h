// Rebuilds which ops of a PyTorch trace called which, so that `aten::linear` and the `aten::addmm` inside it
// count as one call.
//
// Only the events' times show the nesting, and versions of PyTorch write events in different orders, so a
// window of them is sorted. The outermost op that temper can run is counted, and those inside it are not.
#pragma once

#include <map>

#include "import/common/call_counter.h"

namespace temper::importer {

struct TraceEvent {
  int64_t start_ns;
  int64_t end_ns;
  CallCounter::EntryId entry;
  uint16_t name_hash;
  bool prefers_children;  // The ops inside it say better what ran.
};

class CallTree {
 public:
  explicit CallTree(CallCounter& counter) : counter_(counter) {}

  void add(const std::string& thread, const TraceEvent& event);
  void finish();

 private:
  struct Open {
    TraceEvent event;
    size_t first_inside;  // In `undecided`.
    bool holds_workload = false;
    bool is_superseded = false;
  };

  struct Thread {
    std::vector<TraceEvent> waiting;
    std::vector<Open> open;
    std::vector<CallCounter::EntryId> undecided;  // They count unless an open event hides them.
    int64_t latest_start_ns = INT64_MIN;
  };

  void place_oldest(Thread& thread, size_t events);
  void close(Thread& thread);
  void count_undecided(Thread& thread);

  CallCounter& counter_;
  std::map<std::string, Thread> threads_;
  size_t waiting_ = 0;
  size_t open_ = 0;
};

}  // namespace temper::importer
