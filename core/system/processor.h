// What kernels need to know of the processor that they run on.
#pragma once

#include <string_view>

namespace temper {

constexpr int max_threads = 512;

namespace host {

// "avx2" or "avx512", or one of them with an extension: "avx2_vnni", "avx512_vnni" or "avx512_bf16".
bool supports(std::string_view isa);

}  // namespace host
}  // namespace temper
