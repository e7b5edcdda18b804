#include "schedules/builtin.h"

#include <algorithm>
#include <array>

#include "schedules/append/append.h"
#include "schedules/attention/attention.h"
#include "schedules/conv/conv.h"
#include "schedules/injective/injective.h"
#include "schedules/matmul/matmul.h"
#include "schedules/nbits/nbits.h"
#include "schedules/pool/pool.h"
#include "schedules/quantized/quantized.h"
#include "schedules/reduce/reduce.h"
#include "schedules/rotary/rotary.h"
#include "schedules/rowwise/rowwise.h"
#include "schedules/sort/sort.h"

namespace temper::inline schedules {
namespace {

struct FamilyFolder {
  void (*add_ops)(OpTable&);
  Families (*families)();
};

// In the order that `temper list ops` prints them. A family may build on the ops of those before it.
constexpr std::array family_folders{
    FamilyFolder{add_matmul_ops, matmul_families},       FamilyFolder{add_conv_ops, conv_families},
    FamilyFolder{add_attention_ops, attention_families}, FamilyFolder{add_rotary_ops, rotary_families},
    FamilyFolder{add_append_ops, append_families},       FamilyFolder{add_rowwise_ops, rowwise_families},
    FamilyFolder{add_pool_ops, pool_families},           FamilyFolder{add_reduce_ops, reduce_families},
    FamilyFolder{add_sort_ops, sort_families},           FamilyFolder{add_injective_ops, injective_families},
    FamilyFolder{add_quantized_ops, quantized_families}, FamilyFolder{add_nbits_ops, nbits_families},
};

}  // namespace

Families builtin_families() {
  Families all;
  for (const FamilyFolder& folder : family_folders)
    std::ranges::move(folder.families(), std::back_inserter(all));
  return all;
}

void add_builtin_ops(OpTable& ops) {
  for (const FamilyFolder& folder : family_folders) folder.add_ops(ops);
}

void add_builtins(Registry& registry) {
  add_builtin_ops(registry.ops());
  for (Family& family : builtin_families()) {
    GenericFunction<Strategy>& function = registry.strategy(family.name);
    family.strategies.try_emplace("", only(family.generic(generic_provider())));
    if (TEMPER_X86 == 0) family.strategies.erase("x86");
    for (auto& [key, strategy] : family.strategies) function.on(key, std::move(strategy));
  }
}

}  // namespace temper::inline schedules
