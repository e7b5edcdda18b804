// Streams a file in chunks or lines, once from start to end, so that it may be a pipe or larger than memory.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/system/file.h"

struct gzFile_s;  // NOLINT(readability-identifier-naming)

namespace temper::importer {

constexpr size_t chunk_bytes = 1'000'000;
constexpr size_t max_log_line_bytes = 16'000'000;

// Its messages don't name the file. It may be gzipped.
class InputFile {
 public:
  explicit InputFile(const Path& path);

  // The first chunk, without a byte order mark. Valid until the second is read.
  std::string_view head() const { return head_; }
  bool is_compressed() const;

  // Empty at the end. It overwrites the one before.
  std::string_view next_chunk();

 private:
  std::string_view read();

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::vector<char> buffer_;
  std::string_view head_;
  bool has_given_head_ = false;
};

struct LogLine {
  int64_t number;  // From 1.
  std::string_view text;
  bool is_ended;  // Only the last can lack a line ending, as when its writer was killed.
};

// The lines that are not empty, however they end.
class LineReader {
 public:
  explicit LineReader(InputFile& input) : input_(input) {}

  // Valid until the next call.
  std::optional<LogLine> next();

 private:
  InputFile& input_;
  std::string_view rest_;
  std::string line_;
  int64_t number_ = 1;
  bool follows_return_ = false;
};

}  // namespace temper::importer
