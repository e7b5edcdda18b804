#include "graph/executors/executors.h"

#include <algorithm>
#include <bit>

#include "core/error.h"
#include "core/system/memory.h"

namespace temper::graph {

std::vector<ExecutorKind> executor_kinds() {
  return {{"graph",
           "Runs a model or a chain in this process: run, bench --end-to-end and the library",
           {flag("link-params", false, "true fixes the weights, and frees those that are packed")}},
          {"aot",
           "Writes a CMake project with the kernels fixed: export",
           {choice("interface-api", {"c", "packed"}, "structs of named tensors, or an array of DLTensors"),
            flag("unpacked-api", false, "true adds a function with a plain pointer for each tensor"),
            {.name = "workspace-byte-alignment",
             .fallback = cache_line_bytes,
             .help = "a power of two, that the caller's workspace starts on a multiple of",
             .least = 1,
             .most = 4096}}}};
}

Executor parse_executor(std::string_view text, std::string_view needed) {
  Names parts = words(text);
  if (parts.empty()) parts.emplace_back(needed);
  const std::vector<ExecutorKind> kinds = executor_kinds();
  const auto kind = std::ranges::find_if(
      kinds, [&](const ExecutorKind& known) { return same_name(known.name, parts.front()); });
  if (kind == kinds.end())
    reject("unknown executor {}; the executors are {}", quote(parts.front()), join(names_of(kinds)));

  Executor executor{kind->name};
  try {
    executor.options = parse_dashed_options(kind->options, std::span(parts).subspan(1));
  } catch (const InputError& error) {
    Names allowed;
    for (const Option& option : kind->options)
      allowed.push_back(fmt::format("-{}={}", option.name, option.type_text()));
    reject("executor {}: {}\n  it takes {}", kind->name, error.what(), join(allowed));
  }
  if (const char* name = "workspace-byte-alignment";
      executor.options.has(name) && !std::has_single_bit<uint64_t>(executor.options.integer(name)))
    reject("executor aot: {} is {}, but must be a power of two", name, executor.options.integer(name));
  if (kind->name != needed)
    reject("this takes the executor {}. The other, {}: {}", needed, kind->name, kind->summary);
  return executor;
}

}  // namespace temper::graph
