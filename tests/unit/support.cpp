#include "unit/support.h"

#include <cstdlib>

#include "core/host.h"
#include "schedules/builtin.h"
#include "schedules/cpu/flavour.h"

namespace temper::cpu::sixteen {
extern const Leaves leaves;
}

namespace temper::testing {
namespace {

void add_sixteen_lanes(Registry& registry) {
  const Flavour flavour{.name = "sixteen",
                        .leaves = [](const Target&) -> const cpu::Leaves& { return cpu::sixteen::leaves; }};
  const auto add = [&](const std::string& family, Implementation (*schedule)(const Flavour&)) {
    Strategy strategy;
    strategy.add(schedule(flavour));
    if (schedule == packed_matmul)
      strategy.when(has_few_rows).add(streaming_matmul(flavour.named("streaming")));
    registry.strategy(family).on("sixteen", [strategy] { return strategy; });
  };
  add("dense", packed_matmul);
  add("batch_matmul", packed_matmul);
  add("softmax", cpu_softmax);
  add("reduce", cpu_reduce);
  add("global_pool", cpu_reduce);
  add("pool", cpu_pool);
  add("injective", cpu_injective);
}

}  // namespace

const Registry& registry() {
  static const auto filled = [] {
    auto made = std::make_unique<Registry>();
    add_builtins(*made);
    add_sixteen_lanes(*made);
    return made;
  }();
  return *filled;
}

Names runnable_targets() {
  Names names{"generic", "sixteen"};
  for (const char* isa : {"avx2", "avx512"}) {
    if (host::supports(isa)) names.emplace_back(isa);
  }
  return names;
}

Target target_named(const std::string& name, int threads) {
  Target target = parse_target(name.starts_with("avx") ? "x86 -isa=" + name : "generic", threads);
  if (name == "sixteen") target.keys = {name};
  return target;
}

std::string rejection(const std::function<void()>& body) {
  try {
    body();
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "temper-XXXXXX";
  ensure(mkdtemp(pattern.data()) != nullptr, "a temporary folder can be made");
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Path TemporaryFolder::write(const std::string& name, std::string_view contents) const {
  Path path = path_ / name;
  std::filesystem::create_directories(path.parent_path());
  replace_file(path, {contents});
  return path;
}

}  // namespace temper::testing
