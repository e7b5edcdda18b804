#include "schedules/gpu/model.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"

namespace temper::inline schedules::gpu_model {
namespace {

// Of one multiprocessor.
constexpr int64_t unit_threads = 2048;
constexpr int64_t unit_registers = 65536;
constexpr int64_t unit_blocks = 32;
constexpr double instructions_a_cycle = 128;
constexpr double memory_bytes_a_cycle = 13;  // Its share, when all are reading.
constexpr double cache_bytes_a_cycle = 24;
constexpr double most_bytes_a_cycle = 48;  // When it has the L2 to itself.

constexpr double cached_bytes = 24e6;
constexpr double load_cycles = 400;
constexpr double most_bytes_in_flight = 64 << 10;

double resident(const gpu::Traits& traits, const Blocks& blocks) {
  return static_cast<double>(
      std::max<int64_t>(1, std::min({unit_blocks, unit_threads / blocks.threads,
                                     unit_registers / (blocks.registers * blocks.threads),
                                     (traits.shared_bytes + 1024) / (blocks.shared_bytes + 1024)})));
}

double blocks_a_unit(const gpu::Traits& traits, const Blocks& blocks) {
  return static_cast<double>(std::max<int64_t>(1, ceil_div(blocks.count, traits.units)));
}

double spill_penalty(const Blocks& blocks) {
  return blocks.registers > std::min<int64_t>(255, unit_registers / blocks.threads) ? 3 : 1;
}

// Two kinds of work that overlap, though never perfectly.
double overlapped(double a, double b) { return std::max(a, b) + std::min(a, b) / 5; }

}  // namespace

double cycles(const gpu::Traits& traits, const Streaming& kernel) {
  const auto units = static_cast<double>(traits.units);
  const auto threads = static_cast<double>(kernel.blocks.threads);
  const auto blocks = static_cast<double>(std::max<int64_t>(1, kernel.blocks.count));
  const double peak =
      std::min(units * (kernel.bytes < cached_bytes ? cache_bytes_a_cycle : memory_bytes_a_cycle),
               blocks * most_bytes_a_cycle);
  // Little's law: only bytes that are on their way hide the time that each takes.
  const double in_flight = std::min(std::min(blocks, units * resident(traits, kernel.blocks)) * threads *
                                        std::max(kernel.bytes_in_flight, 1.0),
                                    units * most_bytes_in_flight);
  const double memory = kernel.bytes * (1 / peak + load_cycles / in_flight) *
                        (1 + 12 / std::clamp(kernel.run_bytes, 1.0, 256.0));
  const double issue =
      blocks_a_unit(traits, kernel.blocks) * (40 + threads * kernel.instructions / instructions_a_cycle);
  const double one_thread = kernel.waits * load_cycles / 2 + 2 * kernel.instructions;
  const double last_block = kernel.bytes / blocks / most_bytes_a_cycle / 2;
  return launch_cycles +
         (overlapped(memory, issue) + std::max(one_thread, last_block)) * spill_penalty(kernel.blocks);
}

double cycles(const gpu::Traits& traits, const Tiled& kernel) {
  const double blocks = blocks_a_unit(traits, kernel.blocks);
  const double together = std::min(blocks, resident(traits, kernel.blocks));
  const double waves = std::ceil(blocks / together);
  const double warps = together * static_cast<double>(kernel.blocks.threads) / 32;
  const double arithmetic =
      blocks * kernel.arithmetic_cycles * (1 + std::pow(kernel.warps_needed / warps, 2));
  const double loading = std::max({blocks * kernel.bytes / most_bytes_a_cycle, waves * kernel.waiting_cycles,
                                   static_cast<double>(kernel.blocks.count) * kernel.bytes /
                                       static_cast<double>(traits.units) / (1.5 * cache_bytes_a_cycle)});
  return launch_cycles +
         (overlapped(arithmetic, loading) + waves * kernel.ending_cycles) * spill_penalty(kernel.blocks);
}

double second_pass_cycles(const gpu::Traits& traits, double bytes) {
  return launch_cycles + 2 * bytes / (static_cast<double>(traits.units) * cache_bytes_a_cycle);
}

}  // namespace temper::inline schedules::gpu_model
