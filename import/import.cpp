#include "import/import.h"

#include <algorithm>
#include <array>

#include "import/readers.h"
#include "schedules/ops/suite.h"

namespace temper::importer {
namespace {

struct LineFormat {
  std::string_view name;
  std::string_view marker;
  void (*read)(CallCounter&, const LogLine&, size_t marker);
};

// The first that a line has decides: a row of TunableOp's may quote hipBLASLt's YAML.
constexpr std::array<LineFormat, 8> line_formats{{{"oneDNN", "onednn_verbose", read_onednn_line},
                                                  {"oneDNN", "dnnl_verbose", read_onednn_line},
                                                  {"rocBLAS", "rocblas-bench ", read_rocm_bench_line},
                                                  {"hipBLASLt", "hipblaslt-bench ", read_rocm_bench_line},
                                                  {"TunableOp", "TunableOp_", read_tunable_op_line},
                                                  {"cuBLASLt", "[cublasLt][", read_cublaslt_line},
                                                  {"rocBLAS", "rocblas_function:", read_rocm_yaml_line},
                                                  {"hipBLASLt", "function: matmul,", read_rocm_yaml_line}}};

constexpr std::string_view known_logs = "oneDNN, cuBLASLt, rocBLAS, hipBLASLt or TunableOp";

struct Marked {
  const LineFormat* format = nullptr;
  size_t position = 0;
};

Marked find_marker(std::string_view line) {
  for (const LineFormat& format : line_formats) {
    if (const size_t position = line.find(format.marker); position != std::string_view::npos)
      return {&format, position};
  }
  return {};
}

// A suite may quote a log in a comment or a label.
bool shows_a_log(std::string_view line) {
  return find_marker(line.substr(0, std::min(line.find('#'), line.find(" name=")))).format != nullptr;
}

Imported read_log(const OpTable& ops, LineReader& lines, LogLine first, int64_t others) {
  CallCounter counter(ops);
  std::vector<const LineFormat*> seen;
  for (std::optional line = first; line; line = lines.next()) {
    const auto [format, position] = find_marker(line->text);
    if (format == nullptr || trim(line->text.substr(0, position)).starts_with('#')) {
      ++others;
      continue;
    }
    if (std::ranges::count(seen, format) == 0) seen.push_back(format);
    try {
      if (line->text.size() - position > max_line_bytes)
        malformed("it is longer than the limit of {} bytes", max_line_bytes);
      format->read(counter, *line, position);
    } catch (const Malformed& error) {
      const std::string cause =
          line->is_ended ? error.what() : fmt::format("the file seems truncated, since {}", error.what());
      counter.count(counter.reason("damaged", cause, fmt::format("line {}", line->number)));
    }
  }
  if (others > 0) counter.note(fmt::format("passed over {} of other text", counted(others, "line")));
  Names libraries;
  for (const LineFormat* format : seen) {
    if (std::ranges::count(libraries, format->name) == 0) {
      libraries.emplace_back(format->name);
    } else if (format->read != read_onednn_line) {
      counter.note(fmt::format(
          "it has both bench commands and a profile of {}; if one run wrote both, its calls count twice",
          format->name));
    }
  }
  return counter.finish("a log of " + join(libraries, " and "));
}

// A log's first record may follow any amount of other output, so until then the file may yet be a suite.
Imported read_log_or_suite(const OpTable& ops, InputFile& input) {
  LineReader lines(input);
  std::string suite;
  for (int64_t others = 0, number = 1; const auto line = lines.next(); ++others) {
    if (shows_a_log(line->text)) {
      std::string().swap(suite);
      return read_log(ops, lines, *line, others);
    }
    const int64_t breaks = line->number - std::exchange(number, line->number);
    if (std::ssize(suite) + breaks + std::ssize(line->text) > max_suite_bytes) {
      reject("the file is longer than the limit of {} for a suite, and has no line of a log of {} so far",
             format_bytes(max_suite_bytes), known_logs);
    }
    if (suite.size() > chunk_bytes) suite.reserve(max_suite_bytes);  // Growing would need two copies.
    suite.append(breaks, '\n').append(line->text);
  }
  return {.suite = std::move(suite)};
}

// The first few lines that are more than a comment.
Names opening_lines(std::string_view head) {
  constexpr size_t enough = 20;
  Names lines;
  for (const TextLine& line : filled_lines(head)) {
    if (std::string text = trim(line.text.substr(0, line.text.find('#'))); !text.empty())
      lines.push_back(std::move(text));
    if (lines.size() == enough) break;
  }
  return lines;
}

// Where it is plainly no suite, the message about an unknown op would mislead.
void reject_if_foreign(const OpTable& ops, const Names& opening) {
  const Names known = ops.names();
  const auto starts_with_op = [&](const std::string& line) {
    const std::string word = line.substr(0, line.find_first_of(" \t\xc2"));
    return &line == opening.data()
               ? nearest_name(word, known).has_value()
               : std::ranges::any_of(known, [&](const std::string& op) { return same_name(op, word); });
  };
  if (opening.empty() || !is_utf8(opening.front()) || std::ranges::any_of(opening, starts_with_op)) return;
  reject(
      "it starts with {}, and is not a suite, an ONNX model, a PyTorch trace, a benchdnn list or a log of {}",
      quote(opening.front()), known_logs);
}

bool is_json(std::string_view head) {
  constexpr std::string_view space = " \t\r\n";
  const size_t first = head.find_first_not_of(space);
  if (first == std::string_view::npos) return false;
  const size_t second = head.find_first_not_of(space, first + 1);
  const std::string start{head[first], second == std::string_view::npos ? '"' : head[second]};
  return start == "{\"" || start == "{}" || start == "[{" || start == "[]";
}

Imported read_text(const OpTable& ops, InputFile& input, const Path& path) {
  const Names opening = opening_lines(input.head());
  CallCounter counter(ops);
  // A program may print anything before its log starts.
  const bool is_log = std::ranges::any_of(filled_lines(input.head()), shows_a_log, &TextLine::text);
  if (!is_log && is_json(input.head())) {
    read_torch_trace(counter, input);
    return counter.finish("a PyTorch trace");
  }
  if (!is_log && !opening.empty() && is_benchdnn_line(opening.front())) {
    read_benchdnn_list(counter, input, path);
    return counter.finish("a benchdnn list");
  }
  Imported imported = read_log_or_suite(ops, input);
  if (imported.format.empty()) reject_if_foreign(ops, opening);
  return imported;
}

bool is_named_as_model(const Path& path) { return lower(path.extension().string()) == ".onnx"; }

// A model starts with the tag of its first field, ir_version. The reader of models can best say what is wrong
// with any other file that is named like one.
bool holds_model(const InputFile& input, const Path& path) {
  return input.head().starts_with('\x08') ||
         (is_named_as_model(path) && find_marker(input.head()).format == nullptr);
}

}  // namespace

bool is_model_file(const Path& path) {
  std::error_code ignored;
  return is_regular_file(path, ignored) ? holds_model(InputFile(path), path) : is_named_as_model(path);
}

Imported import_file(const OpTable& ops, const Path& path, const Names& dims, DeviceKind device,
                     DimRanges ranges) {
  InputFile input(path);
  const bool is_model = holds_model(input, path);
  if (is_model && (input.is_compressed() || is_stream(path)))
    reject("{}: a model must be a plain file, and not gzipped or a pipe", path.string());
  Imported imported = is_model ? read_onnx_model(ops, path, dims, device, ranges)
                               : rejecting_at(path.string(), [&] { return read_text(ops, input, path); });
  if (imported.calls.empty() && !imported.format.empty())
    reject("{} has no workloads: it is {}", path.string(), imported.summary());
  return imported;
}

}  // namespace temper::importer
