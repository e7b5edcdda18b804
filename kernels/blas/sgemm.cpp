#include "kernels/blas/sgemm.h"

#include <algorithm>
#include <mutex>

#include "core/shared_library.h"

namespace temper::blas {
namespace {

// An operand as a row-major BLAS takes it. A leading dimension may not be less than the stored row's length.
struct Argument {
  const float* data;
  bool depth_last;
  int64_t leading;

  Argument(const cpu::StridedMatrix& matrix, int64_t lines, int64_t depth)
      : data(static_cast<const float*>(matrix.data)),
        depth_last(matrix.depth_stride == 1),
        leading(depth_last ? std::max(matrix.line_stride, depth) : std::max(matrix.depth_stride, lines)) {}
};

// dnnl_sgemm has had this form since oneDNN 1.0.
using DnnlSgemm = int(char, char, int64_t, int64_t, int64_t, float, const float*, int64_t, const float*,
                      int64_t, float, float*, int64_t);
using CblasSgemm = void(int, int, int, int, int, int, float, const float*, int, const float*, int, float,
                        float*, int);

// A library built with OpenMP takes its thread count from a setting of the calling thread.
template <class Signature>
struct Library {
  Signature* sgemm;
  void (*set_openmp_threads)(int);
  int (*openblas_parallel)();

  Library(const SharedLibrary& library, const char* name)
      : sgemm(library.find<Signature>(name)),
        set_openmp_threads(library.find<void(int)>("omp_set_num_threads")),
        openblas_parallel(library.find<int()>("openblas_get_parallel")) {}

  template <class... Arguments>
  auto operator()(Arguments... arguments) const {
    if (set_openmp_threads != nullptr) set_openmp_threads(1);
    // OpenBLAS built without threads shares its buffers among callers, and gives wrong results if two call at
    // once.
    static std::mutex one_at_a_time;
    std::unique_lock lock(one_at_a_time, std::defer_lock);
    if (openblas_parallel != nullptr && openblas_parallel() == 0) lock.lock();
    return sgemm(arguments...);
  }
};

Names onednn_files() { return {"libdnnl.so.3", "libdnnl.so.2"}; }
Names cblas_files() { return {"libopenblas.so.0", "libmkl_rt.so.2", "libblis.so.4", "libcblas.so.3"}; }

const Library<DnnlSgemm>& dnnl_library() {
  static const Library<DnnlSgemm> library({onednn_files(), "dnnl_sgemm"}, "dnnl_sgemm");
  return library;
}

const Library<CblasSgemm>& cblas_library() {
  static const Library<CblasSgemm> library = [] {
    const SharedLibrary loaded(cblas_files(), "cblas_sgemm");
    for (const char* name : {"openblas_set_num_threads", "MKL_Set_Num_Threads"}) {
      if (auto* set_threads = loaded.find<void(int)>(name)) set_threads(1);
    }
    return Library<CblasSgemm>(loaded, "cblas_sgemm");
  }();
  return library;
}

void call_onednn(const cpu::MatmulBlock& block) {
  const Argument a(block.a, block.rows, block.depth);
  const Argument b(block.b, block.columns, block.depth);
  const int status = dnnl_library()(a.depth_last ? 'N' : 'T', b.depth_last ? 'T' : 'N', block.rows,
                                    block.columns, block.depth, 1.0F, a.data, a.leading, b.data, b.leading,
                                    block.accumulate ? 1.0F : 0.0F, block.y, block.y_stride);
  if (status != 0) fail("dnnl_sgemm failed with status {}", status);
}

void call_cblas(const cpu::MatmulBlock& block) {
  // The values of CBLAS's enumerations.
  constexpr int row_major = 101;
  constexpr int plain = 111;
  constexpr int transposed = 112;
  const Argument a(block.a, block.rows, block.depth);
  const Argument b(block.b, block.columns, block.depth);
  const auto narrow = [](int64_t size) { return static_cast<int>(size); };
  cblas_library()(row_major, a.depth_last ? plain : transposed, b.depth_last ? transposed : plain,
                  narrow(block.rows), narrow(block.columns), narrow(block.depth), 1.0F, a.data,
                  narrow(a.leading), b.data, narrow(b.leading), block.accumulate ? 1.0F : 0.0F, block.y,
                  narrow(block.y_stride));
}

}  // namespace

const Sgemm& onednn() {
  static const Sgemm sgemm{dnnl_library().sgemm != nullptr ? call_onednn : nullptr, join(onednn_files())};
  return sgemm;
}

const Sgemm& cblas() {
  static const Sgemm sgemm{cblas_library().sgemm != nullptr ? call_cblas : nullptr, join(cblas_files())};
  return sgemm;
}

}  // namespace temper::blas
