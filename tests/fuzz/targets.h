// Each fuzz target gives some bytes to one parser, uses the result as a command would, and checks that what
// is written from it reads back the same. An InputError is the right answer to bad input. Anything else that
// leaves a target is a finding.
#pragma once

#include "core/error.h"
#include "core/invariant.h"
#include "core/system/file.h"
#include "schedules/ops/op_table.h"

namespace temper::fuzz {

using FuzzTarget = void (*)(std::string_view bytes);

// Rejects an unknown name.
FuzzTarget find_target(std::string_view name);

void fuzz_workloads(std::string_view bytes);
void fuzz_targets(std::string_view bytes);
void fuzz_tables(std::string_view bytes);
void fuzz_npy(std::string_view bytes);
void fuzz_logs(std::string_view bytes);
void fuzz_expressions(std::string_view bytes);
void fuzz_onnx(std::string_view bytes);
void fuzz_records(std::string_view bytes);
void fuzz_kernel_files(std::string_view bytes);
void fuzz_results(std::string_view bytes);

const OpTable& schemas();

// Writes a file in a folder that this process has to itself, and that is removed when it exits.
Path scratch_file(const std::string& name, std::string_view bytes);

// What temper wrote itself is never bad input.
template <class Read>
auto read_back(std::string_view written, Read read) {
  try {
    return read();
  } catch (const InputError& error) {
    broken_invariant(fmt::format("this reads back, but {}:\n{}", error.what(), written));
  }
}

void ensure_same(std::string_view written, std::string_view again);

}  // namespace temper::fuzz
