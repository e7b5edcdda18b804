// A model whose sizes are given at call time.
//
// Lowering works on plain numbers, and takes milliseconds. So it is done at a call's sizes and at a few near
// them (samples.h), and formulas are fitted to the numbers that differ. The result serves every size at which
// its guards hold (size_trace.h). A dimension for which that fails is fixed, and each size of it is lowered.
#pragma once

#include "graph/executors/network_builder.h"
#include "graph/lower/lower_node.h"
#include "graph/sizes/open_dimensions.h"
#include "graph/sizes/samples.h"

namespace temper::graph {

// The model lacks an op, so that no other sizes would help.
class CannotRun : public InputError {
 public:
  using InputError::InputError;
};

class OpenModel : public NetworkSource {
 public:
  OpenModel(const OpTable& ops, const std::shared_ptr<const Model>& model, OpenDimensions dimensions,
            DeviceKind device);

  const OpenDimensions& dimensions() const { return dimensions_; }

  const std::vector<OpenPort>& inputs() const override { return dimensions_.inputs(); }
  const std::vector<OpenPort>& outputs() const override { return outputs_; }
  const std::vector<CachePorts>& caches() const override { return caches_; }
  Integers sizes_of(FunctionRef<std::span<const int64_t>(size_t)> shapes) const override {
    return dimensions_.sizes_of(shapes);
  }
  std::string sizes_text(Sizes sizes) const override { return dimensions_.sizes_text(sizes); }
  SizedNetwork network_at(Sizes sizes, FunctionRef<void(NetworkVariant&)> finish) override;
  std::span<const NetworkConstant> constants() const override { return shared_.pool.constants(); }
  Names built_in_weights() const override { return shared_.pool.built_in_names(); }

 private:
  struct Lowerings {
    SamplePoints samples;
    std::vector<std::unique_ptr<LoweredGraph>> graphs;
  };

  std::unique_ptr<LoweredGraph> lower_at(Sizes sizes) const;
  Lowerings sample(const SizeRelations& relations, std::span<const size_t> movable) const;
  SizedNetwork fit(Lowerings& lowerings, FunctionRef<void(NetworkVariant&)> finish);

  std::shared_ptr<const Model> model_;
  OpenDimensions dimensions_;
  std::vector<OpenPort> outputs_;
  std::vector<CachePorts> caches_;
  NodeLowering lowering_;
  SharedParts shared_;
  std::set<size_t> never_fit_;  // Dimensions that are not tried again.
};

}  // namespace temper::graph
