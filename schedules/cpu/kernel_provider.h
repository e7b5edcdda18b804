// The CPU schedules are written once, and made into an implementation for each source of microkernels.
#pragma once

#include "kernels/cpu/microkernels.h"
#include "kernels/extern/blas/sgemm.h"
#include "schedules/dispatch/strategy.h"

namespace temper::inline schedules {

struct KernelProvider {
  std::string name;
  bool is_extern = false;
  const cpu::Microkernels& (*microkernels)(const Target&) = nullptr;
  std::function<std::string()> library;

  // With a suffix where one provider has several implementations in a strategy: "x86.packed".
  KernelProvider named(std::string_view suffix) const {
    return {name + "." + std::string(suffix), is_extern, microkernels, library};
  }
};

KernelProvider generic_provider();
KernelProvider x86_provider();
KernelProvider eigen_provider();
KernelProvider plain_eigen_provider();  // Only for a peer.
KernelProvider onednn_provider();
KernelProvider cblas_provider();

const cpu::Microkernels& own_microkernels(const Target& target);

Implementation packed_matmul(const KernelProvider& provider);
Implementation streaming_matmul(const KernelProvider& provider);
Implementation library_matmul(const KernelProvider& provider);
Implementation cpu_lines(const KernelProvider& provider);
Implementation cpu_reduce(const KernelProvider& provider);
Implementation cpu_scan(const KernelProvider& provider);
Implementation cpu_pool(const KernelProvider& provider);
Implementation cpu_injective(const KernelProvider& provider);

// What streaming_matmul needs.
std::optional<std::string> has_few_rows(const Workload& workload, const Target& target);

// What library_matmul needs; and that, with a library that may not be installed.
std::optional<std::string> has_f32_weights(const Workload& workload, const Target& target);
Condition suits_sgemm(const blas::Sgemm& (*library)());

}  // namespace temper::inline schedules
