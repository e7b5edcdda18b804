#include "tuner/problems/kernel/check/device_arguments.h"

#include "core/arithmetic.h"
#include "measure/budget.h"
#include "measure/runner.h"

namespace temper::tuner::t1 {

DeviceArguments::DeviceArguments(const KernelFile& file, const Target& target, Device& device, uint64_t seed)
    : file_(file), target_(target), device_(device) {
  const Bindings bindings = shared_bindings(file_);
  for (const Argument& argument : file_.arguments) {
    if (!argument.has_memory()) continue;
    const int64_t bytes = bytes_of(argument, bindings);
    DeviceArgument& each =
        all_.emplace_back(DeviceArgument{argument, bytes, device.allocate(bytes, Placement::aligned)});
    each.seed = random_bits(seed, all_.size());
    rejecting_at("argument " + printable(argument.name), [&] {
      fill({each.original->host(), static_cast<size_t>(bytes)}, *argument.type.lane, argument.filling,
           bindings, each.seed);
    });
    each.original->upload();
    each.original->make_read_only();
    if (argument.access != Argument::Access::read) each.working = device.allocate(bytes, Placement::aligned);
    if (argument.kind == Argument::Kind::vector) addresses_.push_back(each.given().address());
  }
}

void DeviceArguments::restore(const DeviceArgument& each) const {
  if (each.working) device_.copy(each.working->address(), each.original->address(), each.bytes);
}

void DeviceArguments::call(const Program& program, FunctionRef<void()> on_return) const {
  device_.run_once([&](Stream stream) {
    program.call(addresses_, stream);
    on_return();
  });
}

Program DeviceArguments::load_program(const Knobs& point, Statics statics) const {
  Program program = load(file_, {}, point, target_, statics);
  auto variable = program.variables.begin();
  for (const DeviceArgument& each : all_) {
    if (!each.argument.fills_symbol) continue;
    if (std::ssize(*variable) < each.bytes)
      fail("{} has room for {} bytes, but the argument has {}", each.argument.name, variable->size(),
           each.bytes);
    device_.copy((variable++)->data(), each.original->address(), each.bytes);
  }
  return program;
}

void DeviceArguments::call_afresh(const Program& program, bool keeps_results) const {
  for (const DeviceArgument& each : all_) {
    if (!keeps_results || each.argument.access != Argument::Access::write) restore(each);
  }
  device_.run_once([&](Stream stream) { program.call(addresses_, stream); });
}

std::optional<std::string> DeviceArguments::find_violation() const {
  for (const DeviceArgument& each : all_) {
    const std::string name = printable(each.argument.name);
    if (const auto where = each.given().damage()) return fmt::format("it wrote {} of {}", *where, name);
    if (each.working || !target_.gpu) continue;
    const std::vector<std::byte> before(each.original->host(), each.original->host() + each.bytes);
    each.original->download();
    if (std::memcmp(before.data(), each.original->host(), each.bytes) != 0)
      return fmt::format("it wrote to {}, which is ReadOnly", name);
  }
  return std::nullopt;
}

std::vector<const DeviceArgument*> DeviceArguments::changed_in_place() const {
  std::vector<const DeviceArgument*> changed;
  for (const DeviceArgument& each : all_) {
    if (each.argument.access == Argument::Access::both && each.has_changed()) changed.push_back(&each);
  }
  return changed;
}

double DeviceArguments::time(const Program& program, int64_t calls,
                             std::span<const DeviceArgument* const> changed) const {
  const auto one_call = [&](Stream stream) { program.call(addresses_, stream); };
  if (changed.empty() && target_.cache == Cache::warm) return device_.run(calls, one_call, Cache::warm);
  double seconds = 0;
  int64_t made = 0;
  for (const double start = measure::steady_seconds();
       made < calls && (made == 0 || measure::steady_seconds() - start < 2 * measure::slice_seconds);
       ++made) {
    for (const DeviceArgument* each : changed) restore(*each);
    for (size_t i = 0; target_.cache == Cache::cold && i < all_.size(); ++i) {
      const std::span<const std::byte> memory(static_cast<std::byte*>(all_[i].given().address()),
                                              all_[i].bytes);
      device_.evict({&memory, 1});
    }
    seconds += device_.run(1, one_call, target_.cache);
  }
  return seconds / static_cast<double>(made);
}

int64_t DeviceArguments::all_bytes() const {
  int64_t bytes = 0;
  for (const DeviceArgument& each : all_) bytes += each.bytes;
  return bytes;
}

}  // namespace temper::tuner::t1
