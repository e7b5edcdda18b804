// A plan for a model: all that temper::graph adds.
#include <malloc.h>

#include "api/handles.h"
#include "api/status.h"
#include "graph/executors/executors.h"
#include "graph/executors/model_network.h"
#include "graph/sizes/open_model.h"
#include "schedules/dispatch/table/miss_log.h"

namespace temper::api {
namespace {

// Up to this many nodes in all, which take about a second, every declared size is prepared as a model loads.
constexpr double most_nodes_prepared = 50'000;

TemperPlan* prepare_declared(const TemperTable* table, std::shared_ptr<const graph::Model> model,
                             const Names& dims, const PlanOptions& options, bool fixes_weights) {
  Names notes;
  Network network = graph::network_of(registry().ops(), model, dims, options.target().device, notes);
  model.reset();  // Before the weights take their memory.
  PlanMaker maker(table, options, network.size_count());
  for (const NetworkVariant& variant : network.variants) {
    if (maker.logs_misses()) maker.note_misses(variant);
  }
  maker.ranges().share_plans(network);
  return maker.make(std::move(network), {.fixes_weights = fixes_weights});
}

// Prepares the model for a guess at its sizes.
bool suits(SizedExecutable& executable, Sizes sizes, bool is_first) {
  try {
    executable.port_types(sizes);
  } catch (const graph::CannotRun&) {
    if (is_first) throw;
    return false;
  } catch (const InputError&) {
    return false;
  }
  executable.instance(sizes);
  return true;
}

// So that what no size can mend is refused now, and the weights are packed. Null if no guess suits the model.
std::shared_ptr<const Instance> typical_instance(SizedExecutable& executable, const graph::OpenModel& model) {
  const graph::OpenDimensions& dimensions = model.dimensions();
  for (const int64_t guess : {128, 64, 224, 1}) {
    const Integers sizes = dimensions.typical_sizes(true, guess, model.caches());
    if (dimensions.declared_count()) {
      rejecting_at("at " + graph::dimensions_text(dimensions.named(sizes)),
                   [&] { executable.port_types(sizes); });
    } else if (!suits(executable, sizes, true)) {
      continue;
    }
    std::shared_ptr<const Instance> instance = executable.instance(sizes);
    if (!model.caches().empty()) suits(executable, dimensions.next_token_sizes(sizes, model.caches()), false);
    return instance;
  }
  return nullptr;
}

TemperPlan* leave_open(const TemperTable* table, std::unique_ptr<graph::OpenModel> source,
                       const PlanOptions& options, bool fixes_weights) {
  const graph::OpenModel& model = *source;
  SizedOptions sized{filter_for(max_variants, options.target(), options.filter()), table_of(table),
                     fixes_weights};
  if (const std::string log = options.text("log-misses"); !log.empty()) {
    sized.on_miss = [log = std::filesystem::absolute(log),
                     cache = options.target().cache](const Workload& work) {
      log_misses(log, registry().ops(), {{work, work.text(), 1, cache}});
    };
  }
  auto executable =
      std::make_unique<SizedExecutable>(registry(), options.target(), std::move(source), std::move(sized));
  const OpenPlanOptions open{.keeps_past = options.flag("keep-past"),
                             .typical = typical_instance(*executable, model),
                             .count = model.dimensions().declared_count(),
                             .least = model.dimensions().typical_sizes(false, 1, {})};
  return open_plan(std::move(executable), open).release();
}

TemperPlan* load_model(const TemperTable* table, const std::string& path, const PlanOptions& options) {
  const bool fixes_weights =
      graph::parse_executor(options.text("executor"), "graph").options.flag("link-params");
  Names dims;
  rejecting_at("dims", [&] {
    for (const auto& [name, value] : map_of(options.find("dims")))
      dims.push_back(name + "=" + typed_text(*value));
  });
  auto model = std::make_shared<const graph::Model>(graph::read_model(path));
  try {
    graph::OpenDimensions dimensions(model->graph, dims);
    const std::optional<double> count = dimensions.declared_count();
    if (count == 1 || (count && *count <= graph::max_dimension_combinations &&
                       *count * static_cast<double>(model->graph.nodes.size()) <= most_nodes_prepared))
      return prepare_declared(table, std::move(model), dims, options, fixes_weights);
    return leave_open(table,
                      std::make_unique<graph::OpenModel>(registry().ops(), model, std::move(dimensions),
                                                         options.target().device),
                      options, fixes_weights);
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
    *plan =
        api::load_model(table, &api::required(path, "path"), {options, {"dims", "executor", "keep-past"}});
    // The allocator would keep the pages of the originals that were freed between the packed weights.
    malloc_trim(0);
  });
}
