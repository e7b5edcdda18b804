#include "import/sources.h"

#include <algorithm>
#include <fstream>

#include "import/import.h"
#include "import/suites/builtin_suites.h"

namespace temper::importer {
namespace {

// For a source that is not a file: whether it was meant as a workload, or as a file's name with spaces in it.
bool looks_like_workload(const Names& parts, const std::string& source) {
  const std::string extension = Path(source).extension().string();
  const bool has_extension =
      std::ranges::count(words(".suite .txt .onnx .log .csv .json .gz"), extension) > 0;
  return parts.size() > 1 && parts.front().find('/') == std::string::npos && !has_extension;
}

// Nothing for a file.
std::optional<SuiteText> named_or_typed(const OpTable& ops, const std::string& source) {
  const std::vector<BuiltinSuite> suites = builtin_suites();
  for (const BuiltinSuite& suite : suites) {
    if (same_name(suite.name, source)) return SuiteText{suite.name, suite.text};
  }
  const Names parts = words(source);
  std::error_code ignored;
  if (!std::filesystem::exists(source, ignored)) {
    if (looks_like_workload(parts, source)) return SuiteText{"", source};
    for (const std::string& op : ops.names()) {
      if (same_name(op, trim(source))) {
        reject(R"({} needs its inputs, in one quoted argument: "{} {}")", op, op, ops.find(op)->example);
      }
    }
    if (source.find_first_of("/.") == std::string::npos)
      reject("{}", unknown_name("suite or file", source, names_of(suites)));
  }
  return std::nullopt;
}

std::vector<SuiteText> resolve_sources(const OpTable& ops, const Sources& sources, DeviceKind device,
                                       const ProgressCallback& progress) {
  std::vector<SuiteText> texts;
  bool has_model = false;
  for (const std::string& source : sources.names) {
    if (std::optional<SuiteText> text = named_or_typed(ops, source)) {
      texts.push_back(std::move(*text));
      continue;
    }
    if (is_kernel_file(source))
      reject("{} is a kernel file, which only tune and verify take as a SOURCE", source);
    const Imported imported = import_file(ops, source, sources.dims, device,
                                          sources.picks_sizes ? DimRanges::picked : DimRanges::whole);
    if (!imported.format.empty()) progress.message("{}: {}", source, imported.summary());
    has_model |= imported.is_model;
    texts.push_back({source, imported.suite_text()});
  }
  if (!sources.dims.empty() && !has_model) reject("--dim is for a model, and no SOURCE is one");
  return texts;
}

}  // namespace

Suite read_sources(const OpTable& ops, const Sources& sources, DeviceKind device,
                   const ProgressCallback& progress) {
  if (sources.names.empty())
    reject(
        "give a SOURCE: a built-in suite such as bert-base, a suite file, a model, a log, or a quoted "
        "workload");
  return parse_suite(ops, resolve_sources(ops, sources, device, progress));
}

SuiteItem read_workload(const OpTable& ops, const Names& words) {
  if (words.empty()) reject("give a WORKLOAD, such as \"dense 128x768 768x768\"");
  const SuiteText text{.text = join(words, " ")};
  const Suite suite = parse_suite(ops, {&text, 1});
  if (suite.size() != 1)
    reject("{} is {} workloads, but this command takes one", quote(text.text), suite.size());
  return suite.front();
}

bool is_kernel_file(const Path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  std::string start(1 << 16, '\0');
  std::ifstream(path).read(start.data(), std::ssize(start));
  std::erase(start, '\0');
  return start.find("\"KernelSpecification\"") != std::string::npos ||
         start.find("\"ConfigurationSpace\"") != std::string::npos;
}

}  // namespace temper::importer
