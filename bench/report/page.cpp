// Puts the data, the style and the scripts together into one HTML file that needs nothing else.
#include <fmt/format.h>

#include <algorithm>

#include "bench/report/sections.h"

namespace temper::bench {
namespace {

// The embedded files with that extension, one after another.
std::string page_files(std::string_view extension) {
  const std::vector<std::pair<std::string_view, std::string_view>> files{
#include "report_page.inc"
  };
  std::string joined;
  for (const auto& [path, text] : files) {
    if (path.ends_with(extension)) joined += text;
  }
  return joined;
}

// The one with the most workloads comes first, and the page opens on it.
Json machines_data(const Evidence& evidence) {
  std::vector<Json> machines;
  for (const auto& [name, machine] : evidence.machines) {
    Json json{{"device", name.first}, {"threads", name.second}, {"workloads", machine.workloads.size()}};
    for (const auto add : {add_speeds, add_searches, add_failures, add_histories}) add(json, machine);
    machines.push_back(std::move(json));
  }
  std::ranges::stable_sort(machines, std::greater(),
                           [](const Json& machine) { return machine["workloads"].get<size_t>(); });
  return machines;
}

}  // namespace

// A user's text reaches the page only inside this JSON, which has no `<` to end its element with, and the
// scripts put it only into text nodes. The policy lets nothing run that lacks the nonce, which is a hash of
// the data, so the same data gives the same page.
std::string report_page(const Evidence& evidence, std::span<const NamedRun> files, const Names& sources) {
  const Json data{
      {"sources", sources}, {"comparison", compare_runs(files)}, {"machines", machines_data(evidence)}};
  const std::string text = replace_all(json_text(data), "<", "\\u003c");
  return fmt::format(fmt::runtime(page_files(".html")), fmt::arg("style", page_files(".css")),
                     fmt::arg("script", page_files(".js")), fmt::arg("data", text),
                     fmt::arg("nonce", fmt::format("{:016x}", std::hash<std::string>()(text))));
}

}  // namespace temper::bench
