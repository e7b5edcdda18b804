// Reads a kernel's source and the headers that it includes, and hashes them, so that an edit to any is
// noticed.
#pragma once

#include "tuner/problems/kernel/file/kernel_file.h"

namespace temper::tuner::t1 {

// Reads the source, makes the options' include folders absolute, and sets the digests. `description` is the
// text of all else that results depend on.
void read_source_files(KernelFile& file, const Path& source, const std::string& description);

// The file that a line includes, if it does.
std::optional<std::string> included_by(std::string_view line);

}  // namespace temper::tuner::t1
