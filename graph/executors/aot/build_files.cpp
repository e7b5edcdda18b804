// The part of temper's sources that an exported project needs, and the CMake that compiles it.
#include <algorithm>

#include "graph/executors/aot/parts.h"

namespace temper::aot {
namespace {

const std::map<std::string, std::string_view>& embedded() {
  static const std::map<std::string, std::string_view> files{
#include "exported_files.inc"
  };
  return files;
}

class Sources {
 public:
  // With all that it includes, and the file that defines what a header declares.
  void add(const std::string& path) {
    if (!embedded().contains(path) || !paths.insert(path).second) return;
    constexpr std::string_view directive = "#include \"";
    for (const auto& [number, line] : filled_lines(embedded().at(path))) {
      if (line.starts_with(directive)) add(split(line, "\"").at(1));
    }
    if (path.ends_with(".h")) add(Path(path).replace_extension(".cpp").string());
  }

  std::set<std::string> paths;
};

// Only the families that those kernels use are compiled. kernels/cpu/microkernels.h says how their tables are
// named.
std::string microkernels_text(const std::string& isa, const std::set<std::string>& types, Sources& sources) {
  std::string list;
  const auto add_simd = [&](const Path& folder) {
    const size_t before = list.size();
    for (const auto& [path, text] : embedded()) {
      if (Path(path).parent_path() != folder / "simd" || !path.ends_with(".cpp")) continue;
      sources.add(path);
      list += "\n  temper/" + path;
    }
    return list.size() > before;
  };
  add_simd("kernels/cpu");
  add_simd("kernels/cpu/chain");
  // A kernel may use another family's microkernels too, as nbits_dense does the tiles of the products.
  Sources used;
  for (const std::string& type : types) used.add(header_of(type));
  std::set<Path> families{"kernels/cpu/chain"};
  Names tables;
  for (const std::string& path : used.paths) {
    const Path family = Path(path).parent_path();
    if (family.parent_path() == "kernels/cpu" && families.insert(family).second && add_simd(family))
      tables.push_back(family.filename().string() + "_table");
  }
  return fmt::format(R"(
add_library(${{library}}_{isa} OBJECT{list})
target_compile_definitions(${{library}}_{isa} PRIVATE TEMPER_ISA={isa} TEMPER_TABLES={tables})
target_compile_options(${{library}}_{isa} PRIVATE ${{TEMPER_WIDTH_{isa}}} ${{TEMPER_FLAGS_{isa}}})
target_sources(${{library}} PRIVATE $<TARGET_OBJECTS:${{library}}_{isa}>)
)",
                     fmt::arg("isa", isa), fmt::arg("list", list), fmt::arg("tables", join(tables, ",")));
}

constexpr std::string_view cmake_text = R"(cmake_minimum_required(VERSION 3.16)
project({name} LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(TEMPER_X86 {x86})
include(temper/cmake/KernelFlags.cmake)
temper_flag_kernel_files(temper/kernels)

# The kernels were tuned as they are optimised here, so that holds for every build type.
add_compile_options(-O3 -fno-fast-math -fno-semantic-interposition -fvisibility-inlines-hidden ${{TEMPER_KERNEL_FLAGS}})
# With a namespace of its own, it can share a program with other exports, and with temper's libraries.
add_compile_definitions(temper=temper_of_{name} TEMPER_X86=${{TEMPER_X86}})
include_directories(temper)

set(library {name}_exported)
add_library(${{library}} STATIC run.cpp{drivers})
add_library({name}::{name} ALIAS ${{library}})
set_target_properties(${{library}} PROPERTIES OUTPUT_NAME {name})
target_include_directories(${{library}} INTERFACE include)
target_compile_options(${{library}} PRIVATE ${{TEMPER_DRIVER_FLAGS}})
set(weights ${{CMAKE_CURRENT_SOURCE_DIR}}/weights.bin)
set_source_files_properties(run.cpp PROPERTIES
  COMPILE_OPTIONS -O1 COMPILE_DEFINITIONS "WEIGHTS_FILE=\"${{weights}}\"" OBJECT_DEPENDS "${{weights}}")
)";

}  // namespace

std::string header_of(const std::string& kernel_type) {
  // The header of a template's argument includes that of the template.
  const std::string declaration =
      fmt::format("\nclass {} {{", split(split(kernel_type, ">").front(), ":").back());
  const auto found = std::ranges::find_if(
      embedded(), [&](const auto& file) { return file.second.find(declaration) != std::string_view::npos; });
  ensure(found != embedded().end(), "a header in kernels/cpu declares each kernel as `class NAME {`");
  return found->first;
}

Names copied_paths() {
  Names paths;
  for (const auto& [path, text] : embedded()) paths.push_back("temper/" + path);
  return paths;
}

Files build_files(const Project& project, const Needs& needs) {
  Sources sources;
  for (const std::string& header : needs.headers) sources.add(header);
  for (const char* path : {"core/tensor/shape.cpp", "cmake/KernelFlags.cmake", "LICENSE"}) sources.add(path);
  if (!needs.threads) sources.paths.erase("kernels/cpu/parallel.cpp");
  std::string drivers;
  for (const std::string& path : sources.paths) drivers += path.ends_with(".cpp") ? "\n  temper/" + path : "";

  const bool is_x86 = needs.kernel_types.size() > needs.kernel_types.count("portable");
  std::string cmake =
      std::string(first_line) + fmt::format(cmake_text, fmt::arg("name", project.name),
                                            fmt::arg("x86", is_x86 ? 1 : 0), fmt::arg("drivers", drivers));
  for (const auto& [isa, types] : needs.kernel_types) cmake += microkernels_text(isa, types, sources);
  if (needs.threads)
    cmake += "\nfind_package(TBB REQUIRED)\ntarget_link_libraries(${library} PRIVATE TBB::tbb)\n";
  if (!project.takes_structs())
    cmake += "\nfind_package(dlpack REQUIRED)\ntarget_link_libraries(${library} PUBLIC dlpack::dlpack)\n";

  Files files{{"CMakeLists.txt", cmake}};
  for (const std::string& path : sources.paths) files["temper/" + path] = embedded().at(path);
  return files;
}

}  // namespace temper::aot
