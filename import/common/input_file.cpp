#include "import/common/input_file.h"

#include <zlib.h>

#include <algorithm>

#include "core/error.h"
#include "core/system/file_uses.h"
#include "core/text.h"

namespace temper::importer {

InputFile::InputFile(const Path& path) : file_(gzopen(path.c_str(), "rbe"), gzclose) {
  if (!file_) reject("can't read {}: {}", path.string(), system_error_text());
  note_input(path);
  buffer_.resize(chunk_bytes);
  head_ = rejecting_at("can't read " + path.string(), [&] { return read(); });
  if (constexpr std::string_view mark = "\ufeff"; head_.starts_with(mark)) head_.remove_prefix(mark.size());
}

bool InputFile::is_compressed() const { return gzdirect(file_.get()) == 0; }

std::string_view InputFile::next_chunk() { return std::exchange(has_given_head_, true) ? read() : head_; }

std::string_view InputFile::read() {
  const int got = gzread(file_.get(), buffer_.data(), chunk_bytes);
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO) reject("{}", system_error_text());
  if (status != Z_OK) reject("its gzip data is {}", status == Z_BUF_ERROR ? "cut short" : "damaged");
  return {buffer_.data(), static_cast<size_t>(got)};
}

std::optional<LogLine> LineReader::next() {
  line_.clear();
  while (!rest_.empty() || !(rest_ = input_.next_chunk()).empty()) {
    if (std::exchange(follows_return_, false) && rest_.front() == '\n') rest_.remove_prefix(1);
    const auto* end = std::ranges::find_if(rest_, [](char c) { return c == '\n' || c == '\r'; });
    line_.append(rest_.begin(), end);
    if (line_.size() > max_log_line_bytes)
      reject("line {} is longer than the limit of {}", number_, format_bytes(max_log_line_bytes));
    rest_ = {end, rest_.end()};
    if (rest_.empty()) continue;
    follows_return_ = rest_.front() == '\r';
    rest_.remove_prefix(1);
    const int64_t number = number_++;
    if (!line_.empty()) return LogLine{number, line_, true};
  }
  if (line_.empty()) return std::nullopt;
  return LogLine{number_, line_, false};
}

}  // namespace temper::importer
