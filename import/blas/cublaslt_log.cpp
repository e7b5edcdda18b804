// cuBLASLt's log. At the level Trace it has a line for each product, with a field for each argument that is
// not at its default:
//
//   [TIME][cublasLt][THREAD][Trace][cublasLtMatmul] A=0X1 Adesc=[type=R_16F rows=64 cols=48 ld=64] ... beta=0
//   ...
#include <map>

#include "import/blas/gemm.h"
#include "import/readers.h"

namespace temper::importer {
namespace {

// The NAME=VALUE words of one descriptor.
class LtFields {
 public:
  explicit LtFields(std::string_view text) {
    for (const std::string& word : words(text)) {
      if (const size_t equals = word.find('='); equals != std::string::npos)
        fields_[lower(word.substr(0, equals))] = word.substr(equals + 1);
    }
  }

  bool has(const std::string& name) const { return fields_.contains(name); }

  std::string word(const std::string& name, const char* fallback = nullptr) const {
    if (!has(name) && fallback == nullptr) malformed("a descriptor has no {}", name);
    return has(name) ? fields_.at(name) : fallback;
  }

  int64_t size(const std::string& name, const char* fallback = nullptr) const {
    return read_size(word(name, fallback));
  }

  DType dtype(const std::string& name) const {
    static const std::map<std::string, std::string> names{
        {"R_16F", "f16"}, {"R_16BF", "bf16"}, {"R_32F", "f32"}, {"R_64F", "f64"},
        {"R_8I", "i8"},   {"R_8U", "u8"},     {"R_32I", "i32"}};
    const std::string type = word(name);
    return dtype_named(names.contains(type) ? names.at(type) : type);
  }

  bool is_row_major() const { return word("order", "").ends_with("ROW"); }

  // `matrix` is a, b or d.
  Scaling scaling(const std::string& matrix) const {
    if (word(matrix + "scalepointer", "0").find_first_not_of("0xX") == std::string::npos)
      return Scaling::none;
    const std::string mode = word(matrix + "scalemode", "SCALAR");
    if (mode.starts_with("SCALAR")) return Scaling::scalar;
    return mode.starts_with("OUTER_VEC") ? Scaling::vector : Scaling::blocks;
  }

 private:
  std::map<std::string, std::string> fields_;
};

std::string_view descriptor_in(std::string_view line, std::string_view name) {
  const size_t start = line.find(fmt::format(" {}=[", name));
  const size_t end = line.find(']', start);
  if (end == std::string_view::npos) malformed("a product has no {}", name);
  return line.substr(0, end).substr(line.find('[', start) + 1);
}

struct LtOperand {
  BlasMatrix matrix;
  int64_t rows;  // Of op(X).
  int64_t columns;
};

// A row-major matrix is the transpose of a column-major one. A tiled one is taken for plain.
LtOperand lt_operand(const LtFields& layout, const std::string& operation, bool has_batch_strides) {
  const bool transposes = means_transposed(replace_all(operation, "OP_", ""));
  const bool is_tiled = !layout.is_row_major() && !layout.word("order", "COL").ends_with("COL");
  LtOperand operand{.matrix = {.dtype = layout.dtype("type"),
                               .is_transposed = transposes != layout.is_row_major(),
                               .leading = is_tiled ? 0 : layout.size("ld", "0")},
                    .rows = layout.size(transposes ? "cols" : "rows"),
                    .columns = layout.size(transposes ? "rows" : "cols")};
  if (has_batch_strides) operand.matrix.batch_stride = layout.size("stridedbatchoffset", "0");
  return operand;
}

void add_lt_epilogue(Gemm& gemm, const LtFields& compute) {
  const std::string epilogue = compute.word("epilogue", "EPILOGUE_DEFAULT");
  for (const std::string& part : split(epilogue, "_")) {
    if (part.starts_with("BGRAD") || part == "DRELU" || part == "DGELU") reject("it is a backward pass");
    if (part == "RELU" || part == "GELU") {
      gemm.activation = part == "RELU" ? "relu" : tanh_gelu;
    } else if (part == "BIAS") {
      const DType usual =
          gemm.b.dtype == DType::i8 && gemm.result == DType::i8 ? DType::f32 : gemm.result_dtype();
      gemm.bias = compute.has("biasdatatype") ? compute.dtype("biasdatatype") : usual;
    } else if (part != "EPILOGUE" && part != "DEFAULT" && part != "AUX") {
      reject("temper has no epilogue {}", quote(epilogue));
    }
  }
  gemm.a_scale = compute.scaling("a");
  gemm.b_scale = compute.scaling("b");
  gemm.d_scale = compute.scaling("d");
  gemm.has_alpha_vector = compute.word("pointermode", "").find("VECTOR") != std::string::npos;
}

std::string lt_workload(std::string_view line, double beta) {
  const LtFields result(descriptor_in(line, "Ddesc"));
  const LtFields compute(descriptor_in(line, "computeDesc"));
  // The results of a batch can't share their memory, so with no stride they are an array of pointers.
  const bool has_batch_strides = result.has("stridedbatchoffset");
  const LtOperand a =
      lt_operand(LtFields(descriptor_in(line, "Adesc")), compute.word("transa", "N"), has_batch_strides);
  const LtOperand b =
      lt_operand(LtFields(descriptor_in(line, "Bdesc")), compute.word("transb", "N"), has_batch_strides);
  if (a.columns != b.rows) reject("the sizes of A and B don't match, so the call failed");
  Gemm gemm{.m = a.rows,
            .n = b.columns,
            .k = a.columns,
            .a = a.matrix,
            .b = b.matrix,
            .result = result.dtype("type"),
            .beta = beta};
  if (const int64_t batch = result.size("batchcount", "1"); batch != 1) gemm.batch = batch;
  add_lt_epilogue(gemm, compute);
  if (result.is_row_major()) {  // Its memory is that of the column-major D^T = op(B)^T * op(A)^T.
    std::swap(gemm.m, gemm.n);
    std::swap(gemm.a, gemm.b);
    std::swap(gemm.a_scale, gemm.b_scale);
    for (BlasMatrix* matrix : {&gemm.a, &gemm.b}) matrix->is_transposed = !matrix->is_transposed;
  }
  return gemm_workload(gemm);
}

}  // namespace

void read_cublaslt_line(CallCounter& counter, const LogLine& line, size_t marker) {
  // A level, and then a function: cublasLtMatmul, or one such as cublasLtTSTMatmul that cuBLAS's own gemm
  // calls.
  const std::string_view text = line.text.substr(marker);
  const size_t head_end = text.find("] ");
  if (head_end == std::string_view::npos && !line.is_ended)
    malformed("its last line stops before any arguments");
  const std::string_view head = text.substr(0, head_end);
  if (head.find("[Trace]") == std::string_view::npos || !head.ends_with("Matmul")) return;

  const LtFields last(text.substr(text.rfind(']') + 1));
  if (!line.is_ended && !last.has("outofplace"))
    malformed("its last line has no line ending, and stops before its end");
  const std::string beta = last.word("beta", "0");
  if (beta == "?") counter.note("a beta that is on the device is not logged, and is taken to be 0");
  // The addresses differ from call to call.
  std::string record = beta;
  for (const char* name : {"Adesc", "Bdesc", "Ddesc", "computeDesc"})
    record += fmt::format(" [{}]", descriptor_in(text, name));
  // A complex beta is no number, but then the dtype is the better reason to leave the call out.
  const auto describe = [&] { return lt_workload(text, to_real(beta).value_or(0)); };
  // `sort | uniq -c` puts a count before the line.
  const std::string start = trim(line.text.substr(0, line.text.find('[')));
  counter.count(counter.entry_for("matmul", record, describe),
                std::max<int64_t>(1, to_integer(start).value_or(1)));
}

}  // namespace temper::importer
