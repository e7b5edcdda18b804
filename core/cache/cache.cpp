// One file, the ledger, does all the bookkeeping, and its contents mean nothing.
//
// Its length is the cache's size in blocks. A writer appends a byte for each block that it adds, which needs
// no lock, so the folders are listed only when that passes the limit. The length is then set to what is left.
//
// Each entry has a byte of it to lock, chosen by its digest: shared while a run uses the entry, and
// exclusively to remove it. The lock is thus on the name, and holds before the file is written and after it
// is replaced.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>

#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>
#include "core/arithmetic.h"
#include "core/cache/cache.h"
#include "core/error.h"
#include "core/text.h"

namespace temper {
namespace {

constexpr std::array cache_kinds{"kernels", "libraries", "headers"};  // In the order of the enumerators.
constexpr int64_t ledger_block_bytes = 4096;
constexpr int64_t default_cache_mb = 1000;
constexpr int64_t most_cache_mb = 1'000'000;

// In a cache that can't be written it is only read, and if it is not there either, nothing is locked.
Descriptor open_ledger() {
  const Path path = cache_folder("ledger");
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  const int writable = open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  return Descriptor(writable >= 0 ? writable : open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

// Empty for a file that is not the cache's own.
std::string leading_digest(const Path& path) {
  static const size_t length = digest("").size();
  const std::string stem = split(path.filename().string(), ".").front();
  return stem.size() == length && stem.find_first_not_of("0123456789abcdef-") == std::string::npos ? stem
                                                                                                   : "";
}

// These locks belong to the descriptor and not to the process, so a run does not evict its own entries
// either. False if another has the lock. Where the file system has no locks, nobody can.
bool lock_entry(const Descriptor& ledger, const std::string& key, int command, int16_t type) {
  struct flock range{
      .l_type = type, .l_whence = SEEK_SET, .l_start = std::stoll(key.substr(0, 7), nullptr, 16), .l_len = 1};
  return TEMP_FAILURE_RETRY(fcntl(ledger.get(), command, &range)) == 0 ||
         (errno != EAGAIN && errno != EACCES);
}

// The time of the last change stands for that of the last use, which many file systems don't keep.
void mark_as_used(const Path& path) {
  std::error_code ignored;
  std::filesystem::last_write_time(path, std::filesystem::file_time_type::clock::now(), ignored);
}

int64_t blocks_of(const std::filesystem::directory_entry& item) {
  std::error_code error;
  if (item.is_directory(error)) {
    int64_t blocks = 1;
    for (const auto& inner : std::filesystem::directory_iterator(item, error)) blocks += blocks_of(inner);
    return blocks;
  }
  const auto bytes = static_cast<int64_t>(item.file_size(error));
  return error ? 0 : ceil_div(bytes, ledger_block_bytes);
}

struct ListedEntry {
  std::vector<Path> paths;  // With any temporary file that a killed run has left.
  int64_t blocks = 0;
  std::filesystem::file_time_type used = std::filesystem::file_time_type::min();
};

// The least recently used first.
std::vector<ListedEntry> list_cache() {
  std::map<std::pair<const char*, std::string>, ListedEntry> by_digest;
  for (const char* kind : cache_kinds) {
    std::error_code ignored;
    for (const auto& item : std::filesystem::directory_iterator(cache_folder(kind), ignored)) {
      const std::string key = leading_digest(item);
      if (key.empty()) continue;
      ListedEntry& entry = by_digest[{kind, key}];
      entry.paths.push_back(item);
      entry.blocks += blocks_of(item);
      entry.used = std::max(entry.used, item.last_write_time(ignored));
    }
  }
  std::vector<ListedEntry> entries;
  entries.reserve(by_digest.size());
  for (auto& [key, entry] : by_digest) entries.push_back(std::move(entry));
  std::ranges::sort(entries, {}, &ListedEntry::used);
  return entries;
}

// It goes down to four fifths of the limit, so that the next write need not list the cache again.
void evict_past(int64_t limit) {
  const Descriptor ledger = open_ledger();
  const std::vector<ListedEntry> entries = list_cache();
  int64_t blocks = 0;
  for (const ListedEntry& entry : entries) blocks += entry.blocks;
  for (const ListedEntry& entry : entries) {
    if (blocks <= limit * 4 / 5) break;
    const std::string key = leading_digest(entry.paths.front());
    if (!lock_entry(ledger, key, F_OFD_SETLK, F_WRLCK)) continue;
    std::error_code ignored;
    for (const Path& path : entry.paths) std::filesystem::remove_all(path, ignored);
    lock_entry(ledger, key, F_OFD_SETLK, F_UNLCK);
    blocks -= entry.blocks;
  }
  if (ftruncate(ledger.get(), blocks) != 0)
    fail("can't write {}: {}", cache_folder("ledger").string(), system_error_text());
}

}  // namespace

std::string digest(std::string_view bytes) {
  return to_string(boost::uuids::name_generator_sha1({})(bytes.data(), bytes.size()));
}

Path cache_folder(std::string_view name) {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && Path(cache).is_absolute()) return Path(cache) / "temper" / name;
  const char* home = std::getenv("HOME");
  return Path(home != nullptr ? home : ".") / ".cache/temper" / name;
}

int64_t cache_limit_bytes() {
  const char* given = std::getenv("TEMPER_CACHE_MB");
  const int64_t mb = given != nullptr && *given != '\0' ? to_integer(given).value_or(0) : default_cache_mb;
  if (mb < 1 || mb > most_cache_mb)
    reject("TEMPER_CACHE_MB is {}, but must be a whole number from 1 to {}", quote(given), most_cache_mb);
  return mb * 1'000'000;
}

CacheEntry::CacheEntry(CacheKind kind, const std::string& name)
    : path_(absolute(cache_folder(cache_kinds.at(static_cast<size_t>(kind)))) / name),
      ledger_(open_ledger()) {
  if (const std::string key = leading_digest(path_); !key.empty())
    lock_entry(ledger_, key, F_OFD_SETLKW, F_RDLCK);
  mark_as_used(path_);
}

void CacheEntry::write(std::initializer_list<std::string_view> parts, std::string_view ending) const {
  const int64_t limit = cache_limit_bytes() / ledger_block_bytes;
  const Path file = path_.string() + std::string(ending);
  std::error_code error;
  std::filesystem::create_directories(file.parent_path(), error);
  if (error)
    fail("can't make {}: {}; set XDG_CACHE_HOME to another folder", file.parent_path().string(),
         error.message());

  // It is counted first, in case this run is killed. An empty ledger is new, and knows nothing of the
  // folders.
  int64_t bytes = 0;
  for (const std::string_view part : parts) bytes += std::ssize(part);
  const bool is_new = lseek(ledger_.get(), 0, SEEK_END) == 0;
  const std::string blocks(ceil_div(bytes, ledger_block_bytes), '\0');
  const bool is_counted = ::write(ledger_.get(), blocks.data(), blocks.size()) >= 0;
  replace_file(file, parts);
  mark_as_used(path_);
  if (is_counted && (is_new || lseek(ledger_.get(), 0, SEEK_END) > limit)) evict_past(limit);
}

}  // namespace temper
