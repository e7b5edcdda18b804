// PyTorch's TunableOp rows.
#include "import/blas/gemm.h"
#include "import/readers.h"

namespace temper::importer {
namespace {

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
  if (has_bias) gemm.bias = dtype;
  return gemm_workload(gemm);
}

}  // namespace

void read_tunable_op_line(CallCounter& counter, const LogLine& line, size_t marker) {
  // A spreadsheet may have changed the separator and added quotes, and the verbose log has OP(SIZES).
  constexpr std::string_view separators = ",;|()\"' \t";
  Names cells = split(line.text.substr(line.text.find_last_of(separators, marker) + 1), separators);
  std::erase(cells, "");
  if (cells.size() < 2) malformed("a row has an op but no sizes");
  if (!line.is_ended && line.text.ends_with(cells[1]) && cells[1].find("_ld_") == std::string::npos)
    malformed("its last line has no line ending, and stops among the sizes");
  const std::string op = cells[0].substr(0, cells[0].find('_'));
  counter.count(
      counter.entry_for(op, cells[0] + "," + cells[1], [&] { return tunable_workload(cells[0], cells[1]); }));
}

}  // namespace temper::importer
