// ONNX models, for a program that links temper::graph.
#ifndef TEMPER_GRAPH_H
#define TEMPER_GRAPH_H

#include "runtime.h"

namespace temper {
inline namespace v1 {

// With no `dims` among its options, it takes every size that the model allows. For a cache that grows in
// place, see `ConstTensor::first`.
class Model : public Plan {
 public:
  Model(const Table& table, const std::string& path, const Map& options = {})
      : Plan(temper_model_load, table, path, options) {}

  void set_weight(const std::string& name, const detail::Input& weight) {
    detail::check(temper_plan_set_weight(get(), name.c_str(), &weight.tensor));
  }
};

}  // namespace v1
}  // namespace temper

#endif
