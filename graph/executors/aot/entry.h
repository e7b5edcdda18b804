// One function of an exported project, with its tensors as C names them.
#pragma once

#include <set>

#include "schedules/network/executable.h"

namespace temper::aot {

// What each function gives.
enum Status : uint8_t { status_fine, status_bad_argument, status_wrong_processor, status_bad_index };

struct Port {
  std::string name;
  TensorType type;
  // For an input that is weights=const: the node that reads it. The caller packs it first.
  std::optional<size_t> reader;
  // For scales and zero points that go into the pack of the weights: the input that those are.
  std::optional<size_t> packed_into;
};

struct Entry {
  std::string name;
  std::string comment;
  const Executable* executable;
  size_t variant;
  std::vector<Port> inputs;
  std::vector<Port> outputs;

  const std::vector<NetworkNode>& nodes() const { return executable->network().variants[variant].nodes; }
  const NodeKernel& kernel(size_t node) const { return executable->kernels().at(variant, node); }
  std::vector<Port> ports() const;
  int64_t packed_bytes(const Port& input) const;
  std::vector<Port> packed_with(const Port& input) const;

  // As the header declares them, with no semicolon.
  std::string run_signature(bool takes_structs) const;
  std::string unpacked_signature() const;
  std::string pack_signature(const Port& input) const;
  Names parameters() const;  // One for each port.
};

// Letters, digits and single underscores, starting with a letter, that are no keyword of C or C++.
std::string identifier(std::string_view text);

// Adds a number if the name is taken, in either case, since macros are in capitals.
class Namer {
 public:
  std::string operator()(std::string_view text);

 private:
  std::set<std::string> taken_;
};

Entry entry_of(std::string name, std::string comment, const Executable& executable, size_t variant);

}  // namespace temper::aot
