// A model's plan whose sizes are open: each call finds them in its inputs' shapes.
#include <algorithm>
#include <set>

#include "api/plan.h"

namespace temper::api {
namespace {

// Rows that it could hold along the axis. Nothing if no stride tells, as when it is empty.
std::optional<int64_t> room_of(const DLTensor& tensor, size_t axis) {
  const std::span<const int64_t> shape = shape_of(tensor);
  if (axis + 2 != shape.size() || std::ranges::any_of(shape, [](int64_t size) { return size <= 0; }))
    return std::nullopt;
  for (size_t outer = axis; outer-- > 0;) {
    if (shape[outer] == 1) continue;
    // Strides that give no such room are refused when the tensor is checked.
    return tensor.strides == nullptr ? shape[axis]
                                     : std::max(tensor.strides[outer] / shape.back(), shape[axis]);
  }
  return std::nullopt;
}

Json declared_port_json(const OpenPort& port) {
  Json shape;
  if (port.sizes) shape = Json::array();
  for (const std::string& size : port.sizes.value_or(Names{}))
    shape.push_back(to_integer(size) ? Json(*to_integer(size)) : Json(printable(size)));
  return {{"name", printable(port.name)},
          {"dtype", port.dtype ? Json(name_of(*port.dtype)) : Json()},
          {"shape", shape},
          {"first_shape", shape}};
}

class OpenPlan : public TemperPlan {
 public:
  OpenPlan(std::unique_ptr<SizedExecutable> executable, const OpenPlanOptions& options)
      : TemperPlan(executable->target(), names_of(executable->source().inputs()),
                   names_of(executable->source().outputs())),
        executable_(std::move(executable)),
        keeps_past_(options.keeps_past) {
    for (const OpenPort& input : source().inputs()) {
      Shape& shape = packed_shapes_.emplace_back();
      for (const std::string& size : *input.sizes) shape.push_back(to_integer(size).value_or(-1));
    }
    // A smaller size may have other knobs, whose scratch memory is larger.
    if (options.count) declared_workspace_ = options.typical->workspace_bytes() * 5 / 4 + (int64_t{1} << 22);
    describe(fields(options));
  }

  void infer(DlTensors inputs, std::span<DLTensor> outputs) const override {
    const Integers sizes = sizes_of(inputs);
    const PortTypes types = at(sizes, [&] { return executable_->port_types(sizes); });
    const std::scoped_lock lock(shapes_mutex_);
    for (size_t i = 0; i < outputs.size(); ++i)
      outputs[i] = form_of(types.output(i).dtype, *shapes_.insert(types.output(i).shape).first);
  }

  // The caller has not yet said how it will give the presents.
  int64_t workspace_for(DlTensors inputs) const override {
    const Integers sizes = sizes_of(inputs);
    std::vector<CacheRoom> rooms;
    for (const CachePorts& cache : source().caches())
      rooms.push_back({room_of(inputs[cache.past], cache.axis)});
    return at(sizes, [&] {
      const int64_t apart = executable_->instance(sizes)->workspace_bytes();
      return rooms.empty()
                 ? apart
                 : std::max(apart, executable_->instance(sizes, CacheUse::copied, rooms)->workspace_bytes());
    });
  }

  void call(const Arguments& arguments) const override {
    const Integers sizes = sizes_of(arguments.inputs);
    const CacheCall caches = caches_of(arguments);
    const std::shared_ptr<const Instance> instance =
        at(sizes, [&] { return executable_->instance(sizes, caches.use, caches.rooms); });
    const int64_t needed = instance->workspace_bytes();
    Arguments given = arguments;
    if (!target().gpu && std::ssize(given.workspace) < needed &&
        std::ssize(given.workspace) >= declared_workspace_)
      given.workspace = {};
    check_workspace(given.workspace, needed);
    check_tensors(given, *instance);
    run_with(given, needed, [&](const Call& call) {
      at(sizes, [&] { executable_->run(*instance, call, keeps_past_ ? caches.rows_in_place : 0); });
    });
  }

  int64_t workspace_bytes() const override { return declared_workspace_; }
  void synchronize(Stream stream) const override { executable_->synchronize(stream); }

  void set_weight(std::string_view name, const DLTensor& weight) override {
    check_tensor(weight, SizedType(executable_->weight_type(name)), target().device, "weight", name);
    executable_->replace_weight(name, data_of(weight));
  }

 private:
  struct CacheCall {
    CacheUse use = CacheUse::apart;
    std::vector<CacheRoom> rooms;
    int64_t rows_in_place = 0;  // Of the longest past that shares its memory with its present.
  };

  const NetworkSource& source() const { return executable_->source(); }

  // Its errors name the inputs, since their sizes may be the cause.
  template <class Body>
  std::invoke_result_t<Body> at(Sizes sizes, Body body) const {
    try {
      return body();
    } catch (const InputError& error) {
      reject("where {}: {}", source().sizes_text(sizes), replace_all(error.what(), "--dim", "dims"));
    }
  }

  Integers sizes_of(DlTensors inputs) const {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!has_shape(inputs[i])) reject("input {} is {}", quote(input_names()[i]), given_shape(inputs[i]));
    }
    // Packed bytes don't say what shape they have, so they serve only where that is fixed.
    return source().sizes_of([&](size_t i) {
      const bool is_fixed_bytes = is_packed_bytes(inputs[i], *source().inputs()[i].dtype) &&
                                  std::ranges::count(packed_shapes_[i], -1) == 0;
      return is_fixed_bytes ? std::span(packed_shapes_[i]) : shape_of(inputs[i]);
    });
  }

  CacheCall caches_of(const Arguments& given) const {
    CacheCall found;
    bool has_room = false;
    bool copies = false;
    for (const CachePorts& cache : source().caches()) {
      const DLTensor& past = given.inputs[cache.past];
      const DLTensor& present = given.outputs[cache.present];
      const CacheRoom& room = found.rooms.emplace_back(
          room_of(past, cache.axis), has_shape(present) ? room_of(present, cache.axis) : std::nullopt);
      const bool is_empty = std::ranges::count(shape_of(past), 0) != 0;
      const bool is_in_place = !is_empty && data_of(past) == data_of(present) && room.past == room.present;
      if (is_in_place) found.rows_in_place = std::max(found.rows_in_place, past.shape[cache.axis]);
      copies |= !is_in_place && !is_empty;
      has_room |= is_in_place || (room.past && room.past > past.shape[cache.axis]) ||
                  (room.present && room.present > present.shape[cache.axis]);
    }
    if (!has_room) return {};
    found.use = copies ? CacheUse::copied : CacheUse::in_place;
    return found;
  }

  void check_tensors(const Arguments& given, const Instance& instance) const {
    for (size_t i = 0; i < given.inputs.size(); ++i)
      check_tensor(given.inputs[i], SizedType(instance.ports().input(i)), target().device, "input",
                   input_names()[i]);
    for (size_t i = 0; i < given.outputs.size(); ++i)
      check_tensor(given.outputs[i], SizedType(instance.ports().output(i)), target().device, "output",
                   output_names()[i]);
    const auto is_in_place = [&](size_t output, size_t input) {
      return std::ranges::any_of(source().caches(), [&](const CachePorts& cache) {
        return cache.past == input && cache.present == output &&
               room_of(given.inputs[input], cache.axis) == room_of(given.outputs[output], cache.axis);
      });
    };
    check_overlaps({input_names(), output_names(), given.inputs, given.outputs,
                    [&](size_t i) { return instance.ports().input(i).bytes(); },
                    [&](size_t i) { return instance.ports().output(i).bytes(); },
                    given.workspace.first(given.workspace.empty() ? 0 : instance.workspace_bytes())},
                   is_in_place);
  }

  // docs/library.md has them.
  Json fields(const OpenPlanOptions& options) const {
    Json json{
        {"sizes", options.count ? Json(static_cast<int64_t>(std::min(*options.count, 0x1p62))) : Json()},
        {"inputs", Json::array()},
        {"outputs", Json::array()},
        {"caches", Json::array()},
        {"workspace_bytes", declared_workspace_},
        {"weight_bytes", executable_->weights().weights().bytes()},
        {"packed_bytes", executable_->weights().packed_bytes()},
        {"nodes", Json::array()}};
    if (options.count) {
      const PortTypes least = at(options.least, [&] { return executable_->port_types(options.least); });
      for (size_t i = 0; i < input_names().size(); ++i)
        json["inputs"].push_back(
            port_json(input_names()[i], options.typical->ports().input(i), least.input(i)));
      for (size_t i = 0; i < output_names().size(); ++i)
        json["outputs"].push_back(
            port_json(output_names()[i], options.typical->ports().output(i), least.output(i)));
    } else {
      for (const OpenPort& port : source().inputs()) json["inputs"].push_back(declared_port_json(port));
      for (const OpenPort& port : source().outputs()) json["outputs"].push_back(declared_port_json(port));
    }
    for (const CachePorts& cache : source().caches()) {
      json["caches"].push_back({{"past", printable(input_names()[cache.past])},
                                {"present", printable(output_names()[cache.present])},
                                {"axis", cache.axis}});
    }
    if (!options.typical) return json;
    for (const SizedNode& node : options.typical->nodes()) {
      const BoundPass& pass = options.typical->pass_of(node);
      json["nodes"].push_back(
          node_json(node.name, *pass.work, pass.prepared->source, pass.prepared->candidate));
    }
    return json;
  }

  std::unique_ptr<SizedExecutable> executable_;
  bool keeps_past_;
  int64_t declared_workspace_ = 0;
  std::vector<Shape> packed_shapes_;  // Of the inputs as they are declared, with -1 for a dimension.
  mutable std::mutex shapes_mutex_;
  mutable std::set<Shape> shapes_;  // What `infer` has pointed at.
};

}  // namespace

std::unique_ptr<TemperPlan> open_plan(std::unique_ptr<SizedExecutable> executable,
                                      const OpenPlanOptions& options) {
  return std::make_unique<OpenPlan>(std::move(executable), options);
}

}  // namespace temper::api
