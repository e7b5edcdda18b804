// The logs of rocBLAS and hipBLASLt. Their bench programs take a call as a command line or as a line of YAML,
// with the same arguments, and the libraries log it in either form.
#include <cmath>
#include <map>

#include "import/blas/gemm.h"
#include "import/readers.h"

namespace temper::importer {
namespace {

// By the names that they have on a command line.
class BenchArguments {
 public:
  static BenchArguments of_command(std::string_view text) {
    BenchArguments arguments;
    std::string* value = nullptr;
    for (const std::string& word : words(replace_all(text, "=", " "))) {
      if (word.size() > 1 && word[0] == '-' && std::isdigit(static_cast<unsigned char>(word[1])) == 0) {
        value = &arguments.add(word);
      } else if (value != nullptr) {
        *std::exchange(value, nullptr) = word;
      }
    }
    return arguments;
  }

  // What is between the braces of `{ name: value, ... }`.
  static BenchArguments of_yaml(std::string_view text) {
    BenchArguments arguments;
    for (std::string item : split(text, ",")) {
      std::erase_if(item, [](char c) { return c == '"' || c == '\''; });
      if (const size_t colon = item.find(':'); colon != std::string::npos)
        arguments.add("--" + trim(item.substr(0, colon))) = trim(item.substr(colon + 1));
    }
    return arguments;
  }

  std::string& add(const std::string& name) {
    static const std::map<std::string, std::string> synonyms{{"--transposeA", "--transA"},
                                                             {"--transposeB", "--transB"},
                                                             {"--sizem", "-m"},
                                                             {"--sizen", "-n"},
                                                             {"--sizek", "-k"},
                                                             {"--M", "-m"},
                                                             {"--N", "-n"},
                                                             {"--K", "-k"},
                                                             {"--precision", "-r"},
                                                             {"--function", "-f"},
                                                             {"--rocblas_function", "-f"},
                                                             {"--batch", "--batch_count"}};
    return options_[synonyms.contains(name) ? synonyms.at(name) : name];
  }

  bool has(const std::string& name) const { return options_.contains(name); }

  std::string word(const std::string& name, const std::optional<std::string>& fallback = std::nullopt) const {
    if (has(name) ? options_.at(name).empty() : !fallback) malformed("it has no value for {}", name);
    return has(name) ? options_.at(name) : *fallback;
  }

  // Older versions write a 0 after a flag that is off, and YAML has false.
  bool is_on(const std::string& name) const {
    return has(name) && options_.at(name) != "0" && lower(options_.at(name)) != "false";
  }

  // A factor that was on the device may be logged as not a number.
  double factor(const std::string& name, double fallback) const {
    if (!has(name) || lower(word(name)).ends_with("nan")) return fallback;
    return read_real(word(name));
  }

  // Versions of hipBLASLt give no value, a letter or a number.
  Scaling scaling(const std::string& name) const {
    if (!is_on(name)) return Scaling::none;
    const std::string kind = lower(options_.at(name));
    if (kind.empty() || kind == "1" || kind == "s" || kind == "true" || kind == "scalar")
      return Scaling::scalar;
    if (kind == "none") return Scaling::none;
    return kind == "2" || kind == "v" || kind == "vector" ? Scaling::vector : Scaling::blocks;
  }

  DType dtype(const std::string& name, const std::string& fallback) const {
    std::string text = word(name, word("-r", fallback));
    if (text.ends_with("_r")) text.resize(text.size() - 2);
    return dtype_named(text == "h" ? "f16" : (text == "s" ? "f32" : (text == "d" ? "f64" : text)));
  }

  std::optional<int64_t> stride(char letter) const {
    const std::string name = fmt::format("--stride_{}", letter);
    return has(name) ? std::optional(read_size(word(name))) : std::nullopt;
  }

  BlasMatrix matrix(char letter, const std::string& default_dtype) const {
    return {.dtype = dtype(fmt::format("--{}_type", letter), default_dtype),
            .is_transposed = means_transposed(word(letter == 'a' ? "--transA" : "--transB", "N")),
            .leading = read_size(word(fmt::format("--ld{}", letter), "0")),
            .batch_stride = stride(letter)};
  }

 private:
  std::map<std::string, std::string> options_;
};

Gemm product_of(const BenchArguments& given, const std::string& function, const std::string& default_dtype) {
  const bool is_vector = function.starts_with("gemv");
  if (!is_vector && !function.starts_with("gemm") && function != "matmul") reject("{}", no_such_op);
  if (function.starts_with("gemmt") || function == "gemm_ext2") reject("{}", no_such_op);
  Gemm gemm{.m = read_size(given.word("-m")),
            .n = read_size(given.word("-n")),
            .a = given.matrix('a', default_dtype)};
  if (is_vector) {
    gemm.k = std::exchange(gemm.n, 1);
    if (gemm.a.is_transposed) std::swap(gemm.m, gemm.k);
    gemm.b = {.dtype = gemm.a.dtype, .batch_stride = given.stride('x')};
  } else {
    gemm.k = read_size(given.word("-k"));
    gemm.b = given.matrix('b', default_dtype);
  }
  const int64_t batch = read_size(given.word("--batch_count", "1"));
  if (function == "matmul" ? batch != 1 : function.find("batched") != std::string::npos) gemm.batch = batch;
  // A gemv's result is y, whose dtype is given as C's.
  const std::string result = given.has("--d_type") && !is_vector ? "--d_type" : "--c_type";
  if (given.has(result) || given.has("-r")) gemm.result = given.dtype(result, "");
  return gemm;
}

std::string activation_of(const BenchArguments& given) {
  std::string name = lower(given.word("--activation_type", "none"));
  if (name == "none") return "";
  if (name == "gelu") return tanh_gelu;
  if (name == "clamp")
    return fmt::format("clip min={} max={}", given.factor("--activation_arg1", 0),
                       given.factor("--activation_arg2", HUGE_VAL));
  if (name != "relu" && name != "swish" && name != "sigmoid")
    reject("temper has no activation {}", quote(name));
  return name;
}

std::string bench_workload(const BenchArguments& given, const std::string& function,
                           const std::string& default_dtype) {
  if (given.is_on("--grouped_gemm") || function.find("grouped") != std::string::npos)
    reject("temper has no grouped products");
  if (given.is_on("--gradient")) reject("it is a backward pass");
  Gemm gemm = product_of(given, function, default_dtype);
  gemm.alpha = given.factor("--alpha", 1);
  gemm.beta = given.factor("--beta", 0);
  if (given.is_on("--bias_vector")) {
    const bool is_typed = given.word("--bias_type", "default") != "default";
    gemm.bias = is_typed ? given.dtype("--bias_type", "") : gemm.result_dtype();
  }
  gemm.a_scale = given.scaling("--scaleA");
  gemm.b_scale = given.scaling("--scaleB");
  gemm.d_scale = given.scaling("--scaleD");
  gemm.has_alpha_vector = given.is_on("--scaleAlpha_vector");
  gemm.activation = activation_of(given);
  return gemm_workload(gemm);
}

// rocBLAS's own name for a product starts with its dtypes, as rocblas_sgemm and rocblas_hssgemv_batched do.
// This moves them to the arguments, and gives the name that the bench program has for it.
std::string take_dtypes(std::string function, BenchArguments& given) {
  static const std::map<std::string, std::pair<const char*, const char*>> inputs_and_result{
      {"h", {"f16", "f16"}},     {"s", {"f32", "f32"}},     {"d", {"f64", "f64"}},
      {"c", {"f32_c", "f32_c"}}, {"z", {"f64_c", "f64_c"}}, {"hsh", {"f16", "f16"}},
      {"hss", {"f16", "f32"}},   {"tst", {"bf16", "bf16"}}, {"tss", {"bf16", "f32"}}};
  if (function.starts_with("rocblas_")) function.erase(0, function.find('_') + 1);
  const auto dtypes = inputs_and_result.find(function.substr(0, function.find("gem")));
  if (dtypes == inputs_and_result.end()) return function;
  given.add("-r") = dtypes->second.first;
  given.add("--c_type") = dtypes->second.second;
  return function.substr(dtypes->first.size());
}

// `sort | uniq -c` puts a count before the command.
int64_t calls_before(std::string_view start) {
  const Names parts = words(start);
  const bool is_alone = parts.size() == 1 || (parts.size() == 2 && start.ends_with('/'));
  return is_alone ? std::max<int64_t>(1, to_integer(parts.front()).value_or(1)) : 1;
}

// Each takes a line from its marker on.
bool is_rocblas(std::string_view marked) { return marked.starts_with("rocblas"); }
std::string default_dtype_of(std::string_view marked) { return is_rocblas(marked) ? "f32" : "f16"; }

}  // namespace

void read_rocm_bench_line(CallCounter& counter, const LogLine& line, size_t marker) {
  const std::string_view text = line.text.substr(marker);
  if (!line.is_ended) {
    const BenchArguments command = BenchArguments::of_command(text);
    const bool has_types =
        command.has("-r") || (command.has("--a_type") && (command.has("--b_type") || command.has("--incx")));
    const bool is_batched = command.word("-f", "").find("batched") != std::string::npos;
    if (!has_types || (is_batched && !command.has("--batch_count")))
      malformed("its last line has no line ending, and no {}", has_types ? "--batch_count" : "dtypes");
    counter.note(fmt::format("line {} has no line ending, so it may be truncated", line.number));
  }
  // Finding the function is cheaper than reading the options of every line.
  std::string_view function = is_rocblas(text) ? "gemm" : "matmul";
  for (const std::string_view option : {" -f ", " --function "}) {
    if (const size_t start = text.find(option); start != std::string_view::npos)
      function = text.substr(start + option.size());
  }
  function = function.substr(0, function.find(' '));
  const auto describe = [&] {
    return bench_workload(BenchArguments::of_command(text), std::string(function), default_dtype_of(text));
  };
  counter.count(counter.entry_for(function, text, describe), calls_before(line.text.substr(0, marker)));
}

void read_rocm_yaml_line(CallCounter& counter, const LogLine& line, size_t marker) {
  const size_t open = line.text.rfind('{', marker);
  const size_t close = line.text.find('}', marker);
  if (open == std::string_view::npos || close == std::string_view::npos)
    malformed("a call is not on one line, between braces");
  const std::string_view text = line.text.substr(open + 1, close - open - 1);
  BenchArguments given = BenchArguments::of_yaml(text);
  const std::string function = take_dtypes(given.word("-f"), given);
  const int64_t calls = read_size(given.word("--call_count", "1"));
  const std::string default_dtype = default_dtype_of(line.text.substr(marker));
  counter.count(
      counter.entry_for(function, text, [&] { return bench_workload(given, function, default_dtype); }),
      calls);
}

}  // namespace temper::importer
