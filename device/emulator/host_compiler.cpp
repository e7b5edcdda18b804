
#include <cctype>
#include "core/cache/compile_library.h"
#include "device/emulator/emulator.h"

namespace temper::emulate {
namespace {

constexpr int64_t max_output_bytes = 1 << 28;

// Kernels read packs as words, and their integers wrap.
Names emulator_flags() {
  return words("-std=c++17 -O1 -fno-strict-aliasing -fwrapv -fno-math-errno -fvisibility=hidden");
}

std::string preludes(const std::vector<std::pair<const char*, const char*>>& files) {
  std::string all;
  for (const auto& [path, text] : files) all += fmt::format("#line 1 \"{}\"\n{}", path, text);
  return all;
}

std::string exported(const std::string& definition) {
  return "\nextern \"C\" __attribute__((visibility(\"default\"))) " + definition + "\n";
}

std::string entry_text(const std::string& starter, const std::string& kernel) {
  return exported(fmt::format(
      "void temper_entry(const temper::emulate::Hooks* temper_hooks, const void* temper_bytes) {{\n"
      "  temper::{}(&{}, temper_hooks, temper_bytes);\n}}",
      starter, kernel));
}

// No macro can turn an array of unknown size into a pointer. So `extern __shared__ TYPE NAME[]` is rewritten
// to `static TYPE* const NAME = temper::SharedMemory()`.
std::string with_shared_pointers(std::string text) {
  constexpr std::string_view keyword = "extern";
  constexpr std::string_view qualifier = "__shared__";
  constexpr std::string_view space = " \t\r\n";
  for (size_t start = text.find(keyword); start != std::string::npos; start = text.find(keyword, start + 1)) {
    const size_t next_word = text.find_first_not_of(space, start + keyword.size());
    const size_t open = text.find_first_of(";[", start);
    if (open == std::string::npos || text[open] != '[' ||
        text.compare(next_word, qualifier.size(), qualifier) != 0)
      continue;
    const size_t close = text.find_first_not_of(space, open + 1);
    if (close == std::string::npos || text[close] != ']') continue;
    size_t name = text.find_last_not_of(space, open - 1) + 1;
    while (name > next_word &&
           (std::isalnum(static_cast<unsigned char>(text[name - 1])) != 0 || text[name - 1] == '_'))
      --name;
    text.replace(open, close + 1 - open, " = temper::SharedMemory()").insert(name, "* const ");
    text.replace(start, next_word + qualifier.size() - start, "static ");
  }
  return text;
}

gpu::Binary compiled(const std::string& text, const Names& flags) {
  try {
    return {read_file(compile_library(text, flags).path(), max_output_bytes)};
  } catch (const RunError& error) {
    fail("c++ failed: {}", gpu::first_error(error.what()));
  }
}

class HostCompiler final : public gpu::Compiler {
 public:
  std::string name() const override { return name_; }
  std::string identity() const override {
    return name_ + join(emulator_flags()) + prelude_ + foreign_prelude_;
  }

  // temper's own kernels link with nothing, since temper has the C library.
  gpu::Binary compile(const std::string& text, const gpu::Foreign& foreign) const override {
    if (!foreign.names.empty()) return compile_foreign(text, foreign);
    Names flags = emulator_flags();
    flags.emplace_back("-nostdlib");
    return compiled(prelude_ + text + entry_text("start_thread", gpu::kernel_name), flags);
  }

 private:
  // Of a GPU compiler's options, only the preprocessor's mean the same here.
  gpu::Binary compile_foreign(const std::string& text, const gpu::Foreign& foreign) const {
    Names flags = emulator_flags();
    flags.emplace_back("-Wl,-z,defs");
    for (const std::string& option : foreign.options) {
      if (option.starts_with("-D") || option.starts_with("-I") || option.starts_with("-U"))
        flags.push_back(option);
    }
    std::string ending = entry_text("run_thread", foreign.names.front());
    Names symbols{gpu::kernel_name};
    for (const std::string& variable : std::span(foreign.names).subspan(1)) {
      symbols.push_back(fmt::format("temper_variable_{}", symbols.size()));
      ending += exported(
          fmt::format("const temper::emulate::Variable {0}{{&{1}, sizeof {1}}};", symbols.back(), variable));
    }
    gpu::Binary binary = compiled(foreign_prelude_ + with_shared_pointers(text) + ending, flags);
    binary.symbols = std::move(symbols);
    return binary;
  }

  std::string name_ = cxx_name();
  std::string prelude_ = preludes({
#include "emulator_files.inc"
  });
  std::string foreign_prelude_ = preludes({
#include "foreign_files.inc"
  });
};

}  // namespace

std::unique_ptr<gpu::Compiler> host_compiler() { return std::make_unique<HostCompiler>(); }

}  // namespace temper::emulate
