#include "device/target.h"

#include <algorithm>

#include "core/error.h"
#include "core/system/host.h"
#include "device/gpu/gpu.h"

namespace temper::inline device {
namespace {

Option cache_option(int level) {
  return {.name = fmt::format("l{}-kib", level),
          .fallback = host::cache_kib(level),
          .help = fmt::format("size of the level {} cache, which default knobs are worked out from", level),
          .least = 1};
}

Option bypass_option() {
  return flag("bypass", host::gains_by_bypass(),
              "whether outputs larger than the caches go past them by default");
}

Option isa_option() {
  Option isa = choice("isa", {"avx2", "avx512"}, "instruction set");
  if (host::supports("avx512")) isa.fallback.emplace(isa.choices.back());
  return isa;
}

// An extension is on by default if this processor has it at the width of `isa`.
std::vector<Option> x86_options(const std::string& isa) {
  return {isa_option(),
          flag("vnni", host::supports(isa + "_vnni"), "whether it has AVX-512 VNNI, or with avx2, AVX-VNNI"),
          flag("bf16", host::supports(isa + "_bf16"), "whether it has AVX-512 BF16"),
          flag("fast-bf16", host::gains_by_bf16(), "whether that outruns its f32 multiply-adds, as on AMD"),
          cache_option(2),
          cache_option(3),
          bypass_option()};
}

std::vector<Option> gpu_options(const std::string& example) {
  return {{.name = "arch",
           .kind = Option::Kind::word,
           .fallback = "native",
           .help = fmt::format("architecture; native is this machine's GPU, or {} without one", example)},
          {.name = "units",
           .fallback = 0,
           .help = "multiprocessors, which default knobs are worked out from; 0 for the device's",
           .least = 0,
           .most = 4096}};
}

void add_gpu(Target& target) {
  target.gpu =
      gpu::vendor_gpu(target.device, lower(target.options.word("arch")), target.options.integer("units"));
  target.options.set_all({{"arch", target.gpu->traits().arch}, {"units", target.gpu->traits().units}});
}

}  // namespace

std::string_view name_of(DeviceKind kind) {
  if (kind == DeviceKind::cpu) return "cpu";
  return kind == DeviceKind::cuda ? "cuda" : "rocm";
}

std::string_view name_of(Cache cache) { return cache == Cache::warm ? "warm" : "cold"; }

Cache parse_cache(std::string_view text) {
  if (same_name(trim(text), "warm")) return Cache::warm;
  if (!same_name(trim(text), "cold")) reject("{}", unknown_name("cache mode", text, {"warm", "cold"}));
  return Cache::cold;
}

std::vector<TargetKind> target_kinds() {
  return {{.name = "x86",
           .summary = "x86-64 with AVX2 or AVX-512",
           .keys = {"x86", "cpu"},
           .options = x86_options(value_text(isa_option().fallback.value_or(Value())))},
          {.name = "generic",
           .summary = "any processor",
           .options = {cache_option(2), cache_option(3), bypass_option()}},
          {.name = "cuda",
           .summary = "NVIDIA GPUs",
           .device = DeviceKind::cuda,
           .keys = {"cuda", "gpu"},
           .options = gpu_options("sm_90")},
          {.name = "rocm",
           .summary = "AMD GPUs",
           .device = DeviceKind::rocm,
           .keys = {"rocm", "gpu"},
           .options = gpu_options("gfx90a")}};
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
    Target target{.kind = kind->name,
                  .device = kind->device,
                  .keys = kind->keys,
                  .options = parse_dashed_options(kind->options, std::span(parts).subspan(1)),
                  .threads = threads};
    if (target.options.has("isa"))
      target.options =
          parse_dashed_options(x86_options(target.options.word("isa")), std::span(parts).subspan(1));
    if (target.device != DeviceKind::cpu) add_gpu(target);
    return target;
  });
}

}  // namespace temper::inline device
