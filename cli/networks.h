// What the verbs that use an executor share.
#pragma once

#include "cli/chooser.h"
#include "graph/onnx/model.h"
#include "schedules/network/executable.h"

namespace temper::cli {

void declare_executor(Flags& flags, std::string& executor, std::string_view needed);

// Whether a command's words are a model's file, and not a workload. Rejects more words after a model.
bool names_one_model(const Names& words);

// It prints the notes on `dims`, and its messages name the file.
Network load_model(const OpTable& ops, const Path& path, const std::shared_ptr<const graph::Model>& model,
                   const Names& dims);

std::unique_ptr<Executable> make_executable(Scope scope, Chooser& chooser, Network network,
                                            const ExecutableOptions& options);

// A file for each of `names`, or an empty path, from words that are NAME=FILE, or only files, in order.
std::vector<Path> files_for(std::string_view flag, const Names& names, const Names& given);

// The tensors and the workspace of one variant, on its device.
class CallMemory {
 public:
  // Rejects what does not fit. `fill` writes an input on the host.
  CallMemory(const Executable& executable, size_t variant, const Device& device,
             FunctionRef<void(size_t input, const TensorType&, std::byte*)> fill);

  Call call(Stream stream) const { return {inputs_, outputs_, workspace_, stream}; }
  std::vector<std::byte> output(size_t number) const;

 private:
  std::byte* allocate(int64_t bytes);

  const Target& target_;
  const NetworkVariant& variant_;
  std::vector<std::shared_ptr<std::byte>> memory_;
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
  void* workspace_;
};

}  // namespace temper::cli
