#include "schedules/rowwise/gpu_lines.h"

#include <bit>
#include <cmath>

#include "core/arithmetic.h"
#include "schedules/gpu/model.h"
#include "schedules/gpu/schedule.h"
#include "schedules/ops/fusion.h"

namespace temper::inline schedules {
namespace {

constexpr int64_t most_held = 64;  // Terms in a thread's registers.

enum class Scope : uint8_t { warp, block, grid };

double line_cycles(const gpu::Traits& traits, const gpu::Lines& lines, const gpu::LineKnobs& knobs,
                   double bytes, int64_t size) {
  const gpu::LineCut cut = gpu::cut_of(lines, knobs);
  const int64_t trips = cut.trips.now();
  const int64_t teams = knobs.threads / knobs.lanes;
  const int64_t groups = std::max<int64_t>(1, lines.count.now() / lines.side());
  if ((knobs.items > 1 && 2 * cut.items <= knobs.items && trips == 1) || 2 * cut.parts <= knobs.parts)
    return HUGE_VAL;

  const int64_t held = cut.items * lines.width;
  const bool reads_again = lines.maps && (trips > 1 || cut.parts > 1);
  const double used =
      static_cast<double>(lines.packs().now() * groups) /
      static_cast<double>(cut.parts * trips * cut.items * knobs.lanes * round_up(groups, teams));
  const int64_t join = lines.side() * (lines.state_bytes > 4 ? 14 : 3);
  const int64_t run =
      lines.across ? std::min(teams, groups) : (knobs.lanes < lines.packs().now() ? knobs.lanes : 32);
  const double one_pass = gpu_model::cycles(
      traits, gpu_model::Streaming{
                  .blocks = {cut.parts * ceil_div(groups, teams), knobs.threads,
                             20 + held + lines.side() * lines.state_bytes / 2,
                             gpu::shared_bytes_of(traits, lines, knobs)},
                  .bytes = bytes * (reads_again ? 1.3 : 1),
                  .bytes_in_flight = used * static_cast<double>(held * size * (lines.maps ? 2 : 1)),
                  .waits = static_cast<double>(trips * (reads_again ? 2 : 1)),
                  .instructions =
                      static_cast<double>(30 + trips * (join + 4 * cut.items + held * (lines.maps ? 12 : 2)) +
                                          join * std::bit_width<uint64_t>(knobs.lanes - 1)),
                  .run_bytes = static_cast<double>(run * lines.width * size)});
  if (cut.parts == 1) return one_pass;
  // Where it maps, every part's block joins the states of all.
  const int64_t states = lines.count.now() * cut.parts * (lines.maps ? cut.parts : 1);
  return one_pass + gpu_model::second_pass_cycles(traits, static_cast<double>(states * lines.state_bytes));
}

// Otherwise the whole block shares a line.
bool has_lanes(const gpu::Lines& lines, Scope scope) { return scope == Scope::warp || lines.across; }

gpu::LineKnobs fold_knobs(const Point& p, const gpu::Lines& lines, Scope scope) {
  const bool lanes = has_lanes(lines, scope);
  return {p[0], lanes ? p[2] : p[0], p[1], scope == Scope::grid ? p[lanes ? 3 : 2] : 1};
}

Space line_space(const Workload& workload, const gpu::Traits& traits, const gpu::Lines& lines, Scope scope) {
  Space space{.knobs = {block_threads(scope == Scope::warp ? 512 : 1024),
                        powers_of_two("items", 1, most_held / lines.width,
                                      "the most accesses that a thread makes together")}};
  if (has_lanes(lines, scope)) {
    space.knobs.push_back(
        powers_of_two("lanes", 1, scope == Scope::warp ? traits.warp : 1024, "threads to a line"));
    space.constraints.push_back({"lanes is at most block", [](const Point& p) { return p[2] <= p[0]; }});
  }
  if (scope == Scope::grid)
    space.knobs.push_back(powers_of_two("parts", 2, 4096, "the most blocks to a line"));
  space.constraints.push_back(fits_device(
      traits, [](const Point& p) { return p[0]; },
      [=](const Point& p) { return gpu::shared_bytes_of(traits, lines, fold_knobs(p, lines, scope)); }));
  space.cost = [=, bytes = workload.cost().bytes,
                size = size_of(workload.inputs().front().dtype)](const Point& p) {
    return line_cycles(traits, lines, fold_knobs(p, lines, scope), bytes, size);
  };
  return space;
}

Obstacle has_short_lines(const gpu::Lines& lines, const gpu::Traits& traits) {
  const int64_t most = 8 * traits.warp;
  if (!lines.across && lines.packs().now() <= most) return std::nullopt;
  return fmt::format("needs lines that lie along memory, and take at most {} accesses", most);
}

bool are_long(const gpu::Lines& lines) { return lines.packs().now() > (lines.across ? 1024 : 4096); }

// Lines that vary may be shorter than those for which it was chosen.
Obstacle has_few_long_lines(const gpu::Lines& lines, const gpu::Traits& traits) {
  // Side by side, a block needs 8 accesses' worth of lines to read whole cache lines.
  const int64_t blocks = lines.across ? lines.count.now() / lines.width / 8 : lines.count.now();
  if (blocks < traits.units && (are_long(lines) || lines.length.varies())) return std::nullopt;
  return "needs long lines, and too few of them to fill the GPU";
}

}  // namespace

Strategy gpu_lines_strategy(LinesOf lines_of, const Condition& shared) {
  const auto lines_in = [lines_of](const Workload& workload) {
    return lines_of(workload.anchor(), workload.inputs().front().dtype);
  };
  const auto schedule = [&](std::string name, std::string summary, Scope scope) {
    return with_further_outputs(
        implement_on_gpu({.name = std::move(name),
                          .summary = std::move(summary),
                          .space =
                              [=](const Workload& workload, const gpu::Traits& traits) {
                                return line_space(workload, traits, lines_in(workload), scope);
                              },
                          .launches =
                              [=](const Workload& workload, const gpu::Platform& platform, const Point& p) {
                                const gpu::Lines lines = lines_in(workload);
                                return gpu::fold_lines(platform, lines, varying(workload, fusion_of),
                                                       fold_knobs(p, lines, scope));
                              }}));
  };
  const auto also = [&](Obstacle (*own)(const gpu::Lines&, const gpu::Traits&)) {
    return [=](const Workload& workload, const Target& target) {
      const Obstacle obstacle = shared ? shared(workload, target) : std::nullopt;
      return obstacle ? obstacle : own(lines_in(workload), target.gpu->traits());
    };
  };
  const auto splitting_pays = [=](const Workload& workload, const Target& /*target*/) {
    return workload.anchor().varying_axes.empty() || are_long(lines_in(workload));
  };
  Strategy strategy;
  strategy.when(shared).add(
      schedule("block", "a block to a line, or to several that lie side by side", Scope::block),
      {.plevel = 10});
  strategy.when(also(has_short_lines))
      .add(schedule("warp", "a warp, or a part of one, to a line, joined by shuffles", Scope::warp),
           {.plevel = 15});
  strategy.when(also(has_few_long_lines))
      .add(schedule("split", "many blocks to a line, joined by a second kernel", Scope::grid),
           {.plevel = 15, .pays = splitting_pays});
  return strategy;
}

}  // namespace temper::inline schedules
