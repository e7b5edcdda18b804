#pragma once

#include "graph/onnx/model.h"

namespace temper::cli {

// Adds a --dim for each size that the model leaves open, and that `dims` lacks, from the .npy files. There is
// one for each of the model's inputs, or an empty path.
Names with_dims_of_files(const graph::Graph& graph, std::span<const Path> files, Names dims);

}  // namespace temper::cli
