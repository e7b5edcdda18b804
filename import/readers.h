// The reader of each format. Their messages don't name the file.
#pragma once

#include "import/input.h"
#include "import/tally.h"

namespace temper::importer {

// These lie among a program's own output, and several may share a file. Each is given a line, and where in it
// the marker of its format starts.
void read_onednn_line(Tally& tally, const LogLine& line, size_t marker);
void read_rocblas_line(Tally& tally, const LogLine& line, size_t marker);
void read_hipblaslt_line(Tally& tally, const LogLine& line, size_t marker);
void read_rocblas_yaml_line(Tally& tally, const LogLine& line, size_t marker);
void read_hipblaslt_yaml_line(Tally& tally, const LogLine& line, size_t marker);
void read_cublaslt_line(Tally& tally, const LogLine& line, size_t marker);
void read_tunable_op_line(Tally& tally, const LogLine& line, size_t marker);

// Whether a line starts with an option or a problem.
bool is_benchdnn_line(std::string_view line);

// `path` is for finding the lists that it includes.
void read_benchdnn_list(Tally& tally, Input& input, const Path& path);

void read_torch_trace(Tally& tally, Input& input);

}  // namespace temper::importer
