#include "kernels/cpu/microkernels.h"

#include "core/invariant.h"

namespace temper::cpu {

const void* Microkernels::find(const char* key, bool is_needed) const {
  for (const FamilyTable* const* family = tables; *family != nullptr; ++family) {
    if ((*family)->key == key) return (*family)->table;
  }
  ensure(!is_needed, "a family's simd folder defines its table of microkernels");
  return nullptr;
}

}  // namespace temper::cpu
