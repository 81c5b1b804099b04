#include "cost/training/search.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <queue>
#include <set>

#include "base/checked_math.h"
#include "base/text.h"
#include "base/work.h"
#include "cost/training/risk.h"

namespace costd::parallel {
namespace {

std::string BytesText(double bytes) { return FormatBytes(std::llround(std::min(bytes, 9e18))); }

std::vector<int> ZeroStages(const Problem& problem, const Plan& plan) {
  if (problem.pins.zero) return {*problem.pins.zero};
  if (plan.stage_devices() == plan.tp && !plan.offload) return {0};
  std::vector<int> stages = problem.framework->zero_stages;
  // With a pipeline, dividing the gradients would add an exchange to every micro-batch. FSDP keeps
  // its weights whole only there.
  std::erase_if(stages, [&](int zero) {
    return plan.pp > 1 ? zero > 1 : zero == 1 && problem.framework->casts_on_gather;
  });
  return stages.empty() ? std::vector{0} : stages;
}

// All replicas, and those that share an NVLink.
std::vector<int64_t> ShardSizes(const Problem& problem, const Plan& plan) {
  if (problem.pins.shard && plan.zero > 0) return {*problem.pins.shard};
  // Replicas that are pinned all share their state, unless shard is pinned too.
  if (problem.pins.dp) return {0};
  const int64_t near = problem.cluster.DomainOf(plan.devices()) / plan.tp;
  if (!problem.framework->hybrid || plan.zero < 2 || plan.ep > 1 || near < 2 ||
      near >= plan.replicas() || plan.replicas() % near != 0)
    return {0};
  return {0, near};
}

// How the micro-batches of one split of the devices have fared so far.
class Growth {
 public:
  // Each size costs a pass over the graph. None is tried after one at which nothing fits, or which
  // is far behind the best plan and gained little.
  bool Allows(int64_t micro_batch, double best_us) {
    constexpr double kFarBehind = 1.15;
    constexpr double kLittleGain = 1.03;
    if (micro_batch == size_) return true;
    const bool hopeless = std::isinf(least_us_) || (least_us_ > kFarBehind * best_us &&
                                                    before_us_ < kLittleGain * least_us_);
    if (size_ > 0 && hopeless) return false;
    size_ = micro_batch;
    before_us_ = std::exchange(least_us_, INFINITY);
    return true;
  }
  void Note(double time_us) { least_us_ = std::min(least_us_, time_us); }

 private:
  int64_t size_ = 0;
  double least_us_ = INFINITY;
  double before_us_ = INFINITY;
};

// Finds the plans with their memory and, if they fit, a bound on their time.
class CandidateFinder {
 public:
  CandidateFinder(const Problem& problem, Sharder& sharder, const Platform& platform)
      : problem_(problem), pins_(problem.pins), platform_(platform) {
    std::map<std::array<int64_t, 5>, Growth> growths;
    for (Plan plan : LayoutsOf(problem)) {
      Checkpoint();
      Growth& growth = growths[{plan.tp, plan.pp, plan.cp, plan.ep, plan.expert_tp}];
      if (!growth.Allows(plan.micro_batch, best_us_)) continue;
      const ShardedModel& model = sharder.ModelFor(plan);
      if (std::cmp_greater(plan.chunks(), model.parts.size())) continue;
      plan.balance = plan.pp > 1 && (pins_.balance.value_or(problem.framework->balance) ||
                                     !model.repeats || model.layers % plan.chunks() != 0);
      const Stages stages(model, plan);
      for (const int zero : ZeroStages(problem, plan)) {
        plan.zero = zero;
        plan.overlap = pins_.overlap.value_or(problem.framework->OverlapsAt(zero));
        for (const int64_t shard : ShardSizes(problem, plan)) {
          plan.shard = shard;
          growth.Note(TryRecomputations(model, plan, stages));
        }
      }
    }
  }

  std::vector<EstimatedPlan>& plans() { return plans_; }
  // What the format could not say of the first plan that it refused.
  const std::string& obstacle() const { return obstacle_; }

 private:
  // Returns the least time of those that fit.
  double TryRecomputations(const ShardedModel& model, Plan plan, const Stages& stages) {
    double least_us = INFINITY;
    for (const Recompute recompute :
         pins_.recompute ? std::vector{*pins_.recompute} : problem_.framework->recomputations) {
      const bool selects = plan.flash ? problem_.facts.experts > 0 : model.has_attention;
      if (recompute == Recompute::kSelective && !pins_.recompute && !selects) continue;
      plan.recompute = recompute;
      if (std::string obstacle = problem_.obstacle ? problem_.obstacle(plan) : "";
          !obstacle.empty()) {
        if (obstacle_.empty()) obstacle_ = std::move(obstacle);
        continue;
      }
      EstimatedPlan& estimated =
          plans_.emplace_back(plan, &model, MemoryOf(model, plan, stages, *problem_.framework));
      estimated.fits = estimated.memory.total() <= problem_.cluster.memory_bytes;
      if (!estimated.fits) continue;
      estimated.least_us = StepTime(model, plan, stages, platform_).LeastUs();
      least_us = std::min(least_us, estimated.least_us);
    }
    best_us_ = std::min(best_us_, least_us);
    return least_us;
  }

  const Problem& problem_;
  const Pins& pins_;
  const Platform& platform_;
  double best_us_ = INFINITY;
  std::vector<EstimatedPlan> plans_;
  std::string obstacle_;
};

double BytesOf(const EstimatedPlan& estimated) { return estimated.memory.total(); }

}  // namespace

// Doubles the devices until something fits, and then tries the counts of nodes between.
std::optional<LargerCluster> SmallestClusterThatFits(Problem problem, Sharder& sharder,
                                                     const Platform& platform) {
  constexpr int64_t kMaxGrowth = 1024;
  constexpr int64_t kStepsBetween = 8;
  constexpr int64_t kUsualNode = 8;
  const int64_t batch = problem.global_batch;
  const int64_t given = problem.cluster.devices();
  Cluster& cluster = problem.cluster;
  const int64_t node =
      cluster.nodes == 1 && kUsualNode % given == 0 ? kUsualNode : cluster.devices_per_node;
  const Pins& pins = problem.pins = {
      .micro_batch = problem.fixed_batch.value_or(1),
      .interleave = 1,
      .recompute = problem.obstacle ? std::nullopt : std::optional(Recompute::kFull),
      .base = problem.pins.base};
  const auto fit_on = [&](int64_t devices) -> std::optional<LargerCluster> {
    cluster.devices_per_node = std::min(devices, node);
    cluster.nodes = devices / cluster.devices_per_node;
    cluster.link_domain = std::max(cluster.link_domain, cluster.devices_per_node);
    for (const int64_t size : std::set{batch, RoundUp(batch, devices * *pins.micro_batch)}) {
      problem.global_batch = size;
      if (std::ranges::any_of(CandidateFinder(problem, sharder, platform).plans(),
                              &EstimatedPlan::fits))
        return LargerCluster{cluster.nodes, cluster.devices_per_node, size};
    }
    return std::nullopt;
  };
  for (int64_t devices = 2 * given; devices <= std::min(kMaxGrowth * given, kMaxDevices);
       devices *= 2) {
    const std::optional<LargerCluster> fits = fit_on(devices);
    if (!fits) continue;
    const int64_t step = RoundUp(CeilDiv(devices / 2, kStepsBetween), node);
    for (int64_t fewer = devices / 2 + step; fewer < devices; fewer += step) {
      if (const std::optional<LargerCluster> nearer = fit_on(fewer)) return nearer;
    }
    return fits;
  }
  return std::nullopt;
}

Ranking RankPlans(const Problem& problem, Sharder& sharder, const Platform& platform,
                  size_t limit) {
  CandidateFinder finder(problem, sharder, platform);
  std::vector<EstimatedPlan>& plans = finder.plans();
  if (plans.empty() && !finder.obstacle().empty())
    BadInput("{}; change that, or use another --format", finder.obstacle());
  if (plans.empty()) FailForNoLayout(problem);
  Ranking ranking{
      .searched = plans.size(),
      .fitting = static_cast<size_t>(std::ranges::count_if(plans, &EstimatedPlan::fits))};
  const auto play = [&](EstimatedPlan estimated) {
    Checkpoint();
    const StepTime step(*estimated.model, estimated.plan, Stages(*estimated.model, estimated.plan),
                        platform);
    estimated.time = step.Play();
    estimated.is_analytic = step.is_analytic();
    estimated.sigma_of_terms =
        SigmaOfTerms(estimated.plan, platform.stack, estimated.time, estimated.is_analytic);
    estimated.expected_us = ExpectedUs(estimated.time.total_us(), estimated.sigma_of_terms,
                                       estimated.memory, problem.cluster.memory_bytes);
    return ranking.plans.emplace_back(estimated).expected_us;
  };

  // A pipeline is played only while its bound could put it among the best.
  std::ranges::stable_sort(plans, {}, &EstimatedPlan::least_us);
  std::priority_queue<double> best_us;
  for (const EstimatedPlan& estimated : plans) {
    if (!estimated.fits || (best_us.size() == limit && estimated.least_us > best_us.top()))
      continue;
    best_us.push(play(estimated));
    if (best_us.size() > limit) best_us.pop();
  }
  std::ranges::stable_sort(ranking.plans, {}, &EstimatedPlan::expected_us);
  ranking.plans.resize(best_us.size());

  std::erase_if(plans, [](const EstimatedPlan& estimated) { return estimated.fits; });
  std::ranges::stable_sort(plans, {}, BytesOf);
  for (size_t i = 0; i < plans.size() && ranking.plans.size() < limit; ++i) play(plans[i]);
  return ranking;
}

std::string WhyItDoesNotFit(const EstimatedPlan& estimated, const Cluster& cluster) {
  const StepMemory& memory = estimated.memory;
  return fmt::format(
      "{} needs {} of a device's {}: {} for weights, {} for gradients, {} for the optimizer and {} "
      "for activations",
      estimated.plan.pp > 1 ? fmt::format("stage {}", memory.stage) : "it",
      BytesText(memory.total()), BytesText(cluster.memory_bytes), BytesText(memory.weights),
      BytesText(memory.gradients), BytesText(memory.optimizer), BytesText(memory.activations));
}

}  // namespace costd::parallel
