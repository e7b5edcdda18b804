#include "core/system/file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <random>

#include <sys/mman.h>
#include <limits>
#include "core/error.h"
#include "core/system/file_uses.h"
#include "core/system/process.h"
#include "core/text.h"

namespace temper {
namespace {

namespace fs = std::filesystem;

constexpr mode_t new_file_mode = 0666;

bool write_all(const Descriptor& file, std::initializer_list<std::string_view> parts) {
  for (std::string_view rest : parts) {
    while (!rest.empty()) {
      const ssize_t written = TEMP_FAILURE_RETRY(write(file.get(), rest.data(), rest.size()));
      if (written < 0) return false;
      rest.remove_prefix(written);
    }
  }
  return true;
}

// Writes a temporary file, whose name has that ending, and renames it.
void replace_by_renaming(const Path& path, const std::string& ending,
                         std::initializer_list<std::string_view> parts) {
  const Path real = resolved(path);
  const Path temporary = real.string() + ending;
  unlink(temporary.c_str());
  const Descriptor file(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, new_file_mode));
  if (struct stat old{}; file.get() >= 0 && stat(real.c_str(), &old) == 0)
    fchmod(file.get(), old.st_mode & ALLPERMS);
  if (file.get() < 0 || !write_all(file, parts) || fsync(file.get()) != 0 ||
      rename(temporary.c_str(), real.c_str()) != 0) {
    const std::string cause = system_error_text();
    unlink(temporary.c_str());
    fail("can't write {}: {}", path.string(), cause);
  }
}

// Where the shell has sent stdout or stderr to a file, /dev/stdout names that file. Replacing it would lose
// what it held and what was printed. Null for any other path.
FILE* printed_stream(const Path& path) {
  if (path == "/dev/stdout" || path == "/dev/fd/1" || path == "/proc/self/fd/1") return stdout;
  return path == "/dev/stderr" || path == "/dev/fd/2" || path == "/proc/self/fd/2" ? stderr : nullptr;
}

// Waits for as long as its holder is running.
void lock_exclusively(const Descriptor& file, ino_t inode, const Path& path,
                      const std::function<void()>& if_held) {
  constexpr int pause_milliseconds = 10;
  constexpr int pauses_between_looks = 100;
  for (int64_t pauses = 0; flock(file.get(), LOCK_EX | LOCK_NB) != 0; ++pauses) {
    if (errno != EWOULDBLOCK) fail("can't lock {}: {}", path.string(), system_error_text());
    if (pauses == 0 && if_held) if_held();
    if (const auto holder =
            (pauses + 1) % pauses_between_looks == 0 ? suspended_lock_holder(inode) : std::nullopt)
      fail("can't lock {}: process {} holds it, and is suspended; resume or end it", path.string(), *holder);
    poll(nullptr, 0, pause_milliseconds);
  }
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

bool is_stream(const Path& path) {
  std::error_code ignored;
  return printed_stream(path) != nullptr || fs::is_other(path, ignored);
}

Path resolved(const Path& path) {
  std::error_code error;
  Path real = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) reject("can't write '{}': {}", path.string(), error.message());
  // What is still a link points at a file that is yet to be made.
  return fs::is_symlink(real, error) ? resolved(real.parent_path() / fs::read_symlink(real)) : real;
}

std::string read_file(const Path& path, int64_t max_bytes, FileKind kind) {
  note_input(path, kind);
  const auto reject_as_too_long = [&] {
    reject("{}: the file is longer than the limit of {}", path.string(),
           format_bytes(static_cast<double>(max_bytes)));
  };
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) {
    reject("can't read {}: {}", path.string(), system_error_text());
  }
  if (status.st_size > max_bytes) reject_as_too_long();

  std::string contents;
  contents.reserve(status.st_size);
  for (std::array<char, 65536> chunk{};;) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(file.get(), chunk.data(), chunk.size()));
    if (got < 0) reject("can't read {}: {}", path.string(), system_error_text());
    if (got == 0) return contents;
    contents.append(chunk.data(), got);
    if (std::ssize(contents) > max_bytes) reject_as_too_long();
  }
}

void check_writable(const Path& path) {
  if (is_stream(path)) return;
  const Path real = resolved(path);
  if (fs::is_directory(real)) reject("can't write {}: it is a folder", path.string());
  if (access((real.parent_path() / "").c_str(), W_OK | X_OK) != 0) {
    reject("can't write {}: folder {}: {}", path.string(), real.parent_path().string(), system_error_text());
  }
  if (access(real.c_str(), W_OK) != 0 && errno != ENOENT) {
    reject("can't write {}: {}", path.string(), system_error_text());
  }
}

void replace_file(const Path& path, std::initializer_list<std::string_view> parts) {
  if (is_stream(path)) {
    FILE* const printed = printed_stream(path);
    if (printed != nullptr) (void)std::fflush(printed);
    const Descriptor stream(printed != nullptr ? fcntl(fileno(printed), F_DUPFD_CLOEXEC, 0)
                                               : open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (stream.get() >= 0 && write_all(stream, parts)) return;
    fail("can't write {}: {}", path.string(), system_error_text());
  }
  // A process's number is not its own where several machines or containers share the folder.
  replace_by_renaming(path, fmt::format(".{:08x}.tmp", std::random_device()()), parts);
}

FileLock::FileLock(const Path& path, const std::function<void()>& if_held)
    : path_(path), lock_path_(resolved(path).string() + ".lock") {
  // The holder removes the file before it lets go, so a waiter can end up locking a file that no longer has
  // the name. On NFS it still has a link, under another.
  struct stat held{};
  for (struct stat named{};
       lock_.get() < 0 || stat(lock_path_.c_str(), &named) != 0 || named.st_ino != held.st_ino;) {
    lock_ = Descriptor(open(lock_path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, new_file_mode));
    if (lock_.get() < 0 || fstat(lock_.get(), &held) != 0)
      fail("can't lock {}: {}", lock_path_.string(), system_error_text());
    lock_exclusively(lock_, held.st_ino, lock_path_, if_held);
  }
}

void FileLock::replace(std::string_view text) const { replace_by_renaming(path_, ".lock.tmp", {text}); }

FileLock::~FileLock() { unlink(lock_path_.c_str()); }

MappedFile::MappedFile(const Path& path) {
  std::error_code error;
  const size_t size = std::filesystem::file_size(path, error);
  if (error || size == 0) {
    // Protobuf's own limit on a message.
    bytes_ = copy_ = read_file(path, std::numeric_limits<int32_t>::max());
    return;
  }
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  mapping_ = file.get() < 0 ? MAP_FAILED : mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (mapping_ == MAP_FAILED) reject("can't read {}: {}", path.string(), system_error_text());
  bytes_ = {static_cast<const char*>(mapping_), size};
}

MappedFile::~MappedFile() {
  if (mapping_ != nullptr) munmap(mapping_, bytes_.size());
}

MemoryFile::MemoryFile(std::string_view contents) : file_(memfd_create("temper", MFD_CLOEXEC)) {
  if (file_.get() < 0 || !write_all(file_, {contents}) || lseek(file_.get(), 0, SEEK_SET) != 0)
    fail("can't make a file in memory: {}", system_error_text());
}

std::string MemoryFile::path() const { return fmt::format("/proc/{}/fd/{}", getpid(), file_.get()); }

}  // namespace temper
