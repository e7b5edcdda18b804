// Makes a kernel's text: the .cuh files that it names, and before them the shapes, knobs and programs that
// they take as constants. The compiler then turns every division by a size into a multiplication, and unrolls
// by knobs. A size that varies from call to call (size.h) is an argument instead, so one text serves all.
#pragma once

#include "device/gpu/source.h"
#include "device/gpu/traits.h"
#include "kernels/gpu/size.h"
#include "kernels/program.h"
#include "kernels/shapes/view.h"

namespace temper::gpu::inline codegen {

// An input that the kernels read in another order than its own. See schedules/gpu/rearranged.h.
struct Rearrangement {
  size_t input;
  DType dtype;
  ViewShape view;
  int64_t zeros = 0;  // They are added to the end of the view's last axis.
};

// The kernels of one call, in order.
struct Launches {
  std::vector<Source> kernels;
  int64_t workspace_bytes = 0;
  std::vector<Varying<Rearrangement>> rearranged;
};

// What every kernel is made for.
struct Platform {
  Traits traits;
  bool overlaps = false;  // See Launch.
};

struct Grid {
  Size blocks = 1;
  int64_t threads = 1;
  int64_t shared_bytes = 0;
  int64_t resident = 0;  // Blocks that a multiprocessor must have registers for; 0 leaves it to the compiler.
};

// The largest power of two, up to the power of two `most`, that always divides `size`.
int64_t width_dividing(Size size, int64_t most);

Size elements_of(const Varying<Program>& program);
Size elements_of(const Varying<ViewShape>& view);

// The elements in the widest access.
inline int64_t widest(DType dtype) { return tensor_alignment / size_of(dtype); }

std::string_view device_type(DType dtype);

// The text of a file of the project that was built into the binary, such as "kernels/maths.h".
std::string_view device_file(std::string_view path);

class SourceWriter {
 public:
  // It declares the program `after` as After. `reach` is the largest count that the kernel will work out, if
  // that can be larger than its tensors.
  SourceWriter(Platform platform, const Varying<Program>& after, int64_t reach = 0);

  void number(std::string_view name, int64_t value);  // An int.
  void index(std::string_view name, int64_t value);   // An Index, which is unsigned.
  void flag(std::string_view name, bool value);
  void real(std::string_view name, double value);  // A function, since it may be infinite.
  void type(std::string_view name, std::string_view value);

  // An Index that the kernel reads as `arguments.NAME`, whether it is fixed or varies. See device/sizes.cuh.
  void size(std::string_view name, Size value);
  std::string expression(Size value);  // The same for generated code, which needs no name for it.

  // These follow device/tensors.cuh, in the order that they are called. See there for layouts and programs.
  void layout(std::string_view name, const Varying<ViewShape>& view);
  void program(std::string_view name, const Varying<Program>& program);
  void code(std::string_view text);
  void include(std::string_view file);  // "pool/window" is kernels/gpu/pool/window.cuh.

  Source finish(const Grid& grid, std::vector<TileMap> maps = {}) &&;

 private:
  void constant(std::string_view type, std::string_view name, const std::string& value);
  std::string literal(int64_t value) const;
  bool add_argument(int64_t value);

  Platform platform_;
  bool is_wide_;
  bool serves_other_sizes_;
  size_t room_for_sizes_;  // In bytes.
  std::vector<std::byte> size_arguments_;
  std::string size_members_;
  int unnamed_sizes_ = 0;
  std::string constants_;
  std::string body_;
};

}  // namespace temper::gpu::inline codegen
