#include "bench/gate/live/libraries.h"

#include <algorithm>

#include "bench/gate/rules.h"
#include "core/error.h"

namespace temper::gate {
namespace {

namespace fs = std::filesystem;

// How far below a side's folder its own build of a library is looked for. A Python environment's lie deeper.
constexpr int deepest_own_library = 3;

bool lies_under(const Path& path, const Path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

// Such as /tmp, /opt or the user's home, whose subfolders have nothing to do with one another.
bool is_common_ground(const Path& folder) {
  const char* home = std::getenv("HOME");
  const std::array folders{"/tmp", "/var/tmp", "/dev/shm", "/opt",  "/usr/local",
                           "/srv", "/mnt",     "/media",   "/home", home != nullptr ? home : "/"};
  return std::ranges::any_of(folders, [&](const char* common) { return lies_under(common, folder); });
}

// The largest folder that holds this file but not the other. Failing that it is the file's own, or the one
// that a `bin` is in.
Path folder_of_side(const Path& file, const Path& other) {
  Path folder = file.parent_path();
  if (folder.filename() == "bin" && lies_under(other, folder)) return folder.parent_path();
  while (!is_common_ground(folder.parent_path()) && !lies_under(other, folder.parent_path()))
    folder = folder.parent_path();
  return folder;
}

bool holds(const Path& folder, const Path& library) {
  return is_common_ground(folder) ? library.parent_path() == folder : lies_under(library, folder);
}

// "libz" for libz.so.1.3, and empty for what is no shared library.
std::string library_name(const Path& path) {
  const std::string name = path.filename().string() + ".";
  const size_t end = name.find(".so.");
  return end == std::string::npos ? "" : name.substr(0, end);
}

// Another file in the folder that is a build of the same library.
std::optional<Path> find_namesake(const Path& folder, const Path& library) {
  const std::string name = library_name(library);
  const int deepest = is_common_ground(folder) ? 0 : deepest_own_library;
  std::error_code ignored;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, ignored);
       !name.empty() && entry != end(entry); entry.increment(ignored)) {
    if (entry.depth() >= deepest || entry->path().filename().string().starts_with('.'))
      entry.disable_recursion_pending();
    if (library_name(entry->path()) == name && !fs::equivalent(entry->path(), library, ignored))
      return entry->path();
  }
  return std::nullopt;
}

// Whether a build tree holds both, as when a program was copied to another name where it was built.
bool are_of_one_build(const Path& library, const Path& folder) {
  std::error_code ignored;
  for (Path tree = folder; !is_common_ground(tree); tree = tree.parent_path()) {
    const auto has = [&](const char* name) { return fs::exists(tree / name, ignored); };
    if (lies_under(library, tree) && (has("CMakeCache.txt") || has("build.ninja") || has("config.status")))
      return true;
  }
  return false;
}

void check_side(size_t side, const Both<Path>& folders, const Path& library, bool is_common) {
  const Path& own = folders[side];
  const Path& other = folders[1 - side];
  const std::string advice = fmt::format(
      "Give each side a build folder of its own; or, if that library is not what is measured, pass "
      "--allow-shared-library {}",
      printable(library.string()));
  // One folder may be inside the other, or be the other.
  const bool is_own = holds(own, library) && (own == other ? !is_common : lies_under(own, other));
  if (holds(other, library) && !is_own) {
    reject("the {} side loads {}, which is in the {} side's folder, so a change in it would not be seen. {}",
           side_names[side], printable(library.string()), side_names[1 - side], advice);
  }
  if (!is_common) return;
  if (are_of_one_build(library, own)) {
    reject("both sides load {}, from the {} side's build tree, so a change in it would not be seen. {}",
           printable(library.string()), side_names[side], advice);
  }
  if (const std::optional<Path> unused = find_namesake(own, library)) {
    reject("both sides load {}, and the {} side's own {} is not run. {}", printable(library.string()),
           side_names[side], printable(unused->string()), advice);
  }
}

}  // namespace

Names check_libraries(const Both<SideFiles>& sides, const Names& allowed) {
  std::error_code ignored;
  const Both<Path> named{fs::canonical(sides[base_side].named, ignored),
                         fs::canonical(sides[new_side].named, ignored)};
  std::set<std::string> common;
  for (const size_t side : {new_side, base_side}) {
    for (const Path& library : sides[side].mapped.libraries) {
      if (std::ranges::any_of(allowed, [&](const std::string& pattern) {
            return matches(pattern, library) || matches(pattern, library.filename());
          })) {
        continue;
      }
      const bool is_common = sides[1 - side].mapped.libraries.contains(library);
      if (is_common) common.insert(library);
      for (const auto& [base, next] :
           {named, Both<Path>{sides[base_side].mapped.program, sides[new_side].mapped.program}}) {
        if (base != next && !base.empty() && !next.empty())
          check_side(side, {folder_of_side(base, next), folder_of_side(next, base)}, library, is_common);
      }
    }
  }
  return {common.begin(), common.end()};
}

}  // namespace temper::gate
