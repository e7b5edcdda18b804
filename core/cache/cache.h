// The cache of what temper has compiled. Any of it may be deleted between runs.
//
// It is kept under one limit, by removing the entries that were used least recently. Any number of runs may
// share it, and none waits for another to compile.
#pragma once

#include "core/system/file.h"

namespace temper {

// Stands for the bytes: the same on every machine and in every build, and fit for a file's name.
std::string digest(std::string_view bytes);

// That folder of $XDG_CACHE_HOME/temper, or of ~/.cache/temper. It may not exist yet.
Path cache_folder(std::string_view name);

// That of $TEMPER_CACHE_MB, or the default. Rejects a value that is no such limit.
int64_t cache_limit_bytes();

enum class CacheKind : uint8_t { kernels, libraries, headers };

// The files or the folder whose names start with one digest. While this object lives, no run evicts them.
class CacheEntry {
 public:
  // Counts as a use. The name is a digest, and may have an extension. Nothing need be there yet.
  CacheEntry(CacheKind kind, const std::string& name);

  const Path& path() const { return path_; }  // It is absolute.

  // Replaces the file whose path is this one's and then `ending`, such as ".cu" or "/a.h". Evicts other
  // entries if the cache is then past its limit. Throws RunError if it can't be written.
  void write(std::initializer_list<std::string_view> parts, std::string_view ending = "") const;

 private:
  Path path_;
  Descriptor ledger_;
};

}  // namespace temper
