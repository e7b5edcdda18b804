#include "cli/sources.h"

#include <algorithm>

#include "bench/suites/builtin_suites.h"
#include "import/import.h"
#include "tuner/problems/kernel/kernel_file.h"

namespace temper::cli {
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
  const std::vector<bench::BuiltinSuite> suites = bench::builtin_suites();
  for (const bench::BuiltinSuite& suite : suites) {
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

std::vector<SuiteText> resolve_sources(const OpTable& ops, const Sources& sources) {
  std::vector<SuiteText> texts;
  bool has_model = false;
  for (const std::string& source : sources.names) {
    if (std::optional<SuiteText> text = named_or_typed(ops, source)) {
      texts.push_back(std::move(*text));
      continue;
    }
    if (tuner::t1::is_kernel_file(source))
      reject("{} is a kernel file, which only tune and verify take as a SOURCE", source);
    const importer::Imported imported = importer::import_file(ops, source, sources.dims);
    if (!imported.format.empty()) fmt::print(stderr, "{}: {}\n", source, imported.summary());
    has_model |= imported.is_model;
    texts.push_back({source, imported.suite_text()});
  }
  if (!sources.dims.empty() && !has_model) reject("--dim is for a model, and no SOURCE is one");
  return texts;
}

}  // namespace

void declare_dims(Flags& flags, Names& dims) {
  flags.repeated("--dim", "NAME=N", dims, "A size that a model microkernels open; also N,M,... or A+B");
}

void declare_sources(Flags& flags, Sources& sources) {
  flags.texts("SOURCE", "", sources.names,
              "A built-in suite, a suite file, a model, a log, or one quoted workload");
  declare_dims(flags, sources.dims);
}

Suite read_sources(const OpTable& ops, const Sources& sources) {
  if (sources.names.empty())
    reject(
        "give a SOURCE: a built-in suite such as bert-base, a suite file, a model, a log, or a quoted "
        "workload");
  return parse_suite(ops, resolve_sources(ops, sources));
}

std::optional<std::string> why_left_out(const Scope& scope, const Workload& workload) {
  if (!scope.filter.narrows()) return std::nullopt;
  const BoundStrategy bound_strategy(scope.registry, workload, scope.target, scope.filter);
  try {
    if (!scope.filter.knobs.empty() || bound_strategy.leader() == nullptr) bound_strategy.all();
    return std::nullopt;
  } catch (const NothingApplies& error) {
    return error.what();
  }
}

Suite fit_to_scope(const Scope& scope, Suite suite, bool is_partial) {
  for (SuiteItem& item : suite) item.cache = scope.with(item.cache).target.cache;
  if (!scope.filter.narrows()) return suite;
  Names left_out;
  std::string first_reason;
  std::erase_if(suite, [&](const SuiteItem& item) {
    const std::optional<std::string> reason = why_left_out(scope, item.workload);
    if (reason && left_out.empty()) first_reason = *reason;
    if (reason) left_out.push_back(item.label);
    return reason.has_value();
  });
  if (suite.empty() && !is_partial) reject("{}", first_reason);
  if (!left_out.empty()) {
    fmt::print(stderr, "note: left out, since the flags leave them no implementation: {}\n", join(left_out));
  }
  return suite;
}

Suite load_sources(const Scope& scope, const Sources& sources) {
  return fit_to_scope(scope, read_sources(scope.registry.ops(), sources));
}

void declare_workload(Flags& flags, Names& words) {
  flags.texts("WORKLOAD", "", words, "Such as \"dense 128x768 768x768\"");
}

SuiteItem load_workload(const OpTable& ops, const Names& words) {
  if (words.empty()) reject("give a WORKLOAD, such as \"dense 128x768 768x768\"");
  const SuiteText text{.text = join(words, " ")};
  const Suite suite = parse_suite(ops, {&text, 1});
  if (suite.size() != 1)
    reject("{} is {} workloads, but this command takes one", quote(text.text), suite.size());
  return suite.front();
}

}  // namespace temper::cli
