// A file is named by the digest of all that went into the binary. It holds the digest of the rest, so that a
// damaged one is only compiled again, and then the resources, a line of symbols, and the image. Its text lies
// beside it, for people to read.
#include <cstring>

#include "core/cache/cache.h"
#include "core/error.h"
#include "device/gpu/compiler.h"

namespace temper::gpu {
namespace {

constexpr int64_t max_entry_bytes = 1 << 28;

// Raise it when a file's layout, or the meaning of a part, changes.
constexpr const char* entry_format = "2";

std::optional<Binary> recall(const Path& path) {
  std::string entry;
  try {
    entry = read_file(path, max_entry_bytes);
  } catch (const InputError&) {
    return std::nullopt;
  }
  const size_t start = digest("").size();
  if (entry.size() < start + sizeof(Resources) || !entry.starts_with(digest(entry.substr(start))))
    return std::nullopt;
  const size_t symbols = start + sizeof(Resources);
  const size_t image = entry.find('\n', symbols) + 1;
  Binary binary{.image = entry.substr(image), .symbols = words(entry.substr(symbols, image - symbols))};
  std::memcpy(static_cast<void*>(&binary.resources), entry.data() + start, sizeof(Resources));
  return binary;
}

void keep(const CacheEntry& entry, const std::string& text, const Binary& binary) {
  const std::string rest = std::string(reinterpret_cast<const char*>(&binary.resources), sizeof(Resources)) +
                           join(binary.symbols, " ") + "\n" + binary.image;
  try {
    entry.write({digest(rest), rest});
    entry.write({text}, ".cu");
  } catch (const RunError&) {
    return;
  }
}

}  // namespace

Binary compile_or_recall(const Compiler& compiler, const std::string& text, const Foreign& foreign) {
  const CacheEntry entry(CacheKind::kernels,
                         digest(join({entry_format, compiler.identity(), join(foreign.names, "\t"),
                                      join(foreign.options, "\t"), text},
                                     "\n")));
  if (auto recalled = recall(entry.path())) return std::move(*recalled);
  Binary binary = compiler.compile(text, foreign);
  binary.resources.is_foreign = foreign.names.empty() ? 0 : 1;
  keep(entry, text, binary);
  return binary;
}

}  // namespace temper::gpu
