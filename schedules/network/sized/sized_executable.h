// A model that takes its sizes at call time. It asks its source for a sized network only when the guards of
// none that it has hold, and keeps the instances of the latest sizes.
#pragma once

#include <list>
#include <mutex>

#include "schedules/network/sized/instance.h"

namespace temper::gpu {
class Driver;
}

namespace temper::inline schedules {

// What a model's file says of an input or an output.
struct OpenPort {
  std::string name;
  std::optional<DType> dtype;
  std::optional<Names> sizes;  // Each is a number or a dimension's name. An input has both.
};

class NetworkSource {
 public:
  NetworkSource() = default;
  NetworkSource(const NetworkSource&) = delete;
  NetworkSource& operator=(const NetworkSource&) = delete;
  virtual ~NetworkSource() = default;

  virtual const std::vector<OpenPort>& inputs() const = 0;
  virtual const std::vector<OpenPort>& outputs() const = 0;
  virtual const std::vector<CachePorts>& caches() const = 0;

  // Rejects shapes that disagree with the model or each other, and names the inputs. Any thread may ask.
  virtual Integers sizes_of(FunctionRef<std::span<const int64_t>(size_t input)> shapes) const = 0;
  virtual std::string sizes_text(Sizes sizes) const = 0;

  // One whose guards hold at these sizes. `finish` may join a variant's passes.
  virtual SizedNetwork network_at(Sizes sizes, FunctionRef<void(NetworkVariant&)> finish) = 0;

  // Those of all the networks so far, and the names of the weights whose values they have built in.
  virtual std::span<const NetworkConstant> constants() const = 0;
  virtual Names built_in_weights() const = 0;
};

// Of the memory of a cache's past and present, in rows. Nothing where the tensor's strides don't tell.
struct CacheRoom {
  std::optional<int64_t> past;
  std::optional<int64_t> present;
};

struct SizedOptions {
  Filter filter;
  std::shared_ptr<const Table> table;
  bool fixes_weights = false;
  std::function<void(const Workload&)> on_miss;
};

// Any number of threads may use it at once.
class SizedExecutable {
 public:
  SizedExecutable(const Registry& registry, const Target& target, std::unique_ptr<NetworkSource> source,
                  SizedOptions options);

  const Target& target() const { return context_.target; }
  const NetworkSource& source() const { return *source_; }
  const LazyWeights& weights() const { return context_.weights; }

  // It prepares no kernel.
  PortTypes port_types(Sizes sizes);

  // `rooms` has one for each cache, unless they are used apart.
  std::shared_ptr<const Instance> instance(Sizes sizes, CacheUse use = CacheUse::apart,
                                           std::span<const CacheRoom> rooms = {});

  // These are as an Executable's.
  void run(const Instance& instance, const Call& call, int64_t kept_rows) const;
  void synchronize(Stream stream) const;
  const TensorType& weight_type(std::string_view name) const;
  void replace_weight(std::string_view name, const void* data);

 private:
  struct Known {
    std::shared_ptr<const SizedNetwork> network;
    std::array<std::optional<VariantKernels>, 3> kernels;  // By CacheUse.

    std::shared_ptr<const SizedVariant> variant(CacheUse use) const {
      return {network, &network->variants[static_cast<size_t>(use)]};
    }
  };

  Known& known_at(Sizes sizes);
  Integers with_capacities(const SizedNetwork& network, Sizes sizes, std::span<const CacheRoom> rooms) const;

  std::unique_ptr<NetworkSource> source_;
  KernelContext context_;
  std::shared_ptr<gpu::Driver> driver_;  // Null on a CPU.
  std::mutex mutex_;
  // Both have the latest first.
  std::list<Known> networks_;
  std::list<std::pair<Integers, std::shared_ptr<const Instance>>> instances_;
};

}  // namespace temper::inline schedules
