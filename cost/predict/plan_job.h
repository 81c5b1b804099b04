#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cost/predict/snapshot.h"
#include "cost/training/search.h"
#include "cost/training/settings.h"
#include "costd/v1/plan.pb.h"
#include "kernels/cpu/cpu_backend.h"

namespace costd {

// The framework that a request names, or else the usual one for it.
const parallel::Framework& EngineOf(const v1::PlanRequest& request);

// Sets the fields that a v1::ParallelPlan and v1::PlanPins share.
template <typename Message>
void SetChoices(const parallel::Plan& plan, Message& message) {
  message.set_dp(static_cast<int>(plan.dp));
  message.set_tp(static_cast<int>(plan.tp));
  message.set_pp(static_cast<int>(plan.pp));
  message.set_cp(static_cast<int>(plan.cp));
  message.set_ep(static_cast<int>(plan.ep));
  message.set_expert_tp(static_cast<int>(plan.expert_tp));
  message.set_shard(static_cast<int>(plan.shards()));
  message.set_micro_batch(static_cast<int>(plan.micro_batch));
  message.set_interleave(static_cast<int>(plan.interleave));
  message.set_zero(plan.zero);
  message.set_recompute(std::string(Name(plan.recompute)));
  message.set_sequence_parallel(plan.sequence_parallel);
  message.set_context(plan.exchanges_heads ? "all_to_all" : "ring");
  message.set_schedule(plan.gpipe ? "gpipe" : "1f1b");
  message.set_attention(plan.flash ? "flash" : "unfused");
  message.set_overlap(plan.overlap);
  message.set_tp_overlap(plan.tp_overlap);
  message.set_compile(plan.compile);
  message.set_offload(plan.offload);
  message.set_balance(plan.balance);
}

// A request for plans, once it has been checked and its model read. Not thread-safe.
class PlanJob {
 public:
  // The snapshot must outlive this.
  PlanJob(const Snapshot& snapshot, const ProgramSource& source, v1::PlanRequest request);
  PlanJob(const PlanJob&) = delete;
  PlanJob& operator=(const PlanJob&) = delete;
  ~PlanJob() = default;

  const v1::PlanRequest& request() const { return request_; }
  // As the user knows it.
  const parallel::Framework& engine() const { return engine_; }
  const parallel::Problem& problem() const { return problem_; }
  const parallel::Stack& stack() const { return stack_; }
  const parallel::KernelTimes& times() const { return times_; }
  parallel::Platform platform() const { return {stack_, constants_, network_}; }
  int64_t tokens_per_sample() const { return sharder_.tokens_per_sample(); }
  bool is_config() const { return is_config_; }
  // "f8" for the layers' matmuls, or else what all is in.
  std::string dtype() const { return stack_.fp8 ? "f8" : times_.dtype(); }
  const std::vector<std::string>& notices() const { return notices_; }

  // What is ranked from now on is priced with these.
  void Correct(const PlanCorrection& correction);
  parallel::Ranking Rank(size_t limit) { return RankPlans(problem_, sharder_, platform(), limit); }
  // The one plan that the pins leave. Throws if they leave several.
  parallel::EstimatedPlan OnlyPlan();
  std::optional<parallel::LargerCluster> SmallestClusterThatFits() {
    return parallel::SmallestClusterThatFits(problem_, sharder_, platform());
  }

  // What tells a plan from others, without its times.
  PlanSummary KeyOf(const parallel::Plan& plan) const;
  PlanSummary SummaryOf(const parallel::EstimatedPlan& estimated,
                        const parallel::Calibration& calibration) const;
  parallel::PlanToPrint ToPrint(const parallel::Plan& plan, std::vector<int64_t> layers) const;

 private:
  v1::PlanRequest request_;
  std::vector<std::string> notices_;
  bool is_config_;
  const parallel::Framework& engine_;
  parallel::Problem problem_;
  const FittedModel& target_;
  Program step_;
  parallel::KernelTimes times_;
  parallel::Network network_;
  cpu::CpuBackend evaluator_{/*threads=*/1};
  Scope scope_;
  WeightFiles no_files_;
  Machine machine_;
  parallel::Sharder sharder_;
  parallel::Stack stack_;
  parallel::Constants constants_;
};

}  // namespace costd
