// The logs of BLAS calls: rocBLAS's and hipBLASLt's bench command lines, and PyTorch's TunableOp rows.
#include <map>

#include "bench/import/chain.h"
#include "bench/import/readers.h"

namespace temper::logs {
namespace {

struct BlasMatrix {
  DType dtype = DType::f32;
  bool is_transposed = false;
  int64_t leading = 0;                  // The least is used in place of one that is too small.
  std::optional<int64_t> batch_stride;  // By default the matrices follow each other.
};

// C[m,n] = op(A)[m,k] * op(B)[k,n], in column-major order.
struct Gemm {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  std::optional<int64_t> batch;
  BlasMatrix a;
  BlasMatrix b;

  // Read in row-major order, the same memory holds C^T = op(B)^T * op(A)^T.
  MatrixProduct row_major() const { return {.a = side(b, n, k), .b = side(a, k, m)}; }

  TensorType side(const BlasMatrix& matrix, int64_t rows, int64_t columns) const {
    const int64_t lines = matrix.is_transposed ? columns : rows;
    const int64_t leading = std::max(matrix.leading, matrix.is_transposed ? rows : columns);
    check_size({{lines, leading}});
    TensorType type{
        {rows, columns}, matrix.dtype, matrix.is_transposed ? Shape{1, leading} : Shape{leading, 1}};
    if (batch) {
      type.shape.insert(type.shape.begin(), *batch);
      type.strides.insert(type.strides.begin(), matrix.batch_stride.value_or(lines * leading));
    }
    return type;
  }
};

bool means_transposed(std::string_view letter) {
  const std::string name = lower(letter);
  if (name != "n" && name != "t" && name != "c") malformed("{} is not N, T or C", quote(letter));
  return name != "n";
}

class BenchCommand {
 public:
  explicit BenchCommand(std::string_view text) {
    static const std::map<std::string, std::string> synonyms{{"--transposeA", "--transA"},
                                                             {"--transposeB", "--transB"},
                                                             {"--sizem", "-m"},
                                                             {"--sizen", "-n"},
                                                             {"--sizek", "-k"},
                                                             {"--precision", "-r"},
                                                             {"--function", "-f"},
                                                             {"--batch", "--batch_count"}};
    std::string* value = nullptr;
    for (const std::string& word : words(replace_all(text, "=", " "))) {
      if (word.size() > 1 && word[0] == '-' && std::isdigit(static_cast<unsigned char>(word[1])) == 0) {
        value = &options_[synonyms.contains(word) ? synonyms.at(word) : word];
      } else if (value != nullptr) {
        *std::exchange(value, nullptr) = word;
      }
    }
  }

  bool has(const std::string& name) const { return options_.contains(name); }

  std::string word(const std::string& name, const std::optional<std::string>& fallback = std::nullopt) const {
    if (has(name) ? options_.at(name).empty() : !fallback) malformed("it has no value for {}", name);
    return has(name) ? options_.at(name) : *fallback;
  }

  // Older versions write a 0 after a flag that is off.
  bool is_on(const std::string& name) const { return has(name) && options_.at(name) != "0"; }

  DType dtype(const std::string& name, const std::string& fallback) const {
    std::string text = word(name, word("-r", fallback));
    if (text.ends_with("_r")) text.resize(text.size() - 2);
    return dtype_named(text == "h" ? "f16" : (text == "s" ? "f32" : (text == "d" ? "f64" : text)));
  }

  BlasMatrix matrix(char letter, const std::string& default_dtype) const {
    const std::string stride = fmt::format("--stride_{}", letter);
    return {.dtype = dtype(fmt::format("--{}_type", letter), default_dtype),
            .is_transposed = means_transposed(word(letter == 'a' ? "--transA" : "--transB", "N")),
            .leading = read_size(word(fmt::format("--ld{}", letter), "0")),
            .batch_stride = has(stride) ? std::optional(read_size(word(stride))) : std::nullopt};
  }

 private:
  std::map<std::string, std::string> options_;
};

Gemm gemm_of(const BenchCommand& command, const std::string& function, const std::string& default_dtype) {
  const bool is_vector = function.starts_with("gemv");
  if (!is_vector && !function.starts_with("gemm") && function != "matmul") reject("{}", no_such_op);
  if (function.starts_with("gemmt")) reject("{}", no_such_op);
  Gemm gemm{.m = read_size(command.word("-m")),
            .n = read_size(command.word("-n")),
            .k = is_vector ? 1 : read_size(command.word("-k")),
            .a = command.matrix('a', default_dtype),
            .b = command.matrix('b', default_dtype)};
  if (is_vector) std::swap(gemm.n, gemm.k);
  if (is_vector && gemm.a.is_transposed) std::swap(gemm.m, gemm.k);
  const int64_t batch = read_size(command.word("--batch_count", "1"));
  if (function == "matmul" ? batch != 1 : function.find("batched") != std::string::npos) gemm.batch = batch;
  return gemm;
}

std::string bench_workload(const BenchCommand& command, const std::string& function,
                           const std::string& default_dtype) {
  if (command.is_on("--grouped_gemm")) reject("temper has no grouped products");
  if (command.is_on("--gradient")) reject("it is a backward pass");
  const Gemm gemm = gemm_of(command, function, default_dtype);
  MatrixProduct product = gemm.row_major();
  const bool is_integer_product = gemm.b.dtype == DType::i8;
  const DType result =
      command.dtype("--d_type", std::string(is_integer_product ? "i32" : name_of(gemm.b.dtype)));
  if (!is_integer_product) product.output = result;
  product.alpha = read_real(command.word("--alpha", "1"));

  const double beta = read_real(command.word("--beta", "0"));
  const bool has_bias = command.is_on("--bias_vector");
  const bool scales_c = beta != 0 && beta != 1;
  if (scales_c) {
    product.others = {{Chain(product).shape, result}};
    product.beta = beta;
  } else if (has_bias) {
    const bool is_typed = command.word("--bias_type", "default") != "default";
    product.others = {{{gemm.m}, is_typed ? command.dtype("--bias_type", "") : result}};
  }
  Chain chain(product);
  if (scales_c && has_bias) chain.combine("add", {gemm.m});
  if (beta == 1) chain.combine("add", Shape(chain.shape));
  for (const char* scale : {"--scaleA", "--scaleB", "--scaleD"}) {
    if (command.is_on(scale)) chain.combine("mul", {});
  }
  if (command.is_on("--scaleAlpha_vector")) chain.combine("mul", {gemm.m});

  const std::string activation = command.word("--activation_type", "none");
  if (activation == "gelu") {
    chain.then("gelu", "approximate=tanh");
  } else if (activation == "relu" || activation == "swish" || activation == "sigmoid") {
    chain.then(activation);
  } else if (activation != "none") {
    reject("temper has no activation {}", quote(activation));
  }
  return chain.cast(result).text();
}

// `sort | uniq -c` puts a count before the command.
int64_t calls_before(std::string_view start) {
  const Names parts = words(start);
  const bool is_alone = parts.size() == 1 || (parts.size() == 2 && start.ends_with('/'));
  return is_alone ? std::max<int64_t>(1, to_integer(parts.front()).value_or(1)) : 1;
}

void read_bench_line(Tally& tally, const LogLine& line, size_t marker, const std::string& default_function,
                     const std::string& default_dtype) {
  const std::string_view text = line.text.substr(marker);
  if (!line.is_ended) {
    const BenchCommand command(text);
    const bool has_types = command.has("-r") || (command.has("--a_type") && command.has("--b_type"));
    const bool is_batched = command.word("-f", "").find("batched") != std::string::npos;
    if (!has_types || (is_batched && !command.has("--batch_count")))
      malformed("its last line has no line ending, and no {}", has_types ? "--batch_count" : "dtypes");
    tally.note(fmt::format("line {} has no line ending, so it may be truncated", line.number));
  }
  // Finding the function is cheaper than reading the options of every line.
  std::string_view function = default_function;
  for (const std::string_view option : {" -f ", " --function "}) {
    if (const size_t start = text.find(option); start != std::string_view::npos)
      function = text.substr(start + option.size());
  }
  function = function.substr(0, function.find(' '));
  const auto describe = [&] {
    return bench_workload(BenchCommand(text), std::string(function), default_dtype);
  };
  tally.count(tally.outcome_of(function, text, describe), calls_before(line.text.substr(0, marker)));
}

// `op` is as GemmAndBiasTunableOp_Half_TN, and `sizes` as tn_M_N_K[_B_BATCH][_ld_A_B_C].
std::string tunable_workload(const std::string& op, const std::string& sizes) {
  const Names names = split(op, "_");
  const bool has_bias = names[0] == "GemmAndBiasTunableOp";
  if (names[0] == "ScaledGemmTunableOp") reject("temper has no products of 8-bit or 4-bit floats");
  if (!has_bias && names[0] != "GemmTunableOp" && names[0] != "GemmStridedBatchedTunableOp")
    reject("{}", no_such_op);

  const Names parts = split(sizes, "_");
  const bool is_batched = names[0] == "GemmStridedBatchedTunableOp";
  const size_t ld = is_batched ? 6 : 4;
  const bool has_ld = parts.size() == ld + 4 && parts[ld] == "ld";
  if ((!has_ld && parts.size() != ld) || parts[0].size() != 2 || (is_batched && parts[4] != "B"))
    malformed("{} is not as tn_M_N_K{}[_ld_A_B_C]", quote(sizes), is_batched ? "_B_BATCH" : "");
  const DType dtype = dtype_named(names[1] == "tf32" ? "f32" : names[1]);
  // A batch's leading dimensions say little without its strides, which are not logged.
  const auto matrix = [&](size_t i) {
    return BlasMatrix{dtype, means_transposed(parts[0].substr(i, 1)),
                      has_ld && !is_batched ? read_size(parts[ld + 1 + i]) : 0};
  };
  Gemm gemm{read_size(parts[1]), read_size(parts[2]), read_size(parts[3]), {}, matrix(0), matrix(1)};
  if (is_batched) gemm.batch = read_size(parts[5]);
  MatrixProduct product = gemm.row_major();
  if (has_bias) product.others = {{{gemm.m}, dtype}};
  return Chain(product).text();
}

}  // namespace

void read_rocblas_line(Tally& tally, const LogLine& line, size_t marker) {
  read_bench_line(tally, line, marker, "gemm", "f32");
}

void read_hipblaslt_line(Tally& tally, const LogLine& line, size_t marker) {
  read_bench_line(tally, line, marker, "matmul", "f16");
}

void read_tunable_op_line(Tally& tally, const LogLine& line, size_t marker) {
  // A spreadsheet may have changed the separator and added quotes, and the verbose log has OP(SIZES).
  constexpr std::string_view separators = ",;|()\"' \t";
  Names cells = split(line.text.substr(line.text.find_last_of(separators, marker) + 1), separators);
  std::erase(cells, "");
  if (cells.size() < 2) malformed("a row has an op but no sizes");
  if (!line.is_ended && line.text.ends_with(cells[1]) && cells[1].find("_ld_") == std::string::npos)
    malformed("its last line has no line ending, and stops among the sizes");
  const std::string op = cells[0].substr(0, cells[0].find('_'));
  tally.count(
      tally.outcome_of(op, cells[0] + "," + cells[1], [&] { return tunable_workload(cells[0], cells[1]); }));
}

}  // namespace temper::logs
