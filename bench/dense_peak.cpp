// dense-peak TABLE WORKLOAD THREADS
//
// Times a workload as the table has it tuned, without externs, at one thread and at THREADS, beside a loop of
// nothing but multiply-adds on as many threads. All four take turns in short slices, so each ratio compares
// neighbours in time, and the machine's changing speed drops out.
#include <algorithm>
#include <random>

#include "kernels/cpu/parallel.h"
#include "schedules/builtin.h"
#include "schedules/cpu/flavour.h"
#include "schedules/dispatch/select.h"
#include "schedules/dispatch/table_file.h"
#include "schedules/ops/notation.h"
#include "tuner/measure/op_problem.h"
#include "tuner/measure/statistics.h"

namespace temper {
namespace {

constexpr int rounds = 1000;
constexpr int64_t peak_steps = 400'000;  // About a millisecond for each thread.
constexpr int64_t peak_tasks = 8;

struct Lane {
  std::string name;
  std::function<double()> flops_a_second;
  std::vector<double> rates;
};

double time_peak(Device& device, const cpu::Leaves& leaves, int threads) {
  const auto run = [&](Stream /*stream*/) {
    cpu::parallel_for({threads, peak_tasks}, threads * peak_steps,
                      [&](cpu::Range steps) { leaves.peak(steps.end - steps.begin); });
  };
  return leaves.peak(1) * static_cast<double>(threads * peak_steps) / device.run(1, run, Cache::warm);
}

void print_ratio(const Lane& top, const Lane& bottom) {
  const std::vector<double> paired = ratios(top.rates, bottom.rates);
  fmt::print("{:<20} / {:<20} {:.3f} (median of {} rounds); best / best {:.3f}\n", top.name, bottom.name,
             median(paired), rounds, std::ranges::max(top.rates) / std::ranges::max(bottom.rates));
}

void measure(const Path& table_path, std::string_view text, int threads) {
  Registry registry;
  add_builtins(registry);
  const Workload workload = parse_workload(registry.ops(), text);
  const Table table = read_table(table_path, registry.ops());
  const Filter filter{.no_extern = true};
  const Target widest = parse_target("", threads);
  const std::unique_ptr<Device> device = open_device(widest);
  const cpu::Leaves& leaves = (widest.kind == "x86" ? x86_flavour() : generic_flavour()).leaves(widest);
  const OpProblem problem(registry, workload, widest, filter);
  const std::unique_ptr<Fixture> fixture = problem.set_up(*device, 0);
  fixture->prepare_checks();

  std::vector<Lane> lanes;
  for (const int count : {1, threads}) {
    const Target target = parse_target("", count);
    const Selection selection = select(registry, workload, target, filter, table, {identify(target), count});
    const std::shared_ptr<Runnable> runnable = fixture->build(selection.chosen);
    if (const auto mistake = runnable->check()) fail("{}: {}", selection.chosen.text(), *mistake);
    fmt::print("{}: {} ({})\n", counted(count, "thread"), selection.chosen.text(), selection.source());
    lanes.push_back(
        {"FMA loop, " + counted(count, "thread"), [&, count] { return time_peak(*device, leaves, count); }});
    lanes.push_back({"kernel, " + counted(count, "thread"),
                     [runnable, flops = workload.cost().flops] { return flops / runnable->time(1); }});
  }

  std::array<size_t, 4> order{0, 1, 2, 3};
  std::mt19937 shuffler(std::random_device{}());
  for (int round = 0; round < rounds; ++round) {
    std::ranges::shuffle(order, shuffler);
    for (const size_t i : order) {
      lanes[i].flops_a_second();  // Wakes the threads, and fills the caches.
      lanes[i].rates.push_back(lanes[i].flops_a_second());
    }
  }

  for (const Lane& lane : lanes) {
    fmt::print("{:<20} median {:6.1f} GFLOP/s, best {:6.1f}\n", lane.name, median(lane.rates) / 1e9,
               std::ranges::max(lane.rates) / 1e9);
  }
  print_ratio(lanes[1], lanes[0]);
  print_ratio(lanes[3], lanes[2]);
  print_ratio(lanes[3], lanes[1]);
  print_ratio(lanes[2], lanes[0]);
}

}  // namespace
}  // namespace temper

int main(int argc, char** argv) {
  try {
    if (argc != 4) temper::reject("usage: dense-peak TABLE WORKLOAD THREADS");
    temper::measure(argv[1], argv[2], std::stoi(argv[3]));
    return 0;
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "dense-peak: %s\n", error.what());
    return 1;
  }
}
