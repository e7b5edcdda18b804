#include "unit/support.h"

#include <cstdlib>

#include "core/host.h"
#include "schedules/builtin.h"
#include "schedules/cpu/flavour.h"
#include "tuner/measure/local_runner.h"
#include "tuner/measure/op_problem.h"

namespace temper::cpu::sixteen {
extern const Leaves leaves;
}

namespace temper::testing {
namespace {

const cpu::Leaves& sixteen_lanes(const Target& /*target*/) { return cpu::sixteen::leaves; }

}  // namespace

const Registry& registry() {
  static const auto filled = [] {
    auto made = std::make_unique<Registry>();
    add_builtins(*made);
    add_cpu_flavour(*made, "sixteen", {.name = "sixteen", .leaves = sixteen_lanes});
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

std::string first_failure(const Workload& work, const std::string& target_name, int samples,
                          std::mt19937_64& random) {
  const Target target = target_named(target_name, 3);
  const Filter filter;
  const auto device = open_device(target);
  const OpProblem problem(registry(), work, target, filter);
  LocalRunner runner(*device, random(), 0);
  for (const Variant& variant : problem.variants()) {
    Candidate candidate = variant.default_candidate();
    for (int i = 0; i <= samples; ++i) {
      const Outcome outcome = runner.measure(problem, candidate, check_only);
      if (!outcome.ok()) return fmt::format("{}: {}: {}", work.text(), candidate.text(), outcome.text());
      do {
        candidate.knobs = variant.space.point(random() % variant.space.size());
      } while (variant.space.violation(candidate.knobs));
    }
  }
  return "";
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
