// The interface to a compiler of GPU kernels (NVRTC, hiprtc or the emulator's), and the cache of what they
// have compiled.
#pragma once

#include <memory>

#include "device/gpu/traits.h"

namespace temper::gpu {

// What a compiled kernel takes.
struct Resources {
  int64_t registers = 0;      // Of each thread.
  int64_t shared_bytes = 0;   // Of each block. A compiler knows only those that the text declares.
  int64_t spilled_bytes = 0;  // Registers that each thread has to put in memory.
  int64_t stack_bytes = 0;    // With those, the arrays that did not stay in registers.

  int64_t is_foreign = 0;  // A user's kernel may need a stack whatever its knobs are.

  // The C library's trigonometry keeps a few words on the stack for huge arguments, which cost nothing.
  bool spills() const { return is_foreign == 0 && (spilled_bytes > 0 || stack_bytes > 64); }
};

// What a user's kernel brings beside its text.
struct Foreign {
  Names names;  // Of the kernel, and then of any variables to be filled, as C++ spells them.
  Names options;
};

struct Binary {
  std::string image;
  Resources resources;
  Names symbols;  // What the image calls each of a foreign kernel's names.
};

class Compiler {
 public:
  virtual ~Compiler() = default;

  virtual std::string name() const = 0;  // With its version.

  // Everything, apart from the text, that the binary depends on.
  virtual std::string identity() const = 0;

  // Throws RunError with the compiler's message. hiprtc may abort instead, so try it in a worker first.
  virtual Binary compile(const std::string& text, const Foreign& foreign) const = 0;
};

// NVRTC or hiprtc. Rejects if it is not installed.
std::unique_ptr<Compiler> vendor_compiler(const Traits& traits);

// Keeps binaries in $XDG_CACHE_HOME/temper/kernels. Where that can't be written, it compiles every time.
Binary compile_or_recall(const Compiler& compiler, const std::string& text, const Foreign& foreign = {});

// The first error of a compiler's log, on one line.
std::string first_error(const std::string& log);

}  // namespace temper::gpu
