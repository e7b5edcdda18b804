// Files: reading or mapping one whole, replacing it safely, locking it, and making one in memory.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace temper {

using Path = std::filesystem::path;

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

// A pipe or a device, such as /dev/stdout, which can be written but not replaced.
bool is_stream(const Path& path);

// The file that writing to `path` would make or change.
Path resolved(const Path& path);

// For core/system/file_uses.h. An output replaces a plain file. The others are read and then added to, so a
// command may do both to one.
enum class FileKind : uint8_t { plain, table, store, miss_log };

// Rejects a file that can't be read, or is longer than `max_bytes`.
std::string read_file(const Path& path, int64_t max_bytes, FileKind kind = FileKind::plain);

// Rejects a path that `replace_file` could not write, so that no work is done for nothing.
void check_writable(const Path& path);

// Readers see the old contents or the new, never a part, even after a crash. A link is followed, and the
// file keeps its permissions.
void replace_file(const Path& path, std::initializer_list<std::string_view> parts);

// Excludes other processes that lock the same path. The lock is on PATH.lock, because `replace_file` gives
// the file itself a new inode; that file is removed again on release.
class FileLock {
 public:
  // Calls `if_held` before it waits.
  explicit FileLock(const Path& path, const std::function<void()>& if_held = {});
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  // As `replace_file`, but the temporary file of a writer that was killed is cleared away by the next.
  void replace(std::string_view text) const;

 private:
  Path path_;
  Path lock_path_;
  Descriptor lock_;
};

// A file's bytes, of which only the pages that are touched are read. A pipe is read whole.
class MappedFile {
 public:
  explicit MappedFile(const Path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

 private:
  void* mapping_ = nullptr;
  std::string copy_;
  std::string_view bytes_;
};

// A file that other programs can open by its path, and that nothing is left of however this process ends.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view contents);

  int descriptor() const { return file_.get(); }
  std::string path() const;

 private:
  Descriptor file_;
};

}  // namespace temper
