#include "schedules/dispatch/table/table_file.h"

#include "core/error.h"
#include "core/json.h"
#include "core/system/file_uses.h"
#include "schedules/dispatch/table/ranking_json.h"
#include "schedules/ops/notation.h"

namespace temper::inline schedules {
namespace {

constexpr const char* format_name = "temper-table";
constexpr int64_t max_table_bytes = 256'000'000;
constexpr int max_nesting = 16;

// Parsing the key again keeps old tables matching, however the canonical text is spelt today.
std::shared_ptr<const Workload> parsed_key(const std::string& stored, const OpTable& ops) {
  try {
    return std::make_shared<const Workload>(parse_workload(ops, stored));
  } catch (const InputError&) {
    return nullptr;
  }
}

PlevelChoice plevel_choice_in(const Json& json) {
  if (!json.contains("plevel_choice")) return PlevelChoice::unknown;
  return member(json, "plevel_choice", "string") == "failed" ? PlevelChoice::failed : PlevelChoice::passed;
}

TableEntry read_entry(const Json& json, const OpTable& ops) {
  try {
    const Json& device = member(json, "device", "object");
    const int threads = int_member(json, "threads", 1);
    const std::string key = member(json, "workload", "string");
    const auto parsed = parsed_key(key, ops);
    return {.conditions = {.device = {member(device, "kind", "string"), member(device, "model", "string"),
                                      member(device, "arch", "string")},
                           .threads = threads,
                           .cache = member(json, "cache", "string")},
            .workload = parsed ? parsed->key() : key,
            .ranking = json.get<Ranking>(),
            .toolchain = member(json, "toolchain", "string"),
            .library = json.contains("library") ? member(json, "library", "string") : "",
            .parsed = parsed,
            .stored = json_text(json),
            .plevel_choice = plevel_choice_in(json),
            .narrowed = json.contains("narrowed")
                            ? std::optional(member(json, "narrowed", "object").get<Ranking>())
                            : std::nullopt};
  } catch (const Json::exception& error) {
    reject("{}", cause_of(error));
  }
}

Json parse_document(const std::string& text) {
  try {
    return rejecting_at("the table is damaged", [&] { return parse_json(text, {max_nesting}); });
  } catch (const Json::exception& error) {
    reject("the table is damaged: {}", cause_of(error));
  }
}

Table parse_table(const std::string& text, const OpTable& ops) {
  Json document = parse_document(text);
  if (!document.is_object() || document["format"] != format_name) {
    reject(R"(this is not a schedule table: it has no "format": "{}")", format_name);
  }
  const Json version = document["version"];
  if (version.is_number_integer() && version > table_format_version) {
    reject("the table has format version {}, from a newer temper; this one reads version {}",
           json_text(version), table_format_version);
  }
  if (version != table_format_version || !document["entries"].is_array()) {
    reject(R"(the table is damaged: it needs "version": {} and a list of "entries")", table_format_version);
  }

  Table table;
  int64_t number = 0;
  for (Json& json : document["entries"]) {
    if (json.is_object())
      json.erase("stale");  // What `table show --json` adds holds only for the build that printed it.
    rejecting_at(fmt::format("the table is damaged: entry {}", ++number), [&] {
      TableEntry entry = read_entry(json, ops);
      const TableEntry* twin = table.find(entry.conditions, entry.workload);
      if (twin != nullptr && twin->stored != entry.stored) {
        reject("an earlier entry is also for {} on this device; delete one of them", quote(entry.workload));
      }
      table.put(std::move(entry));
    });
  }
  return table;
}

}  // namespace

Table read_table(const Path& path, const OpTable& ops) {
  const std::string text = read_file(path, max_table_bytes, FileKind::table);
  return rejecting_at(path.string(), [&] { return parse_table(text, ops); });
}

Table read_table_if_any(const Path& path, const OpTable& ops) {
  note_input(path, FileKind::table);
  std::error_code error;
  const bool blank =
      std::filesystem::file_size(path, error) == 0 || error == std::errc::no_such_file_or_directory;
  return blank ? Table() : read_table(path, ops);
}

void set_narrowed(TableEntry& entry, const std::optional<Ranking>& narrowed) {
  entry.narrowed = narrowed;
  if (entry.stored.empty()) return;
  Json json = parse_json(entry.stored);
  json.erase("narrowed");
  if (narrowed) json["narrowed"] = *narrowed;
  entry.stored = json_text(json);
}

std::string entry_line(const TableEntry& entry) {
  if (!entry.stored.empty()) return entry.stored;
  const DeviceId& device = entry.conditions.device;
  Json json{{"workload", entry.workload},
            {"device", {{"kind", device.kind}, {"model", device.model}, {"arch", device.arch}}},
            {"threads", entry.conditions.threads},
            {"cache", entry.conditions.cache}};
  to_json(json, entry.ranking);
  json["toolchain"] = entry.toolchain;
  if (!entry.library.empty()) json["library"] = entry.library;
  if (entry.plevel_choice != PlevelChoice::unknown)
    json["plevel_choice"] = entry.plevel_choice == PlevelChoice::failed ? "failed" : "passed";
  if (entry.narrowed) json["narrowed"] = *entry.narrowed;
  return json_text(json);
}

std::string table_text(const Table& table) {
  Names lines;
  for (const TableEntry* entry : table.entries()) lines.push_back("\n" + entry_line(*entry));
  return fmt::format(R"({{"format":"{}","version":{},"entries":[{}{}]}}{})", format_name,
                     table_format_version, join(lines, ","), '\n', '\n');
}

void update_table(const Path& path, const OpTable& ops, FunctionRef<void(Table&)> change) {
  const FileLock lock(path);
  Table table = read_table_if_any(path, ops);
  change(table);
  lock.replace(table_text(table));
}

}  // namespace temper::inline schedules
