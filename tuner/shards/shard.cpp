#include "tuner/shards/shard.h"

#include <algorithm>
#include <fstream>

#include "core/system/process.h"
#include "schedules/ops/notation.h"
#include "tuner/plugins.h"

namespace temper::tuner {
namespace {

constexpr const char* shard_suite_name = "workloads.json";
constexpr const char* shard_result_name = "result.json";

template <class Read>
auto read_shard_file(const Path& path, Read read) {
  try {
    return read(parse_json(read_file(path, INT64_MAX)));
  } catch (const Json::exception&) {
    reject("{} is damaged; delete {} to run that shard again", path.string(), path.parent_path().string());
  }
}

}  // namespace

bool Shard::has_suite() const { return exists(folder_ / shard_suite_name); }

void Shard::write_suite(const Suite& suite) const {
  Json items = Json::array();
  for (const SuiteItem& item : suite)
    items.push_back({item.workload.text(), item.label, item.count, name_of(item.cache)});
  replace_file(folder_ / shard_suite_name, {json_text(items)});
}

Suite Shard::read_suite(const OpTable& ops) const {
  return read_shard_file(folder_ / shard_suite_name, [&](const Json& items) {
    Suite suite;
    for (const Json& item : items) {
      suite.push_back({parse_workload(ops, item.at(0).get<std::string>()), item.at(1), item.at(2),
                       parse_cache(item.at(3).get<std::string>())});
    }
    return suite;
  });
}

void Shard::write_result(const ShardResult& result) const {
  replace_file(folder_ / shard_result_name,
               {json_text({{"ending", result.ending}, {"document", result.document}})});
}

std::optional<ShardResult> Shard::read_result() const {
  // NFS may remember for a minute that a name was missing, but opening the folder makes it ask again.
  std::error_code ignored;
  const std::filesystem::directory_iterator listing(folder_, ignored);
  if (!exists(folder_ / shard_result_name, ignored)) return std::nullopt;
  return read_shard_file(folder_ / shard_result_name, [](const Json& json) {
    return ShardResult{json.at("ending"), json.at("document")};
  });
}

void Shard::forget_result() const { remove(folder_ / shard_result_name); }

Names Shard::notes_and_warnings() const {
  std::ifstream lines(log());
  Names found;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("note: ") || line.starts_with("warning: ")) found.push_back(line);
  }
  return found;
}

std::string Shard::last_error() const {
  std::ifstream lines(log());
  std::string last;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("temper: ") || line.find("error") != std::string::npos ||
        line.find(": exec: ") != std::string::npos || line.find(": cd: ") != std::string::npos)
      last = line;
  }
  return printable(last);
}

ShardRun::ShardRun(const ShardOptions& options, const Registry& registry)
    : shard_(options.as_shard), lock_(shard_.folder() / "running") {
  if (!options.launcher.empty() && !end_with_parent(to_integer(options.launcher).value_or(0)))
    fail("the command that started this shard has ended");
  if (read_file(shard_.launcher_build(), INT64_MAX) != build_of(registry))
    fail("temper or a plugin has changed since this shard was submitted");
}

}  // namespace temper::tuner
