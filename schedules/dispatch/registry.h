// Every op and implementation that this process knows: the built-in ones, and those that plugins add.
#pragma once

#include "schedules/dispatch/generic_function.h"
#include "schedules/dispatch/plugin.h"
#include "schedules/dispatch/strategy.h"
#include "schedules/ops/op_table.h"

namespace temper::inline schedules {

// An implementation from outside. Its functions and its condition are given a workload of one stage, of its
// `only_op`: whatever a chain fuses with that op runs before or after it, on temper's own kernels. Where the
// condition fails, `list` still asks for its space, and nothing else is asked.
struct Addition {
  Implementation implementation;
  Priority priority;
  Condition condition;
};

// The ops, and a generic function for each op family. An ordinary object, filled by explicit calls, and safe
// to read while another thread adds to it.
class Registry {
 public:
  OpTable& ops() { return ops_; }
  const OpTable& ops() const { return ops_; }

  // Makes the family's function if it has none.
  GenericFunction<Strategy>& strategy(const std::string& family);
  const GenericFunction<Strategy>& strategy(const std::string& family) const;

  // Of every family and target, each once.
  Names implementation_names() const;

  // Puts each in its op's strategy, for every target on one of its devices. It counts as an extern, whose
  // library is the plugin's build. Rejects an unknown op or a name that is taken, and then adds nothing. A
  // build that is already there is not added again.
  void add_plugin(Plugin plugin, std::vector<Addition> additions);
  std::vector<Plugin> plugins() const;
  bool has_plugin(const std::string& build) const;

 private:
  OpTable ops_;
  mutable std::shared_mutex mutex_;
  std::map<std::string, GenericFunction<Strategy>> strategies_;
  mutable std::mutex plugins_mutex_;
  std::vector<Plugin> plugins_;
};

}  // namespace temper::inline schedules
