// Makes a suite of workloads from a file that the user already has: an ONNX model, a library's log, a PyTorch
// profiler trace or a benchdnn list. Whatever gives no workload is reported, with the reason.
#pragma once

#include "core/system/file.h"
#include "device/target.h"
#include "schedules/ops/op_table.h"

namespace temper::importer {

struct ImportedCall {
  std::string workload;  // Canonical.
  std::string name;      // As the file has it, or empty.
  int64_t count = 0;
};

struct LeftOutCalls {
  std::string op;
  std::string reason;
  int64_t count = 0;
};

struct Imported {
  std::string format;  // "a PyTorch trace". Empty for a suite, which is then `suite`.
  std::string suite;
  bool is_model = false;
  bool has_labels = false;          // The names are from a suite, which can hold them as they are.
  std::vector<ImportedCall> calls;  // In the order of their first appearance, with duplicates merged.
  std::vector<LeftOutCalls> left_out;
  Names notes;

  std::string label_of(const ImportedCall& call) const;
  std::string suite_text() const;

  // Lines that account for everything in the file.
  std::string summary() const;
};

// What a range among a model's dims stands for: all its sizes, or those that are worth tuning.
enum class DimRanges : uint8_t { whole, picked };

// Whether it is a file that `import_file` would take for a model.
bool is_model_file(const Path& path);

// Tells the format from the content. `dims`, `device` and `ranges` are for a model. Rejects a model or log
// that gives no workload.
Imported import_file(const OpTable& ops, const Path& path, const Names& dims,
                     DeviceKind device = DeviceKind::cpu, DimRanges ranges = DimRanges::whole);

// The same, but a suite too is turned into calls, with its duplicates merged: `temper import`.
Imported import_calls(const OpTable& ops, const Path& path, const Names& dims);

// The name as a suite's `name=` can hold it.
std::string suite_label(std::string_view name);

}  // namespace temper::importer
