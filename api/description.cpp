// The JSON of `temper_plan_describe`. docs/library.md has its fields.

#include "api/handles.h"
#include "schedules/dispatch/table/ranking_json.h"

namespace temper::api {
namespace {

Json describe_ports(const Names& names, FunctionRef<SizedType(size_t)> first,
                    const std::vector<TensorType>& last) {
  Json list = Json::array();
  for (size_t i = 0; i < names.size(); ++i) {
    list.push_back({{"name", printable(names[i])},
                    {"dtype", name_of(last[i].dtype)},
                    {"shape", last[i].shape},
                    {"first_shape", first(i).type().shape}});
  }
  return list;
}

}  // namespace

std::string description_of(const Executable& executable) {
  const Network& network = executable.network();
  const NetworkVariant& first = network.variants.front();
  const NetworkVariant& last = network.variants.back();
  const auto first_input = [&](size_t i) { return first.input(i, first.range.count - 1); };
  const auto first_output = [&](size_t i) { return first.output(i, first.range.count - 1); };
  Json json{{"target", executable.target().text()},
            {"threads", executable.target().threads},
            {"sizes", network.size_count()},
            {"inputs", describe_ports(network.inputs, first_input, last.inputs)},
            {"outputs", describe_ports(network.outputs, first_output, last.outputs)},
            {"workspace_bytes", executable.workspace_bytes()},
            {"weight_bytes", executable.weights().bytes()},
            {"packed_bytes", executable.kernels().packed_bytes()},
            {"nodes", Json::array()}};
  for (size_t i = 0; i < last.nodes.size(); ++i) {
    const NodeKernel& kernel = executable.kernels().at(network.variants.size() - 1, i);
    json["nodes"].push_back({{"name", printable(last.nodes[i].name)},
                             {"workload", last.nodes[i].pass->text()},
                             {"source", kernel.source},
                             {"chosen", kernel.candidate}});
  }
  return json_text(json);
}

}  // namespace temper::api
