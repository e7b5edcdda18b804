// A plan for a model: all that temper::graph adds.
#include <malloc.h>

#include "api/handles.h"
#include "api/status.h"
#include "graph/executors/executors.h"
#include "graph/executors/model_network.h"

namespace temper::api {
namespace {

TemperPlan* load_model(const TemperTable* table, const std::string& path, const PlanOptions& options) {
  const graph::Executor executor = graph::parse_executor(options.text("executor"), "graph");
  Names dims;
  rejecting_at("dims", [&] {
    for (const auto& [name, value] : map_of(options.find("dims")))
      dims.push_back(name + "=" + typed_text(*value));
  });
  auto model = std::make_shared<const graph::Model>(graph::read_model(path));
  try {
    Names notes;
    Network network = graph::network_of(registry().ops(), model, dims, options.target().device, notes);
    model.reset();  // Before the weights take their memory.
    if (!notes.empty()) reject("{}", notes.front());
    PlanMaker maker(table, options, network.size_count());
    for (const NetworkVariant& variant : network.variants) {
      if (maker.logs_misses()) maker.note_misses(variant);
    }
    maker.ranges().share_plans(network);
    return maker.make(std::move(network), {.fixes_weights = executor.options.flag("link-params")});
  } catch (const InputError& error) {
    reject("{}: {}", path, replace_all(error.what(), "--dim", "dims"));
  }
}

}  // namespace
}  // namespace temper::api

TemperStatus temper_model_load(const TemperTable* table, const char* path, const TemperValue* options,
                               TemperPlan** plan) {
  namespace api = temper::api;
  return api::guarded([&] {
    api::required(plan, "plan") = nullptr;
    *plan = api::load_model(table, &api::required(path, "path"), {options, {"dims", "executor"}});
    // The allocator would keep the pages of the originals that were freed between the packed weights.
    malloc_trim(0);
  });
}
