// temper's C++17 API. It is a thin layer over temper/c_api.h, which says what each call and option does, and
// is compiled into your program, so the libraries have only a C ABI to keep. What is in `detail` may change.
//
//   temper::Table table("temper-table.json");
//   temper::Plan plan(table, "dense 128x768 3072x768", {{"weights", temper::Map{{"w", w}}}});
//   plan({x}, {y});
#ifndef TEMPER_RUNTIME_H
#define TEMPER_RUNTIME_H

#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "c_api.h"

namespace temper {
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  Error(TemperStatus code, const char* what) : std::runtime_error(what), status(code) {}

  TemperStatus status;
};

namespace detail {

inline void check(TemperStatus status) {
  if (status != TEMPER_OK) throw Error(status, temper_last_error());
}

}  // namespace detail

// An input or a weight: a DLTensor that holds its own shape, but not its data. For anything else, such as
// f16, a GPU or other strides than those of `first`, pass a DLTensor.
class ConstTensor {
 public:
  template <class Element, class = std::enable_if_t<std::is_arithmetic_v<Element>>>
  ConstTensor(const Element* data, std::vector<int64_t> shape) : shape_(std::move(shape)) {
    constexpr uint8_t boolean = 6;
    constexpr uint8_t whole = std::is_signed_v<Element> ? kDLInt : kDLUInt;
    constexpr uint8_t number = std::is_floating_point_v<Element> ? uint8_t{kDLFloat} : whole;
    tensor_.data = const_cast<Element*>(data);
    tensor_.device = {kDLCPU, 0};
    tensor_.dtype = {std::is_same_v<Element, bool> ? boolean : number, 8 * sizeof(Element), 1};
  }

  // Valid for as long as this is.
  DLTensor view() const&& = delete;
  DLTensor view() const& {
    DLTensor whole = tensor_;
    whole.ndim = static_cast<int>(shape_.size());
    whole.shape = const_cast<int64_t*>(shape_.data());
    whole.strides = strides_.empty() ? nullptr : const_cast<int64_t*>(strides_.data());
    return whole;
  }

  // Its first `size` positions along an axis, where they lie. A model appends to a cache in place when its
  // past and its present are both the start of one tensor: `keys.first(n, 2)` and `keys.first(n + 1, 2)`.
  ConstTensor first(int64_t size, size_t axis) const {
    ConstTensor part = *this;
    part.cut(size, axis);
    return part;
  }

 protected:
  void cut(int64_t size, size_t axis) {
    if (axis >= shape_.size()) throw Error(TEMPER_BAD_INPUT, "first: the tensor has no such axis");
    if (size < 0 || size > shape_[axis]) {
      const std::string sizes =
          std::to_string(size) + " positions, but it has " + std::to_string(shape_[axis]);
      throw Error(TEMPER_BAD_INPUT, ("first: the axis is asked for " + sizes).c_str());
    }
    if (strides_.empty()) {
      strides_.assign(shape_.size(), 1);
      for (size_t i = shape_.size() - 1; i > 0; --i) strides_[i - 1] = strides_[i] * shape_[i];
    }
    shape_[axis] = size;
  }

 private:
  DLTensor tensor_{};
  std::vector<int64_t> shape_;
  std::vector<int64_t> strides_;  // Empty if it is contiguous.
};

// The same, over data that may be written. It can be an output too, unless it is const itself.
class Tensor : public ConstTensor {
 public:
  template <class Element,
            class = std::enable_if_t<std::is_arithmetic_v<Element> && !std::is_const_v<Element>>>
  Tensor(Element* data, std::vector<int64_t> shape) : ConstTensor(data, std::move(shape)) {}

  // The start of a const one is const too.
  using ConstTensor::first;
  Tensor first(int64_t size, size_t axis) {
    Tensor part = *this;
    part.cut(size, axis);
    return part;
  }
};

class Value;
using List = std::vector<Value>;
using Map = std::vector<std::pair<std::string, Value>>;

// An option or an attribute. It holds a copy of what it is made from, but for a tensor's data and a
// DLTensor's sizes.
class Value {
 public:
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  Value(Number number) {
    value_.kind = std::is_integral_v<Number> ? TEMPER_INTEGER : TEMPER_REAL;
    if constexpr (std::is_integral_v<Number>) value_.integer = static_cast<int64_t>(number);
    value_.real = static_cast<double>(number);
  }
  Value(const char* text) : Value(std::string(text)) {}
  Value(const std::string& text) {
    value_.kind = TEMPER_TEXT;
    value_.text = keep(text).c_str();
  }
  Value(const std::vector<int64_t>& shape) {
    value_.kind = TEMPER_SHAPE;
    value_.count = shape.size();
    value_.sizes = keep(shape).data();
  }
  Value(const ConstTensor& tensor) { set_tensor(keep(tensor).view()); }
  Value(const DLTensor& tensor) { set_tensor(tensor); }
  Value(const List& list) {
    std::vector<TemperValue> items;
    for (const Value& item : keep(list)) items.push_back(item.value_);
    set_items(TEMPER_LIST, items);
  }
  Value(const Map& map) {
    std::vector<TemperValue> items;
    for (const auto& [key, item] : keep(map)) items.emplace_back(item.value_).key = key.c_str();
    set_items(TEMPER_MAP, items);
  }

  const TemperValue* get() const { return &value_; }

 private:
  template <class Part>
  const Part& keep(const Part& part) {
    const auto kept = std::make_shared<const Part>(part);
    parts_.push_back(kept);
    return *kept;
  }

  void set_tensor(const DLTensor& tensor) {
    value_.kind = TEMPER_TENSOR;
    value_.tensor = &keep(tensor);
  }

  void set_items(int32_t kind, const std::vector<TemperValue>& items) {
    value_.kind = kind;
    value_.count = items.size();
    value_.items = keep(items).data();
  }

  TemperValue value_{};
  std::vector<std::shared_ptr<const void>> parts_;
};

class Table {
 public:
  Table() = default;  // With no entries.
  explicit Table(const std::string& path) {
    TemperTable* table = nullptr;
    detail::check(temper_table_load(path.c_str(), &table));
    table_.reset(table, temper_table_free);
  }

  const TemperTable* get() const { return table_.get(); }

 private:
  std::shared_ptr<TemperTable> table_;
};

namespace detail {

struct Input {
  Input(const ConstTensor& given) : tensor(given.view()) {}
  Input(const DLTensor& given) : tensor(given) {}

  DLTensor tensor;
};

struct Output {
  Output(Tensor& given) : tensor(given.view()) {}
  Output(Tensor&& given) : tensor(given.view()) {}
  Output(const DLTensor& given) : tensor(given) {}

  DLTensor tensor;
};

template <class Port>
class Ports {
 public:
  Ports(std::initializer_list<Port> list) : count(list.size()) {
    static_assert(sizeof(Port) == sizeof(DLTensor));
    if (count > 0) first = &list.begin()->tensor;
  }
  template <class Vector, class Item = decltype(*std::declval<Vector&>().data()),
            class = std::enable_if_t<std::is_constructible_v<Port, Item>>>
  Ports(Vector&& vector) : count(vector.size()) {
    if constexpr (std::is_convertible_v<decltype(vector.data()), const DLTensor*>) {
      first = vector.data();
    } else {
      for (const ConstTensor& tensor : vector) views_.push_back(tensor.view());
      first = views_.data();
    }
  }
  Ports(const Ports&) = delete;
  Ports& operator=(const Ports&) = delete;

  const DLTensor* first = nullptr;
  size_t count;

 private:
  std::vector<DLTensor> views_;
};

using Inputs = Ports<Input>;
using Outputs = Ports<Output>;

}  // namespace detail

struct Workspace {
  void* data = nullptr;
  size_t bytes = 0;
};

// Copies share one plan. Inputs and outputs are lists in braces, or vectors. Only a vector of anything but
// DLTensors allocates.
class Plan {
 public:
  Plan(const Table& table, const std::string& workload, const Map& options = {})
      : Plan(temper_plan_create, table, workload, options) {}

  std::vector<std::string> inputs() const { return names(temper_plan_inputs(get())); }
  std::vector<std::string> outputs() const { return names(temper_plan_outputs(get())); }
  std::string describe() const { return temper_plan_describe(get()); }
  size_t workspace_bytes() const { return temper_plan_workspace_bytes(get()); }

  // For these inputs. A model whose sizes are left open has no other figure.
  size_t workspace_bytes(const detail::Inputs& given) const {
    size_t bytes = 0;
    detail::check(temper_plan_workspace_for(get(), given.first, given.count, &bytes));
    return bytes;
  }

  // The outputs that these inputs give, with no data.
  std::vector<DLTensor> infer(const detail::Inputs& given) const {
    std::vector<DLTensor> found(outputs().size());
    detail::check(temper_plan_infer(get(), given.first, given.count, found.data(), found.size()));
    return found;
  }

  void operator()(const detail::Inputs& in, const detail::Outputs& out, Workspace workspace = {},
                  void* stream = nullptr) const {
    detail::check(temper_plan_call(get(), in.first, in.count, out.first, out.count, workspace.data,
                                   workspace.bytes, stream));
  }

  // On a GPU, waits for the calls in that stream, and throws if one met an index out of range.
  void synchronize(void* stream = nullptr) const { detail::check(temper_plan_synchronize(get(), stream)); }

  TemperPlan* get() const { return plan_.get(); }

 private:
  friend class Model;

  Plan(decltype(temper_plan_create)* create, const Table& table, const std::string& source,
       const Map& options) {
    TemperPlan* plan = nullptr;
    detail::check(create(table.get(), source.c_str(), Value(options).get(), &plan));
    plan_.reset(plan, temper_plan_free);
  }

  static std::vector<std::string> names(const char* const* list) {
    std::vector<std::string> found;
    for (; *list != nullptr; ++list) found.emplace_back(*list);
    return found;
  }

  std::shared_ptr<TemperPlan> plan_;
};

}  // namespace v1
}  // namespace temper

#endif
