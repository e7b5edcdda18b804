#include "tuner/problems/kernel/file/source_files.h"

#include <set>

#include "core/cache/cache.h"
#include "core/system/file_uses.h"

namespace temper::tuner::t1 {
namespace {

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

// Every -I becomes one word with an absolute path. The source's own folder comes first.
std::vector<Path> settle_include_folders(KernelFile& file) {
  std::vector<Path> folders{file.source_path.parent_path()};
  Names others;
  for (size_t i = 0; i < file.options.size(); ++i) {
    const std::string& option = file.options[i];
    if (!option.starts_with("-I")) {
      others.push_back(option);
    } else {
      const bool is_apart = option == "-I" && i + 1 < file.options.size();
      folders.push_back(file.path.parent_path() / (is_apart ? file.options[++i] : trim(option.substr(2))));
    }
  }
  for (const Path& folder : folders) others.push_back("-I" + folder.string());
  file.options = std::move(others);
  return folders;
}

// It takes no notice of conditions, so it may find more than the compiler does.
std::string digest_with_includes(const Path& path, std::span<const Path> folders, std::set<Path>& seen) {
  const std::string text = read_file(path, max_file_bytes);
  std::string digests = digest(text);
  for (const TextLine& line : filled_lines(text)) {
    const std::optional<std::string> name = included_by(line.text);
    for (size_t i = 0; name && i <= folders.size(); ++i) {
      const Path found = (i == 0 ? path.parent_path() : folders[i - 1]) / *name;
      std::error_code ignored;
      if (std::filesystem::is_regular_file(found, ignored) && seen.insert(resolved(found)).second)
        digests += digest_with_includes(found, folders, seen);
    }
  }
  return digest(digests);
}

// Data can be gigabytes, which every worker would have to read once more.
std::string stamp_of(const Filling& filling) {
  if (filling.kind != Filling::Kind::file) return "";
  note_input(filling.path);
  std::error_code error;
  const auto bytes = std::filesystem::file_size(filling.path, error);
  if (error) reject("can't read {}: {}", filling.path.string(), error.message());
  return fmt::format(" {} {}", bytes,
                     std::filesystem::last_write_time(filling.path).time_since_epoch().count());
}

}  // namespace

std::optional<std::string> included_by(std::string_view line) {
  const size_t start = line.find_first_of("<\"");
  if (start == std::string::npos || join(words(line.substr(0, start)), "") != "#include") return std::nullopt;
  return split(line.substr(start + 1), ">\"").front();
}

void read_source_files(KernelFile& file, const Path& source, const std::string& description) {
  // Kernel Tuner also looks in the folder above.
  const Path folder = file.path.parent_path();
  std::error_code ignored;
  const bool is_above = !exists(folder / source, ignored) && exists(folder.parent_path() / source, ignored);
  file.source_path = (is_above ? folder.parent_path() : folder) / source;
  file.source = read_file(file.source_path, max_file_bytes);
  if (file.source.starts_with(byte_order_mark)) file.source.erase(0, byte_order_mark.size());

  std::set<Path> seen;
  const std::vector<Path> folders = settle_include_folders(file);
  file.code_digest = digest_with_includes(file.source_path, folders, seen);
  file.included.assign(seen.begin(), seen.end());
  std::string all = file.code_digest + description;
  for (const Argument& argument : file.arguments)
    all += stamp_of(argument.filling) + stamp_of(argument.reference.value_or(Filling()));
  file.digest = digest(all);
}

}  // namespace temper::tuner::t1
