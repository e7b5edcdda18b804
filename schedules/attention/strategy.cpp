#include "schedules/attention/attention.h"

namespace temper::inline schedules {

Families attention_families() {
  Strategy x86;
  x86.add(fused_attention(x86_provider("fused")), {.plevel = 15});
  x86.add(decoding_attention(x86_provider("decoding")), {.plevel = 20, .pays = decoding_attention_pays});
  x86.when(suits_unfused_attention).add(unfused_cpu_attention(), {.plevel = 5});
  x86.add(fused_attention(generic_provider()), {.plevel = 1});

  return {{.name = "attention",
           .generic = fused_attention,
           .strategies = {{"x86", x86}, {"gpu", attention_on_gpu()}}}};
}

}  // namespace temper::inline schedules
