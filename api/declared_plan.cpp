// A plan whose sizes were all prepared as it was made. A call allocates nothing.
#include <algorithm>

#include "api/plan.h"
#include "schedules/dispatch/table/ranking_json.h"

namespace temper::api {
namespace {

std::string shapes_text(const NetworkVariant& variant, int64_t below) {
  Names shapes(variant.inputs.size());
  for (size_t i = 0; i < shapes.size(); ++i) shapes[i] = shape_text(variant.input(i, below).type().shape);
  return join(shapes, " ");
}

std::vector<Integers> smaller_shapes_of(const NetworkVariant& variant) {
  std::vector<Integers> shapes(variant.range.count > 1 ? variant.outputs.size() : 0);
  for (size_t i = 0; i < shapes.size(); ++i) {
    shapes[i].reserve(variant.range.count * variant.outputs[i].shape.size());
    for (int64_t below = 1; below < variant.range.count; ++below)
      std::ranges::copy(variant.output(i, below).shape(), std::back_inserter(shapes[i]));
  }
  return shapes;
}

bool works_in_place(const NetworkVariant& variant, size_t input) {
  if (variant.nodes.size() != 1) return false;
  const NetworkNode& node = variant.nodes.front();
  if (node.pass->anchor().op->name == "append") return node.inputs[0] == Slot{Slot::Kind::input, input};
  return std::ranges::all_of(node.pass->stages,
                             [](const Stage& stage) { return stage.op->steps != nullptr; });
}

class DeclaredPlan : public TemperPlan {
 public:
  DeclaredPlan(const Registry& registry, const Target& target, Network network, const Choose& choose,
               const ExecutableOptions& options)
      : TemperPlan(target, network.inputs, network.outputs),
        executable_(registry, target, std::move(network), choose, options) {
    for (const NetworkVariant& variant : variants()) smaller_shapes_.push_back(smaller_shapes_of(variant));
    describe(fields());
  }

  void infer(DlTensors inputs, std::span<DLTensor> outputs) const override {
    const NetworkSize size = checked_size(inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const TensorType& type = variants()[size.variant].outputs[i];
      const size_t rank = type.shape.size();
      outputs[i] =
          form_of(type.dtype,
                  size.below == 0
                      ? std::span(type.shape)
                      : std::span(smaller_shapes_[size.variant][i]).subspan((size.below - 1) * rank, rank));
    }
  }

  int64_t workspace_for(DlTensors inputs) const override {
    checked_size(inputs);
    return workspace_bytes();
  }

  void call(const Arguments& given) const override {
    const NetworkSize size = checked_size(given.inputs);
    const NetworkVariant& variant = variants()[size.variant];
    const int64_t needed = executable_.workspace_bytes();
    check_workspace(given.workspace, needed);
    for (size_t i = 0; i < given.outputs.size(); ++i)
      check_tensor(given.outputs[i], variant.output(i, size.below), target().device, "output",
                   output_names()[i]);
    check_overlaps({input_names(), output_names(), given.inputs, given.outputs,
                    [&](size_t i) { return variant.input(i, size.below).bytes(); },
                    [&](size_t i) { return variant.output(i, size.below).bytes(); },
                    given.workspace.first(given.workspace.empty() ? 0 : needed)},
                   [&](size_t output, size_t input) {
                     return variant.inputs[input] == variant.outputs[output] &&
                            works_in_place(variant, input);
                   });
    run_with(given, needed, [&](const Call& call) { executable_.run(size.variant, call, size.below); });
  }

  int64_t workspace_bytes() const override { return executable_.workspace_bytes(); }
  void synchronize(Stream stream) const override { executable_.synchronize(stream); }

  void set_weight(std::string_view name, const DLTensor& weight) override {
    check_tensor(weight, SizedType(executable_.weight_type(name)), target().device, "weight", name);
    executable_.replace_weight(name, data_of(weight));
  }

 private:
  const std::vector<NetworkVariant>& variants() const { return executable_.network().variants; }

  // The size that takes these inputs, which are checked against it.
  NetworkSize checked_size(DlTensors inputs) const {
    const NetworkVariant& first = variants().front();
    std::optional<NetworkSize> size;
    if (variants().size() == 1 && first.range.count == 1) {
      size = NetworkSize{};
    } else if (std::ranges::all_of(inputs, has_shape)) {
      // Packed bytes don't say what shape they have, so they serve only where that is fixed.
      size = executable_.find_size([&](size_t input) {
        const TensorType& type = first.inputs[input];
        return is_packed_bytes(inputs[input], type.dtype) ? std::span(type.shape) : shape_of(inputs[input]);
      });
    }
    if (!size) {
      Names shapes;
      for (const DLTensor& input : inputs) shapes.push_back(given_shape(input));
      reject("the inputs are {}, which is none of the plan's {} sizes, from {} to {}", join(shapes, " "),
             executable_.network().size_count(), shapes_text(first, first.range.count - 1),
             shapes_text(variants().back(), 0));
    }
    for (size_t i = 0; i < inputs.size(); ++i)
      check_tensor(inputs[i], variants()[size->variant].input(i, size->below), target().device, "input",
                   input_names()[i]);
    return *size;
  }

  // docs/library.md has them.
  Json fields() const {
    const NetworkVariant& first = variants().front();
    const NetworkVariant& last = variants().back();
    Json json{{"sizes", executable_.network().size_count()},
              {"inputs", Json::array()},
              {"outputs", Json::array()},
              {"caches", Json::array()},
              {"workspace_bytes", executable_.workspace_bytes()},
              {"weight_bytes", executable_.weights().bytes()},
              {"packed_bytes", executable_.kernels().packed_bytes()},
              {"nodes", Json::array()}};
    for (size_t i = 0; i < last.inputs.size(); ++i)
      json["inputs"].push_back(
          port_json(input_names()[i], last.inputs[i], first.input(i, first.range.count - 1).type()));
    for (size_t i = 0; i < last.outputs.size(); ++i)
      json["outputs"].push_back(
          port_json(output_names()[i], last.outputs[i], first.output(i, first.range.count - 1).type()));
    for (size_t i = 0; i < last.nodes.size(); ++i) {
      const NodeKernel& kernel = executable_.kernels().at(variants().size() - 1, i);
      json["nodes"].push_back(
          node_json(last.nodes[i].name, *last.nodes[i].pass, kernel.source, kernel.candidate));
    }
    return json;
  }

  Executable executable_;
  // What `infer` points at. By variant and output, the shapes at each size below its largest.
  std::vector<std::vector<Integers>> smaller_shapes_;
};

}  // namespace

Json port_json(const std::string& name, const TensorType& last, const TensorType& first) {
  return {{"name", printable(name)},
          {"dtype", name_of(last.dtype)},
          {"shape", last.shape},
          {"first_shape", first.shape}};
}

Json node_json(const std::string& name, const Workload& pass, std::string_view source,
               const Candidate& chosen) {
  return {{"name", printable(name)}, {"workload", pass.text()}, {"source", source}, {"chosen", chosen}};
}

std::unique_ptr<TemperPlan> declared_plan(const Registry& registry, const Target& target, Network network,
                                          const Choose& choose, const ExecutableOptions& options) {
  return std::make_unique<DeclaredPlan>(registry, target, std::move(network), choose, options);
}

}  // namespace temper::api
