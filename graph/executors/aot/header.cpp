// The C header of an exported project.
#include <algorithm>
#include <cctype>

#include "graph/executors/aot/parts.h"

namespace temper::aot {
namespace {

std::string capitals(std::string name) {
  std::ranges::transform(name, name.begin(),
                         [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
  return name;
}

std::string port_comment(const Entry& entry, const Port& port) {
  if (port.reader) return fmt::format("what {}_pack_{} wrote", entry.name, port.name);
  if (port.packed_into) {
    return fmt::format("not read, since {}_pack_{} takes it: {}", entry.name,
                       entry.inputs[*port.packed_into].name, port.type.text());
  }
  return port.type.text() +
         (port.type.strides.empty() ? "" : ", with the strides " + value_text(port.type.strides));
}

std::string structs_text(const Entry& entry) {
  const std::vector<Port> ports = entry.ports();
  const Names parameters = entry.parameters();
  std::string inputs = entry.inputs.empty() ? "  char none;\n" : "";
  std::string outputs;
  for (size_t i = 0; i < ports.size(); ++i)
    (i < entry.inputs.size() ? inputs : outputs) +=
        fmt::format("  {};  // {}\n", parameters[i], port_comment(entry, ports[i]));
  return fmt::format(
      "typedef struct {0}_inputs {{\n{1}}} {0}_inputs;\n\ntypedef struct {0}_outputs {{\n{2}}} "
      "{0}_outputs;\n\n",
      entry.name, inputs, outputs);
}

std::string tensors_text(const Entry& entry) {
  std::string text;
  for (size_t i = 0; const Port& port : entry.ports()) {
    text += fmt::format("// tensors[{}], {} {}: {}{}\n", i, i < entry.inputs.size() ? "input" : "output",
                        port.name, port_comment(entry, port), port.reader ? ", as one axis of u8" : "");
    ++i;
  }
  return text;
}

std::string entry_text(const Project& project, const Entry& entry) {
  std::string text = entry.comment.empty() ? "" : fmt::format("// ---- {}\n\n", entry.comment);
  for (const Port& port : entry.ports())
    text += fmt::format("#define {}_ELEMENTS {}\n", capitals(entry.name + "_" + port.name),
                        port.type.stored_elements());
  text += "\n";
  for (const Port& port : entry.inputs) {
    if (!port.reader) continue;
    text +=
        fmt::format("// Call this once. `weights` is {}, and `packed` starts on a multiple of {} bytes.\n",
                    port.type.text(), cache_line_bytes);
    text += fmt::format("#define {}_PACKED_BYTES {}\n{};\n\n", capitals(entry.name + "_" + port.name),
                        entry.packed_bytes(port), entry.pack_signature(port));
  }
  text += project.takes_structs() ? structs_text(entry) : tensors_text(entry);
  text += entry.run_signature(project.takes_structs()) + ";\n";
  if (project.options.flag("unpacked-api")) text += entry.unpacked_signature() + ";\n";
  return text + "\n";
}

}  // namespace

std::string header_text(const Project& project) {
  std::string entries;
  for (const Entry& entry : project.entries) entries += entry_text(project, entry);
  return fmt::format(R"({first_line}//
// Tensors are row-major, and no output may overlap another tensor. A run allocates nothing. Several threads may
// run at once, each with its own workspace, whose contents don't matter.
#ifndef {name}_EXPORTED_H
#define {name}_EXPORTED_H

{dlpack}#include <stdint.h>

#define {name}_WORKSPACE_BYTES {bytes}
#define {name}_WORKSPACE_ALIGNMENT {alignment}

// What each function gives.
#define {name}_OK {fine}
#define {name}_BAD_ARGUMENT {bad}  // A pointer is null or not aligned, or a tensor is not as stated here.
#define {name}_WRONG_PROCESSOR {wrong}  // It lacks the instructions that the kernels were chosen for.
#define {name}_BAD_INDEX {index}  // A gather's index is out of range. The outputs are not complete.

#ifdef __cplusplus
extern "C" {{
#endif

{entries}#ifdef __cplusplus
}}
#endif

#endif
)",
                     fmt::arg("first_line", header_first_line), fmt::arg("name", capitals(project.name)),
                     fmt::arg("dlpack", project.takes_structs() ? "" : "#include <dlpack/dlpack.h>\n"),
                     fmt::arg("bytes", project.workspace_bytes()), fmt::arg("alignment", project.alignment()),
                     fmt::arg("fine", int{status_fine}), fmt::arg("bad", int{status_bad_argument}),
                     fmt::arg("wrong", int{status_wrong_processor}), fmt::arg("index", int{status_bad_index}),
                     fmt::arg("entries", entries));
}

}  // namespace temper::aot
