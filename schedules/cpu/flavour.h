// The CPU schedules are written once, and made into an implementation for each source of leaves.
#pragma once

#include "kernels/blas/sgemm.h"
#include "kernels/cpu/leaves.h"
#include "schedules/dispatch/strategy.h"

namespace temper {

struct Flavour {
  std::string name;
  bool is_extern = false;
  const cpu::Leaves& (*leaves)(const Target&) = nullptr;
  std::function<std::string()> library;

  // With a suffix where one flavour has several implementations in a strategy: "x86.packed".
  Flavour named(std::string_view suffix) const {
    return {name + "." + std::string(suffix), is_extern, leaves, library};
  }
};

Flavour generic_flavour();
Flavour x86_flavour();
Flavour eigen_flavour();
Flavour plain_eigen_flavour();  // Only for a peer.
Flavour onednn_flavour();
Flavour cblas_flavour();

const cpu::Leaves& own_leaves(const Target& target);

Implementation packed_matmul(const Flavour& flavour);
Implementation streaming_matmul(const Flavour& flavour);
Implementation library_matmul(const Flavour& flavour);
Implementation cpu_lines(const Flavour& flavour);
Implementation cpu_reduce(const Flavour& flavour);
Implementation cpu_scan(const Flavour& flavour);
Implementation cpu_pool(const Flavour& flavour);
Implementation cpu_injective(const Flavour& flavour);

// What streaming_matmul needs.
std::optional<std::string> has_few_rows(const Workload& workload, const Target& target);

// What library_matmul needs; and that, with a library that may not be installed.
std::optional<std::string> has_f32_weights(const Workload& workload, const Target& target);
Condition suits_sgemm(const blas::Sgemm& (*library)());

}  // namespace temper
