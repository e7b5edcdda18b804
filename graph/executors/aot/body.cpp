// The C++ of an exported project, and its weights.

#include "core/arithmetic.h"
#include "graph/executors/aot/parts.h"
#include "schedules/cpu/kernel_source.h"
#include "schedules/ops/checked_input.h"

namespace temper::aot {
namespace {

constexpr std::string_view body_text = R"text(// Written by `temper export`.
#include "include/{name}/{name}.h"

#include <memory>

{includes}{serial}
asm(".pushsection .rodata\n.balign 64\n{name}_weights:\n.incbin \"" WEIGHTS_FILE "\"\n.popsection");
extern "C" [[gnu::visibility("hidden")]] const std::byte {name}_weights[];

namespace temper::aot {{
namespace {{

{makers}
struct Fixed {{
{members}}};

// Made once, as the program loads, before its own static objects.
[[gnu::init_priority(101)]] const std::unique_ptr<const Fixed> fixed({supported} ? new Fixed : nullptr);

{runs}}}  // namespace
}}  // namespace temper::aot

using temper::aot::fixed;

{interfaces})text";

// As host::supports spells it. The extension may be an argument of the kernel, or a field of one.
std::string extension_suffix(const KernelSource& source) {
  const auto uses = [&](cpu::Extension extension) {
    return source.arguments.find(spelling::spelt(extension)) != std::string::npos;
  };
  return uses(cpu::Extension::vnni) ? "_vnni" : uses(cpu::Extension::bf16) ? "_bf16" : "";
}

class BodyWriter {
 public:
  explicit BodyWriter(const Project& project) : project_(project) {}

  Body write() && {
    body_.needs.headers = {"graph/executors/aot/support.h"};
    for (const Entry& entry : project_.entries) {
      write_run(entry);
      project_.takes_structs() ? write_struct_interface(entry) : write_tensor_interface(entry);
      for (const Port& port : entry.inputs) {
        if (port.reader) write_pack(entry, port);
      }
    }
    body_.text = whole_text();
    return std::move(body_);
  }

 private:
  std::string member(const std::string& type, const std::string& value) {
    const auto [place, is_new] = member_numbers_.try_emplace(value, member_numbers_.size());
    if (is_new) {
      members_ += fmt::format("  {} m{} = make_{}();\n", type, place->second, place->second);
      makers_ += fmt::format("[[gnu::noinline]] {} make_{}() {{ return {}; }}\n", type, place->second, value);
    }
    if (member_numbers_.size() > max_kernels)
      reject("it needs more kernels than the limit of {}", max_kernels);
    return fmt::format("fixed->m{}", place->second);
  }

  std::string kernel(const NodeKernel& chosen) {
    if (!chosen.plan.source) reject("{} is not one of temper's own CPU kernels", chosen.candidate.impl);
    const KernelSource source = chosen.plan.source();
    Needs& needs = body_.needs;
    needs.headers.insert(header_of(source.type));
    if (source.lanes != 0) {
      const std::string isa(spelling::isa_of(source.lanes));
      needs.kernel_types[isa].insert(source.type);
      if (isa != "portable") instruction_sets_.insert(isa + extension_suffix(source));
    }
    needs.threads |= chosen.candidate.knobs.integer(threads_knob) > 1;
    return member(source.type, fmt::format("{}({})", source.type, source.arguments));
  }

  std::string stored(const std::byte* data, int64_t bytes) {
    std::string& weights = body_.weights;
    const auto [place, is_new] = weight_offsets_.try_emplace(data, std::ssize(weights));
    if (is_new) {
      weights.append(reinterpret_cast<const char*>(data), bytes);
      weights.resize(round_up(std::ssize(weights), cache_line_bytes));
    }
    return fmt::format("{}_weights + {}", project_.name, place->second);
  }

  std::string address(const Entry& entry, Slot slot) {
    if (slot.kind == Slot::Kind::input) return fmt::format("t{}", slot.index);
    if (slot.kind == Slot::Kind::output) return fmt::format("t{}", entry.inputs.size() + slot.index);
    if (slot.kind == Slot::Kind::result)
      return fmt::format("arena + {}", entry.executable->arena(entry.variant).offsets[slot.index]);
    const Weights& weights = entry.executable->weights();
    return stored(weights.data(slot.index), weights.constants()[slot.index].type.bytes());
  }

  std::string call(const Entry& entry, size_t number) {
    const NetworkNode& node = entry.nodes()[number];
    const NodeKernel& chosen = entry.kernel(number);
    const Pack& pack = chosen.plan.pack;
    Names inputs;
    for (const Slot slot : node.inputs) {
      // Weights that the caller gives have been through NAME_pack_w.
      const Pack::Part* part = pack.part_for(inputs.size());
      if (part != nullptr && slot.kind == Slot::Kind::constant) {
        inputs.push_back(
            fmt::format("{} + {}", stored(pack.memory->data(), pack.memory->bytes()), part->offset));
      } else if (part != nullptr && slot.kind == Slot::Kind::input) {
        inputs.push_back(fmt::format("static_cast<const char*>(t{}) + {}",
                                     entry.inputs[slot.index].packed_into.value_or(slot.index),
                                     part->offset));
      } else if (slot.offset_bytes != 0) {
        inputs.push_back(fmt::format("static_cast<const char*>(static_cast<const void*>({})) + {}",
                                     address(entry, slot), slot.offset_bytes));
      } else {
        inputs.push_back(address(entry, slot));
      }
    }
    Names outputs(node.outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = address(entry, node.outputs[i]);
    const Names arguments{kernel(chosen), "{" + join(inputs) + "}", "{" + join(outputs) + "}",
                          fmt::format("arena + {}", entry.executable->arena(entry.variant).bytes)};
    const std::optional<size_t> checked = checked_input(node.pass->anchor());
    const std::string check = checked
                                  ? fmt::format("  if (!{}.accepts_indices({})) return {};\n",
                                                arguments.front(), inputs[*checked], int{status_bad_index})
                                  : "";
    return fmt::format("  // {}: {}\n{}  call({});\n", node.pass->text(), chosen.candidate.text(), check,
                       join(arguments));
  }

  void write_run(const Entry& entry) {
    Names parameters;
    Names checks{fmt::format("starts_on(workspace, {})", project_.alignment())};
    Names names;
    for (const Port& port : entry.ports()) {
      const size_t i = parameters.size();
      parameters.push_back(
          fmt::format("[[maybe_unused]] {}void* t{}", i < entry.inputs.size() ? "const " : "", i));
      const int64_t alignment =
          port.reader ? cache_line_bytes : std::max<int64_t>(size_of(port.type.dtype), 1);
      if (port.type.elements() > 0 && !port.packed_into)
        checks.push_back(fmt::format("starts_on(t{}, {})", i, alignment));
      names.push_back(port.name);
    }
    runs_ += fmt::format("int run_{}({}, void* workspace) {{\n", entry.name, join(parameters));
    runs_ += refusals(checks) + "  [[maybe_unused]] std::byte* const arena = next_cache_line(workspace);\n";
    std::string calls;
    int64_t parallel_kernels = 0;
    for (size_t node = 0; node < entry.nodes().size(); ++node) {
      calls += call(entry, node);
      parallel_kernels += entry.kernel(node).candidate.knobs.integer(threads_knob) > 1 ? 1 : 0;
    }
    runs_ += parallel_kernels > 1 ? "  return as_team([&] {\n" + calls + "  return 0;\n  });\n}\n\n"
                                  : calls + fine;
    if (project_.options.flag("unpacked-api")) interface(entry, entry.unpacked_signature(), "", names);
  }

  static std::string refusals(const Names& checks) {
    return fmt::format("  if (!fixed) return {};\n  if (!({})) return {};\n", int{status_wrong_processor},
                       join(checks, " && "), int{status_bad_argument});
  }

  void interface(const Entry& entry, const std::string& signature, const std::string& checks,
                 const Names& tensors) {
    interfaces_ += fmt::format("{} {{\n{}  return temper::aot::run_{}({}, workspace);\n}}\n\n", signature,
                               checks, entry.name, join(tensors));
  }

  void write_struct_interface(const Entry& entry) {
    Names tensors;
    for (const Port& port : entry.inputs) tensors.push_back("inputs->" + port.name);
    for (const Port& port : entry.outputs) tensors.push_back("outputs->" + port.name);
    interface(entry, entry.run_signature(true),
              refusals({entry.inputs.empty() ? "true" : "inputs", "outputs"}), tensors);
  }

  void write_tensor_interface(const Entry& entry) {
    body_.needs.headers.insert("core/tensor/dl_tensor.h");
    Names checks{"tensors", fmt::format("count == {}", entry.ports().size())};
    Names tensors;
    for (const Port& port : entry.ports()) {
      if (port.packed_into) {
        tensors.emplace_back("nullptr");
        continue;
      }
      const TensorType type = port.reader ? TensorType{{entry.packed_bytes(port)}, DType::u8} : port.type;
      checks.push_back(
          fmt::format("temper::is_on(tensors[{0}], kDLCPU) &&\n        temper::find_mismatch(tensors[{0}], "
                      "{1}) == temper::Mismatch::none",
                      tensors.size(), member("temper::TensorType", spelling::spelt(type))));
      tensors.push_back(fmt::format("temper::data_of(tensors[{}])", tensors.size()));
    }
    interface(entry, entry.run_signature(false), refusals(checks), tensors);
  }

  void write_pack(const Entry& entry, const Port& port) {
    const NodeKernel& reader = entry.kernel(*port.reader);
    interfaces_ += entry.pack_signature(port) + " {\n";
    Names checks{"weights", fmt::format("temper::aot::starts_on(packed, {})", cache_line_bytes)};
    for (const Port& other : entry.packed_with(port)) checks.push_back(other.name);
    interfaces_ += refusals(checks);
    if (reader.plan.pack.memory) {
      Names inputs;
      for (const Slot slot : entry.nodes()[*port.reader].inputs) {
        const Port* given = slot.kind == Slot::Kind::input ? &entry.inputs[slot.index] : nullptr;
        inputs.push_back(given == &port                           ? "weights"
                         : given != nullptr && given->packed_into ? given->name
                                                                  : "nullptr");
      }
      interfaces_ +=
          fmt::format("  temper::aot::pack_weights({}, {{{}}}, weights, {}, packed);\n", kernel(reader),
                      join(inputs), member("temper::TensorType", spelling::spelt(port.type)));
    } else {
      interfaces_ += fmt::format("  std::memcpy(packed, weights, {});\n", port.type.bytes());
    }
    interfaces_ += fine;
  }

  std::string whole_text() const {
    std::string includes;
    for (const std::string& header : body_.needs.headers)
      includes += fmt::format("#include \"{}\"\n", header);
    Names supported;
    for (const std::string& isa : instruction_sets_)
      supported.push_back(fmt::format("host::supports(\"{}\")", isa));
    const std::string_view serial =
        "\n// No kernel was chosen with more than one thread.\n"
        "void temper::cpu::run_tasks(Sharing, int64_t count, FunctionRef<void(Range)> body) { body({0, "
        "count, 0}); }\n";
    return fmt::format(body_text, fmt::arg("name", project_.name), fmt::arg("includes", includes),
                       fmt::arg("serial", body_.needs.threads ? "" : serial), fmt::arg("makers", makers_),
                       fmt::arg("members", members_),
                       fmt::arg("supported", supported.empty() ? "true" : join(supported, " && ")),
                       fmt::arg("runs", runs_), fmt::arg("interfaces", interfaces_));
  }

  static constexpr const char* fine = "  return 0;\n}\n\n";

  const Project& project_;
  Body body_;
  std::set<std::string> instruction_sets_;
  std::map<std::string, size_t> member_numbers_;
  std::map<const std::byte*, int64_t> weight_offsets_;
  std::string makers_;
  std::string members_;
  std::string runs_;
  std::string interfaces_;
};

}  // namespace

Body body_of(const Project& project) { return BodyWriter(project).write(); }

}  // namespace temper::aot
