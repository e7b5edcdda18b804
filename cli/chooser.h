// Select, for the verbs that run or explain what it chooses: with its warnings, and with what the user wants
// done about workloads that the table has no entry for.
#pragma once

#include <set>

#include "cli/flags/selection.h"
#include "schedules/ops/suite.h"

namespace temper::cli {

struct ChooserFlags {
  tuner::TableOption table;
  std::string miss_log;
  bool strict = false;

  void declare(Flags& flags);
};

class Chooser {
 public:
  Chooser(const Registry& registry, const ChooserFlags& given);

  // The selection points into this chooser's table.
  Selection choose(const Scope& scope, const SuiteItem& item);

  // Logs the misses so far, and then fails if there are any and that is not allowed.
  void account_for_misses() const;

 private:
  void warn_once(const std::string& topic, const std::string& text);

  const Registry& registry_;
  const ChooserFlags& given_;
  Table table_;
  Suite misses_;
  std::set<std::string> warned_;
};

}  // namespace temper::cli
