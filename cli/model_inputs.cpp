#include "cli/model_inputs.h"

#include <set>

#include "core/error.h"
#include "core/option.h"
#include "core/tensor/npy.h"

namespace temper::cli {

Names with_dims_of_files(const graph::Graph& graph, std::span<const Path> files, Names dims) {
  std::set<std::string> given;
  for (const std::string& dim : dims)
    given.insert(rejecting_at("--dim", [&] { return parse_setting(dim); }).name);
  for (size_t i = 0; i < files.size(); ++i) {
    const graph::Declaration& input = graph.inputs[i];
    if (files[i].empty() || !input.sizes) continue;
    const Shape shape = read_npy_shape(files[i]);
    if (shape.size() != input.sizes->size()) {
      reject("{} is {}, but the input {} is [{}]", files[i].string(), shape_text(shape), quote(input.name),
             printable(join(*input.sizes)));
    }
    for (size_t axis = 0; const std::string& size : *input.sizes) {
      if (!to_integer(size) && given.insert(size).second)
        dims.push_back(fmt::format("{}={}", size, shape[axis]));
      ++axis;
    }
  }
  return dims;
}

}  // namespace temper::cli
