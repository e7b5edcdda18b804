#include "core/system/file_uses.h"

#include <atomic>
#include <mutex>
#include <set>

#include "core/error.h"
#include "core/text.h"

namespace temper {
namespace {

struct FileUse {
  Path real;
  FileKind kind;
  std::string flag;  // Empty for an input.

  auto operator<=>(const FileUse&) const = default;
};

struct FileUses {
  std::atomic<bool> is_noting = false;
  std::mutex mutex;
  std::set<FileUse> inputs;
  std::set<FileUse> outputs;
};

FileUses& file_uses() {
  static FileUses uses;
  return uses;
}

// What FileLock and SQLite make and remove beside a file.
Names endings_used_by(FileKind kind) {
  if (kind == FileKind::plain) return {""};
  if (kind == FileKind::store) return {"", ".lock", "-wal", "-shm", "-journal"};
  return {"", ".lock", ".lock.tmp"};
}

// Hard links are compared now, and not by noted inodes, since the system gives a replaced file's to another.
void reject_clash(const FileUse& output, const FileUse& other) {
  if (output.kind == other.kind && output.kind != FileKind::plain) return;
  if (std::error_code ignored; output.real != other.real && !equivalent(output.real, other.real, ignored))
    return;
  reject("{} would overwrite {}, which this command also uses {}; name another file", output.flag,
         other.real.string(), other.flag.empty() ? "as an input" : "for " + other.flag);
}

void note_use(const FileUse& whole) {
  FileUses& uses = file_uses();
  const std::scoped_lock lock(uses.mutex);
  const bool is_output = !whole.flag.empty();
  for (const std::string& ending : endings_used_by(whole.kind)) {
    const FileUse use{whole.real.string() + ending, whole.kind, whole.flag};
    for (const FileUse& output : uses.outputs)
      is_output ? reject_clash(use, output) : reject_clash(output, use);
    if (is_output) {
      for (const FileUse& input : uses.inputs) reject_clash(use, input);
    }
    (is_output ? uses.outputs : uses.inputs).insert(use);
  }
}

}  // namespace

void start_noting_files() { file_uses().is_noting = true; }

void note_input(const Path& path, FileKind kind) {
  if (!file_uses().is_noting || is_stream(path)) return;
  // What has no path, such as a file in memory, can't be named as an output either.
  std::error_code error;
  const Path real = weakly_canonical(absolute(path, error), error);
  if (!error) note_use({real, kind, ""});
}

void note_output(std::string_view flag, const Path& path, FileKind kind) {
  if (file_uses().is_noting && !is_stream(path)) note_use({resolved(path), kind, std::string(flag)});
}

void claim_output(std::string_view flag, const Path& path, FileKind kind) {
  note_output(flag, path, kind);
  check_writable(path);
}

}  // namespace temper
