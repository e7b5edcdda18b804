// Keeps a command from writing over a file that it also reads, or writes as something else.
//
// Readers note every file as they open it, and a command claims each output before it starts work. Whichever
// of two clashing uses comes second is rejected. So an output is checked against files that the command line
// never names, such as a plugin's headers, and however the paths are spelt or linked.
#pragma once

#include "core/system/file.h"

namespace temper {

// Until this is called nothing is noted: a program that links the library may do as it likes with its files.
void start_noting_files();

// The file need not exist.
void note_input(const Path& path, FileKind kind = FileKind::plain);

// `flag` is what the user named it with.
void note_output(std::string_view flag, const Path& path, FileKind kind = FileKind::plain);

// The same, and rejects a path that can't be written, so that no work is done for nothing.
void claim_output(std::string_view flag, const Path& path, FileKind kind = FileKind::plain);

}  // namespace temper
