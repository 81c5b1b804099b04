#pragma once

#include <optional>
#include <vector>

#include "cost/parallel/network.h"
#include "cost/parallel/sharded_model.h"
#include "cost/training/constants.h"

namespace costd::parallel {

// What prices a plan, beside its model.
struct Platform {
  const Stack& stack;
  const Constants& constants;
  const Network& network;

  const Framework& framework() const { return *stack.release.framework; }
};

struct Spent {
  double compute_us = 0;
  double communication_us = 0;
  // The part of the compute in which the device waits for its host.
  double host_us = 0;

  double total_us() const { return compute_us + communication_us; }
  Spent& operator+=(const Spent& more);
};

// The times of a plan's passes and exchanges on one device.
class PassTimes {
 public:
  // They must outlive this.
  PassTimes(const ShardedModel& model, const Plan& plan, const Platform& platform);

  // Whether any collective so far had no measured curve.
  bool is_analytic() const { return is_analytic_; }

  // Of one micro-batch.
  const Spent& OfPart(size_t at, bool backward);
  // What ZeRO moves for it.
  double ReplicasUs(size_t at, bool backward);
  double SendUs(int64_t from_chunk, double bytes);
  // What is left of the replicas' exchanges when they run beside that much compute.
  double Unhidden(double communication_us, double compute_us) const;

  // These come once in a step.
  double ReduceUs(const Weights& weights);
  // The latency of one exchange of each tensor of that many layers, where a framework has those.
  double EachTensorUs(int64_t layers) const;
  double TieUs(double parameters);
  double UpdateUs(const Weights& weights) const;
  double GatherUs(const Weights& weights);

 private:
  struct Known {
    std::optional<Spent> spent;
    std::optional<double> replicas_us;
  };

  double Time(const CollectiveCall& call);
  Group GroupOf(int64_t ranks, int64_t stride) const;
  double AmongShards(Collective collective, bool of_experts, double bytes);
  double ReducedBytes(const Weights::Kind& weights) const;
  double ExchangeUs(const Exchange& exchange);
  Spent OfPass(const PassWork& pass, double more_us);

  const ShardedModel& model_;
  const Plan& plan_;
  const Platform& platform_;
  const Constants& constants_;
  double slowdown_;
  double attention_scale_;
  // By kind of part, and then pass.
  std::vector<std::array<Known, 2>> known_;
  bool is_analytic_ = false;
};

}  // namespace costd::parallel
