#pragma once

#include <vector>

#include "cost/parallel/sharded_model.h"

namespace costd::parallel {

// Which parts of a model a plan's chunks have.
class Stages {
 public:
  // Equal layers are dealt out evenly if they can be, unless the plan asks for balance.
  Stages(const ShardedModel& model, const Plan& plan);

  size_t begin(int64_t chunk) const { return bounds_[chunk]; }
  size_t end(int64_t chunk) const { return bounds_[chunk + 1]; }
  const std::vector<int64_t>& layers() const { return layers_; }
  const Weights& weights(int64_t stage) const { return weights_[stage]; }
  // Those that two stages both have, and must add up the gradients of.
  double tied_parameters() const { return tied_parameters_; }

 private:
  std::vector<size_t> bounds_;
  std::vector<int64_t> layers_;
  std::vector<Weights> weights_;
  double tied_parameters_ = 0;
};

}  // namespace costd::parallel
