#include "core/target.h"

#include <algorithm>

#include "core/error.h"
#include "core/host.h"

namespace temper {
namespace {

Option cache_option(int level) {
  return {.name = fmt::format("l{}-kib", level),
          .fallback = host::cache_kib(level),
          .help = fmt::format("size of the level {} cache, which default knobs are worked out from", level),
          .least = 1};
}

Option isa_option() {
  Option isa = choice("isa", {"avx2", "avx512"}, "instruction set");
  if (host::supports("avx512")) isa.fallback.emplace(isa.choices.back());
  return isa;
}

Option arch_option(const std::string& example) {
  return {.name = "arch",
          .kind = Option::Kind::word,
          .fallback = "native",
          .help = "GPU architecture, such as " + example};
}

}  // namespace

std::string_view name_of(DeviceKind kind) {
  if (kind == DeviceKind::cpu) return "cpu";
  return kind == DeviceKind::cuda ? "cuda" : "rocm";
}

std::vector<TargetKind> target_kinds() {
  return {{.name = "x86",
           .summary = "x86-64 with AVX2 or AVX-512",
           .keys = {"x86", "cpu"},
           .options = {isa_option(), cache_option(2), cache_option(3)}},
          {.name = "generic", .summary = "any processor", .options = {cache_option(2), cache_option(3)}},
          {.name = "cuda",
           .summary = "NVIDIA GPUs; this version has no kernels for them",
           .device = DeviceKind::cuda,
           .keys = {"cuda", "gpu"},
           .options = {arch_option("sm_90")}},
          {.name = "rocm",
           .summary = "AMD GPUs; this version has no kernels for them",
           .device = DeviceKind::rocm,
           .keys = {"rocm", "gpu"},
           .options = {arch_option("gfx90a")}}};
}

std::string Target::text() const {
  std::string result = kind;
  for (const auto& [name, value] : options) result += fmt::format(" -{}={}", name, value_text(value));
  return result;
}

Target parse_target(std::string_view text, int threads) {
  if (threads < 1 || threads > max_threads) {
    reject("threads is {}, but must be from 1 to {}", threads, max_threads);
  }
  Names parts = words(text);
  if (parts.empty()) parts.emplace_back(host::supports("avx2") ? "x86" : "generic");

  const std::vector<TargetKind> kinds = target_kinds();
  const auto kind = std::ranges::find(kinds, lower(parts.front()), &TargetKind::name);
  if (kind == kinds.end()) reject("{}", unknown_name("target", parts.front(), names_of(kinds)));

  return rejecting_at("target " + kind->name, [&] {
    std::vector<Setting> settings;
    for (const std::string& part : std::span(parts).subspan(1)) {
      settings.push_back(parse_setting(part));
      settings.back().name.erase(0, settings.back().name.find_first_not_of('-'));
    }
    return Target{.kind = kind->name,
                  .device = kind->device,
                  .keys = kind->keys,
                  .options = parse_options("option", kind->options, settings),
                  .threads = threads};
  });
}

}  // namespace temper
