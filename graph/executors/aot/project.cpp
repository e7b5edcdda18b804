#include "graph/executors/aot/project.h"

#include <algorithm>
#include <fstream>

#include "core/arithmetic.h"
#include "core/system/file_uses.h"
#include "graph/executors/aot/parts.h"

namespace temper::aot {
namespace {

bool starts_with_line(const Path& file, std::string_view wanted) {
  std::string line;
  std::getline(std::ifstream(file), line);
  return line + "\n" == wanted;
}

// What an export may have written, and a later one may not. Anything else, such as a build, is the user's.
Names optional_files(const Path& folder) {
  Names paths = copied_paths();
  std::error_code ignored;
  for (const Path& own : std::filesystem::directory_iterator(folder / "include", ignored)) {
    const std::string header = Project{own.filename().string()}.header_path();
    if (starts_with_line(folder / header, header_first_line)) paths.push_back(header);
  }
  return paths;
}

// With the folders that this leaves empty.
void remove_within(const Path& folder, Path path) {
  std::error_code ignored;
  while (!path.empty() && !is_symlink(folder / path, ignored) && remove(folder / path, ignored))
    path = path.parent_path();
}

}  // namespace

int64_t Project::workspace_bytes() const {
  int64_t bytes = 1;
  for (const Entry& entry : entries) bytes = std::max(bytes, entry.executable->workspace_bytes());
  // The kernels start at the next cache line, and aligned_alloc takes only a multiple of the alignment.
  return round_up(bytes + std::max<int64_t>(cache_line_bytes - alignment(), 0), alignment());
}

ExecutableOptions executable_options(const Values& options) {
  return {.fixes_weights = true,
          .is_for_export = true,
          .alignment = std::max(cache_line_bytes, options.integer("workspace-byte-alignment"))};
}

void check_folder(const Path& folder) {
  note_output("--out", folder);
  std::error_code error;
  if (!exists(folder, error)) return;
  if (!is_directory(folder, error)) reject("{} is not a folder", folder.string());
  if (!is_empty(folder, error) && !starts_with_line(folder / "CMakeLists.txt", first_line))
    reject("{} holds other files; give a new or empty folder, or one that export wrote", folder.string());
}

void write_project(const Project& project, const Path& folder) {
  Body body = body_of(project);
  Files files = build_files(project, body.needs);
  files[project.header_path()] = header_text(project);
  files["run.cpp"] = std::move(body.text);
  files["weights.bin"] = std::move(body.weights);
  for (const auto& [name, text] : files) note_output("--out", folder / name);
  Names outdated = optional_files(folder);
  std::erase_if(outdated, [&](const std::string& name) { return files.contains(name); });
  for (const std::string& name : outdated) note_output("--out", folder / name);
  for (const auto& [name, text] : files) {
    const Path path = folder / name;
    std::error_code error;
    create_directories(path.parent_path(), error);
    if (error) fail("can't make {}: {}", path.parent_path().string(), error.message());
    replace_file(path, {text});
  }
  for (const std::string& name : outdated) remove_within(folder, name);
}

}  // namespace temper::aot
