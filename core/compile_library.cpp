// A library is named by the digest of its bytes, so that a path never comes to mean other code. Its record is
// named by the digest of the request, and has a line for each header and last for the library: the file's
// digest, a space and its path.
#include "core/compile_library.h"

#include "core/cache.h"
#include "core/host.h"
#include "core/memory_file.h"
#include "core/process.h"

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
std::optional<Path> recall_library(const Path& record) {
  try {
    std::optional<Path> last;
    const std::string text = read_file(record, max_compiled_bytes);
    for (const TextLine& line : filled_lines(text)) {
      last = line.text.substr(line.text.find(' ') + 1);
      if (!record_line(*last).starts_with(line.text)) return std::nullopt;
    }
    return last;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

void put_in_cache(const Path& path, std::string_view bytes) {
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  if (error)
    fail("can't make {}: {}; set XDG_CACHE_HOME to another folder", path.parent_path().string(),
         error.message());
  replace_file(path, {bytes});
}

}  // namespace

const std::string& cxx_name() {
  static const std::string name = split(run_cxx({"--version"}, ""), "\n").front();
  return name;
}

Path compile_library(const std::string& text, const Names& flags) {
  const Path folder = absolute(cache_folder("libraries"));
  const Path record =
      folder /
      digest(join({join(cxx_command()), cxx_name(), host::cpu_model(), join(flags, "\n"), text}, "\n\n"));
  if (const std::optional<Path> recalled = recall_library(record)) return *recalled;

  const MemoryFile output("");
  const MemoryFile rule("");
  Names arguments{"-shared", "-fPIC",       "-pipe", "-MMD", "-MT",       "library", "-MF", rule.path(),
                  "-o",      output.path(), "-x",    "c++",  source_name, "-x",      "none"};
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  const auto start = std::filesystem::file_time_type::clock::now();
  run_cxx(arguments, text);

  const std::string image = read_file(output.path(), max_compiled_bytes);
  Path library = folder / (digest(image) + ".so");
  put_in_cache(library, image);
  std::string lines;
  for (const std::string& header : prerequisites(read_file(rule.path(), max_compiled_bytes))) {
    // If it was saved meanwhile, there is no telling which text was compiled.
    if (std::error_code error; std::filesystem::last_write_time(header, error) > start || error)
      return library;
    lines += record_line(header);
  }
  put_in_cache(record, lines + record_line(library));
  return library;
}

Path cached_header(const Path& name, std::string_view text) {
  Path folder = absolute(cache_folder("headers")) / digest(name.string() + "\n" + std::string(text));
  if (std::error_code ignored; !exists(folder / name, ignored)) put_in_cache(folder / name, text);
  return folder;
}

}  // namespace temper
