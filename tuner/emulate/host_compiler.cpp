#include <cstdio>

#include "core/memory_file.h"
#include "tuner/emulate/emulator.h"

namespace temper::emulate {
namespace {

// Kernels read packs as words, and their integers wrap. They link with nothing, since temper has the C
// library.
constexpr const char* host_command =
    "c++ -x c++ -std=c++17 -O1 -fno-strict-aliasing -fwrapv -fno-math-errno -fvisibility=hidden -fPIC "
    "-shared "
    "-nostdlib -pipe";

constexpr const char* entry_text = R"(
extern "C" __attribute__((visibility("default"))) void temper_entry(const temper::emulate::Hooks* hooks, const void* bytes) {
  temper::start_thread(temper_kernel, hooks, bytes);
}
)";

constexpr int64_t max_output_bytes = 1 << 28;

struct CommandResult {
  bool succeeded;
  std::string output;
};

// No text of a user's goes into a command.
CommandResult run_command(const std::string& command) {
  const MemoryFile log("");
  const int status = std::system(fmt::format("{} >{} 2>&1", command, log.path()).c_str());
  return {status == 0, read_file(log.path(), max_output_bytes)};
}

class HostCompiler final : public gpu::Compiler {
 public:
  HostCompiler() {
    const CommandResult version = run_command("c++ --version");
    if (!version.succeeded) reject("--emulate needs a C++ compiler, but `c++` can't be run; install g++");
    name_ = split(version.output, "\n").front();
    const std::vector<std::pair<const char*, const char*>> files{
#include "emulator_files.inc"
    };
    for (const auto& [path, text] : files) prelude_ += fmt::format("#line 1 \"{}\"\n{}", path, text);
  }

  std::string name() const override { return name_; }
  std::string identity() const override { return name_ + host_command + prelude_ + entry_text; }

  gpu::Binary compile(const std::string& text) const override {
    const MemoryFile source(prelude_ + text + entry_text);
    const MemoryFile library("");
    const CommandResult result =
        run_command(fmt::format("{} {} -o {}", host_command, source.path(), library.path()));
    if (!result.succeeded) fail("c++ failed: {}", gpu::first_error(result.output));
    return {read_file(library.path(), max_output_bytes)};
  }

 private:
  std::string name_;
  std::string prelude_;
};

}  // namespace

std::unique_ptr<gpu::Compiler> host_compiler() { return std::make_unique<HostCompiler>(); }

}  // namespace temper::emulate
