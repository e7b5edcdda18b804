#pragma once

#include "schedules/dispatch/generic_function.h"
#include "schedules/dispatch/strategy.h"
#include "schedules/ops/op_table.h"

namespace temper {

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

 private:
  OpTable ops_;
  mutable std::shared_mutex mutex_;
  std::map<std::string, GenericFunction<Strategy>> strategies_;
};

}  // namespace temper
