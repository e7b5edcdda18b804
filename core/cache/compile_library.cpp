// A library is named by the digest of its bytes, so that a path never comes to mean other code. Its record is
// named by the digest of the request, and has a line for each header and last for the library: the file's
// digest, a space and its path.
#include "core/cache/compile_library.h"

#include "core/cache/cache.h"
#include "core/system/file.h"
#include "core/system/host.h"
#include "core/system/process.h"

namespace temper {
namespace {

constexpr int64_t max_compiled_bytes = int64_t{1} << 30;
constexpr size_t shown_log_bytes = 4000;

// The source's name goes into the library, which must have the same bytes each time.
constexpr const char* source_name = "/dev/stdin";

// $CXX may have arguments, or start with a launcher such as ccache.
Names cxx_command() {
  const char* named = std::getenv("CXX");
  const Names command = words(named != nullptr ? named : "");
  return command.empty() ? Names{"c++"} : command;
}

// Gives what it printed.
std::string run_cxx(const Names& flags, const std::string& input) {
  Names command = cxx_command();
  command.insert(command.end(), flags.begin(), flags.end());
  try {
    // In a worker, it must end with the worker's group.
    const auto [status, output, errors] = run_to_end({.arguments = command, .has_own_group = false}, input);
    if (status != 0) fail("{} failed:\n{}", command[0], trim((output + errors).substr(0, shown_log_bytes)));
    return output + errors;
  } catch (const std::system_error& error) {
    reject("the C++ compiler {} can't be run: {}; install g++, or name another in $CXX", quote(command[0]),
           error.what());
  }
}

// The files after the colon of a Makefile's rule, as the compiler escapes them.
Names prerequisites(const std::string& rule) {
  const std::string line = replace_all(rule.substr(rule.find(':') + 1), "\\\n", " ");
  Names files(1);
  for (size_t i = 0; i < line.size(); ++i) {
    const std::string_view pair = std::string_view(line).substr(i, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "$$") {
      files.back() += line[++i];
    } else if (line[i] == ' ' || line[i] == '\n') {
      files.emplace_back();
    } else {
      files.back() += line[i];
    }
  }
  std::erase_if(files, [](const std::string& file) { return file.empty() || file == source_name; });
  return files;
}

std::string record_line(const std::string& file) {
  return fmt::format("{} {}\n", digest(read_file(file, max_compiled_bytes)), file);
}

// Nothing if the record or a file in it is missing, or has changed.
std::optional<CacheEntry> recall_library(const CacheEntry& record) {
  try {
    const std::string text = read_file(record.path(), max_compiled_bytes);
    const auto file_of = [](std::string_view line) { return Path(line.substr(line.find(' ') + 1)); };
    const Names lines = split(trim(text), "\n");
    if (lines.empty()) return std::nullopt;
    // It is held before it is checked, so that it can't go in between.
    CacheEntry library(CacheKind::libraries, file_of(lines.back()).filename());
    for (const std::string& line : lines) {
      const Path file = &line == &lines.back() ? library.path() : file_of(line);
      if (record_line(file) != line + "\n") return std::nullopt;
    }
    return library;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace

const std::string& cxx_name() {
  static const std::string name = split(run_cxx({"--version"}, ""), "\n").front();
  return name;
}

CacheEntry compile_library(const std::string& text, const Names& flags) {
  const CacheEntry record(
      CacheKind::libraries,
      digest(join({join(cxx_command()), cxx_name(), host::cpu_model(), join(flags, "\n"), text}, "\n\n")));
  if (std::optional<CacheEntry> recalled = recall_library(record)) return std::move(*recalled);

  const MemoryFile output("");
  const MemoryFile rule("");
  Names arguments{"-shared", "-fPIC",       "-pipe", "-MMD", "-MT",       "library", "-MF", rule.path(),
                  "-o",      output.path(), "-x",    "c++",  source_name, "-x",      "none"};
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  const auto start = std::filesystem::file_time_type::clock::now();
  run_cxx(arguments, text);

  const std::string image = read_file(output.path(), max_compiled_bytes);
  CacheEntry library(CacheKind::libraries, digest(image) + ".so");
  library.write({image});
  std::string lines;
  for (const std::string& header : prerequisites(read_file(rule.path(), max_compiled_bytes))) {
    // If it was saved meanwhile, there is no telling which text was compiled.
    if (std::error_code error; std::filesystem::last_write_time(header, error) > start || error)
      return library;
    lines += record_line(header);
  }
  record.write({lines, record_line(library.path())});
  return library;
}

CacheEntry cached_header(const Path& name, std::string_view text) {
  CacheEntry folder(CacheKind::headers, digest(name.string() + "\n" + std::string(text)));
  if (std::error_code ignored; !exists(folder.path() / name, ignored))
    folder.write({text}, "/" + name.string());
  return folder;
}

}  // namespace temper
