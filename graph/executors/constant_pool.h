// The constants of a model's network. Each is there once, however many nodes and variants read it.
#pragma once

#include <unordered_map>

#include "core/function_ref.h"
#include "graph/ir/tensor_info.h"
#include "graph/onnx/model.h"
#include "schedules/network/network.h"

namespace temper::graph {

class ConstantPool {
 public:
  explicit ConstantPool(std::shared_ptr<const Model> model) : model_(std::move(model)) {}

  // One that the file holds. It is read only as the network is loaded.
  Slot stored(const TensorInfo& tensor);
  Slot literal(const TensorType& type, Bytes bytes);
  Slot worked_out(const NetworkNode& recipe, size_t output);
  bool has(const NetworkNode& recipe) const;

  // Of the constants so far that the file holds, and of the others.
  double stored_bytes() const { return stored_bytes_; }
  double derived_bytes() const { return derived_bytes_; }

  // Notes that some variant has folded its values.
  void build_in(const TensorInfo& tensor) { built_in_.try_emplace(tensor.stored, tensor.name); }

  std::span<const NetworkConstant> constants() const { return constants_; }
  Names built_in_names() const;

  std::vector<NetworkConstant> take() &&;

 private:
  // `make` is called if the key is new.
  Slot intern(std::string key, FunctionRef<NetworkConstant()> make);

  // Null if it is not to be had, or if too many are open already.
  std::shared_ptr<const OpenFile> file_at(const Path& location);

  std::shared_ptr<const Model> model_;
  std::map<Path, std::shared_ptr<const OpenFile>> files_;
  std::unordered_map<std::string, size_t> places_;
  std::vector<NetworkConstant> constants_;
  std::map<const StoredTensor*, std::string> built_in_;
  double stored_bytes_ = 0;
  double derived_bytes_ = 0;
};

}  // namespace temper::graph
