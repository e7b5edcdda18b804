#include "fuzz/targets.h"

#include <array>
#include <cstdlib>
#include <fstream>

#include "schedules/builtin.h"

namespace temper::fuzz {
namespace {

struct NamedTarget {
  std::string_view name;
  FuzzTarget run;
};

constexpr std::array<NamedTarget, 10> named_targets{{{"workloads", fuzz_workloads},
                                                     {"targets", fuzz_targets},
                                                     {"tables", fuzz_tables},
                                                     {"npy", fuzz_npy},
                                                     {"logs", fuzz_logs},
                                                     {"expressions", fuzz_expressions},
                                                     {"onnx", fuzz_onnx},
                                                     {"records", fuzz_records},
                                                     {"kernel-files", fuzz_kernel_files},
                                                     {"results", fuzz_results}}};

// The files are one level down, since a kernel file's source is also looked for in the folder above it.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string pattern = std::filesystem::temp_directory_path() / "temper-fuzz-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) fail("can't make {}: {}", pattern, system_error_text());
    top_ = pattern;
    std::filesystem::create_directory(path());
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(top_, ignored);
  }

  Path path() const { return top_ / "files"; }

 private:
  Path top_;
};

}  // namespace

FuzzTarget find_target(std::string_view name) {
  for (const NamedTarget& target : named_targets) {
    if (target.name == name) return target.run;
  }
  reject("{}", unknown_name("parser", name, names_of(named_targets)));
}

const OpTable& schemas() {
  static OpTable ops;
  if (static bool is_filled = false; !std::exchange(is_filled, true)) add_builtin_ops(ops);
  return ops;
}

Path scratch_file(const std::string& name, std::string_view bytes) {
  static const ScratchFolder folder;
  Path path = folder.path() / name;
  if (!(std::ofstream(path, std::ios::binary) << bytes << std::flush))
    fail("can't write {}: {}", path.string(), system_error_text());
  return path;
}

void ensure_same(std::string_view written, std::string_view again) {
  if (written != again) broken_invariant(fmt::format("these are the same:\n{}\n{}", written, again));
}

}  // namespace temper::fuzz
