// The reader of each format. Those of text add the calls that they find to a CallCounter, and their errors
// don't name the file, since the caller adds that.
#pragma once

#include "device/target.h"
#include "import/common/call_counter.h"
#include "import/common/input_file.h"

namespace temper::importer {

// These lie among a program's own output, and several may share a file. Each is given a line, and where in it
// the marker of its format starts.
void read_onednn_line(CallCounter& counter, const LogLine& line, size_t marker);
void read_rocm_bench_line(CallCounter& counter, const LogLine& line, size_t marker);
void read_rocm_yaml_line(CallCounter& counter, const LogLine& line, size_t marker);
void read_cublaslt_line(CallCounter& counter, const LogLine& line, size_t marker);
void read_tunable_op_line(CallCounter& counter, const LogLine& line, size_t marker);

// Whether a line starts with an option or a problem.
bool is_benchdnn_line(std::string_view line);

// `path` is for finding the lists that it includes.
void read_benchdnn_list(CallCounter& counter, InputFile& input, const Path& path);

void read_torch_trace(CallCounter& counter, InputFile& input);

// `dims` are as they were typed: "NAME=1,2,4" or "NAME=a+b". Its errors do name the file.
Imported read_onnx_model(const OpTable& ops, const Path& path, const Names& dims, DeviceKind device,
                         DimRanges ranges);

}  // namespace temper::importer
