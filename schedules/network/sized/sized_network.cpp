#include "schedules/network/sized/sized_network.h"

#include <algorithm>

#include "core/error.h"

namespace temper::inline schedules {

void for_each_number(TensorType& type, FunctionRef<void(int64_t&)> visit) {
  std::ranges::for_each(type.shape, visit);
  std::ranges::for_each(type.strides, visit);
}

void for_each_number(Workload& pass, FunctionRef<void(int64_t&)> visit) {
  for (Stage& stage : pass.stages) {
    for (TensorType& type : stage.inputs) for_each_number(type, visit);
    for (TensorType& type : stage.outputs) for_each_number(type, visit);
    for (const auto& attribute : stage.attributes) {
      auto& value = const_cast<Value&>(attribute.second);  // The stage is not const.
      if (auto* const number = std::get_if<int64_t>(&value)) visit(*number);
      if (auto* const numbers = std::get_if<Integers>(&value)) std::ranges::for_each(*numbers, visit);
    }
  }
}

PortTypes::PortTypes(std::shared_ptr<const SizedVariant> variant, Sizes sizes)
    : variant_(std::move(variant)) {
  types_.reserve(variant_->port_types.size());
  for (const Sized<TensorType>& type : variant_->port_types) check_size(types_.emplace_back(type.at(sizes)));
}

Workload checked_pass(const Sized<Workload>& pass, Sizes sizes) {
  Workload work = pass.at(sizes);
  if (pass.formulas.empty()) return work;
  for (Stage& stage : work.stages) {
    const std::vector<TensorType> expected = stage.outputs;
    // `infer` starts from contiguous inputs, and from an output for each that the schema has.
    for (TensorType& input : stage.inputs) {
      if (std::ranges::any_of(input.shape, [](int64_t size) { return size < 0; }))
        reject("a size would be below 0");
      input.strides.clear();
    }
    stage.outputs.resize(stage.op->outputs.size(), expected.front());
    rejecting_at(stage.op->name, [&] {
      Shape shape = stage.op->infer(stage);
      stage.output().shape = std::move(shape);
      if (stage.outputs.size() > expected.size()) stage.outputs.resize(expected.size());
      if (stage.outputs != expected)
        reject("it gives {}, where {} is expected", stage.output().text(), expected.front().text());
      stage.op->check_supported(stage);
      for (const TensorType& output : stage.outputs) check_size(output);
    });
  }
  return work;
}

}  // namespace temper::inline schedules
