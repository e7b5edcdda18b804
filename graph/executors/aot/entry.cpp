#include "graph/executors/aot/entry.h"

#include <algorithm>
#include <array>

namespace temper::aot {
namespace {

// The 16-bit floats are their bits, a boolean is a byte, and two 4-bit integers share one.
std::string_view c_type(DType dtype) {
  static constexpr std::array names{"float",   "double",  "uint16_t", "uint16_t", "int8_t",  "uint8_t",
                                    "int32_t", "int64_t", "uint32_t", "uint8_t",  "uint8_t", "uint8_t"};
  return names.at(static_cast<size_t>(dtype));
}

bool is_reserved(const std::string& name) {
  static const Names reserved = words(
      "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return "
      "co_yield compl complex concept const const_cast consteval constexpr constinit continue decltype "
      "default "
      "delete do double dynamic_cast else enum errno explicit export extern false float for friend goto if "
      "inline int linux long mutable namespace new noexcept not not_eq null nullptr operator or or_eq "
      "private "
      "protected public register reinterpret_cast requires restrict return short signed sizeof static "
      "static_assert static_cast stderr stdin stdout struct switch temper template this thread_local throw "
      "true "
      "try typedef typeid typename typeof union unix unsigned using virtual void volatile while workspace "
      "xor "
      "xor_eq");
  return name.ends_with("_t") || std::ranges::count(reserved, name) != 0;
}

}  // namespace

std::string identifier(std::string_view text) {
  std::string spaced = lower(text);
  std::ranges::replace_if(spaced, [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9'); }, ' ');
  std::string name = join(words(spaced), "_");
  if (name.empty() || name.front() < 'a') name.insert(0, "t");
  return is_reserved(name) ? name + "_1" : name;
}

std::string Namer::operator()(std::string_view text) {
  const std::string stem = identifier(text);
  std::string name = stem;
  for (int number = 2; !taken_.insert(name).second; ++number) name = fmt::format("{}_{}", stem, number);
  return name;
}

Entry entry_of(std::string name, std::string comment, const Executable& executable, size_t variant) {
  Entry entry{std::move(name), std::move(comment), &executable, variant};
  const Network& network = executable.network();
  Namer namer;
  for (const TensorType& type : network.variants[variant].inputs)
    entry.inputs.push_back({namer(network.inputs[entry.inputs.size()]), type});
  for (const TensorType& type : network.variants[variant].outputs)
    entry.outputs.push_back({namer(network.outputs[entry.outputs.size()]), type});
  for (size_t node = 0; node < entry.nodes().size(); ++node) {
    const Pack& pack = entry.kernel(node).plan.pack;
    std::optional<size_t> weights;
    for (const size_t input : entry.nodes()[node].packed_inputs()) {
      const Slot slot = entry.nodes()[node].inputs[input];
      if (slot.kind != Slot::Kind::input) continue;
      if (weights && pack.part_for(input) != nullptr) {
        entry.inputs[slot.index].packed_into = weights;
      } else {
        entry.inputs[slot.index].reader = node;
        weights = slot.index;
      }
    }
  }
  return entry;
}

std::vector<Port> Entry::ports() const {
  std::vector<Port> all = inputs;
  all.insert(all.end(), outputs.begin(), outputs.end());
  return all;
}

int64_t Entry::packed_bytes(const Port& input) const {
  const Plan& plan = kernel(*input.reader).plan;
  return plan.pack.memory ? plan.pack.memory->bytes() : input.type.bytes();
}

std::vector<Port> Entry::packed_with(const Port& input) const {
  std::vector<Port> found;
  std::ranges::copy_if(inputs, std::back_inserter(found), [&](const Port& port) {
    return port.packed_into && inputs[*port.packed_into].name == input.name;
  });
  return found;
}

Names Entry::parameters() const {
  Names list;
  for (const Port& port : ports()) {
    list.push_back(fmt::format("{}{}* {}", list.size() < inputs.size() ? "const " : "",
                               port.reader ? "void" : c_type(port.type.dtype), port.name));
  }
  return list;
}

std::string Entry::run_signature(bool takes_structs) const {
  if (!takes_structs)
    return fmt::format("int {}_run(const DLTensor* tensors, int count, void* workspace)", name);
  return fmt::format("int {0}_run(const {0}_inputs* inputs, const {0}_outputs* outputs, void* workspace)",
                     name);
}

std::string Entry::unpacked_signature() const {
  return fmt::format("int {}_run_unpacked({}, void* workspace)", name, join(parameters()));
}

std::string Entry::pack_signature(const Port& input) const {
  Names given{fmt::format("const {}* weights", c_type(input.type.dtype))};
  for (const Port& port : packed_with(input))
    given.push_back(fmt::format("const {}* {}", c_type(port.type.dtype), port.name));
  return fmt::format("int {}_pack_{}({}, void* packed)", name, input.name, join(given));
}

}  // namespace temper::aot
