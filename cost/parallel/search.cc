#include "cost/parallel/search.h"

#include <algorithm>
#include <cmath>
#include <queue>
#include <set>

#include "base/checked_math.h"
#include "base/text.h"

namespace costd::parallel {
namespace {

std::string BytesText(double bytes) { return FormatBytes(std::llround(std::min(bytes, 9e18))); }

std::vector<int> ZeroStages(const Problem& problem, const Plan& plan) {
  if (problem.pins.zero) return {*problem.pins.zero};
  std::vector<int> stages = problem.framework->zero_stages;
  // With a pipeline, dividing the gradients would add an exchange to every micro-batch.
  std::erase_if(stages,
                [&](int zero) { return (zero > 0 && plan.dp == 1) || (zero > 1 && plan.pp > 1); });
  return stages;
}

std::vector<Recompute> Recomputations(const Problem& problem, const Plan& plan,
                                      const ShardedModel& model) {
  if (problem.pins.recompute) return {*problem.pins.recompute};
  if (plan.flash || std::ranges::none_of(model.kinds, &StretchWork::has_attention))
    return {Recompute::kNone, Recompute::kFull};
  return {Recompute::kNone, Recompute::kSelective, Recompute::kFull};
}

// With their memory. A micro-batch grows until no plan on those devices fits.
std::vector<PricedPlan> Candidates(const Problem& problem, Sharder& sharder,
                                   const std::function<void()>& check) {
  const Pins& pins = problem.pins;
  struct Tried {
    int64_t micro_batch = 0;
    bool fitted = true;
  };
  std::map<std::pair<int64_t, int64_t>, Tried> tried;
  std::vector<PricedPlan> candidates;
  for (Plan plan : LayoutsOf(problem)) {
    check();
    Tried& last = tried[{plan.tp, plan.pp}];
    if (last.micro_batch != plan.micro_batch) {
      if (!last.fitted) continue;
      last = {plan.micro_batch, false};
    }
    plan.gpipe = pins.gpipe.value_or(false);
    plan.flash = pins.flash.value_or(problem.framework->flash);
    const ShardedModel& model = sharder.ModelFor(plan);
    if (std::cmp_greater(plan.chunks(), model.layers)) continue;
    plan.balance = plan.pp > 1 && (pins.balance.value_or(false) || !model.repeats ||
                                   model.layers % plan.chunks() != 0);
    const Stages stages(model, plan);
    for (const int zero : ZeroStages(problem, plan)) {
      plan.zero = zero;
      plan.overlap = pins.overlap.value_or(problem.framework->overlap || zero >= 2);
      for (const Recompute recompute : Recomputations(problem, plan, model)) {
        plan.recompute = recompute;
        const StepMemory memory = MemoryOf(model, plan, stages);
        last.fitted |=
            candidates
                .emplace_back(plan, &model, memory, memory.total() <= problem.cluster.memory_bytes)
                .fits;
      }
    }
  }
  return candidates;
}

double BytesOf(const PricedPlan& priced) { return priced.memory.total(); }

// Doubles the nodes until something fits, and then tries the counts between.
std::string SmallestClusterThatFits(Problem problem, Sharder& sharder,
                                    const std::function<void()>& check) {
  constexpr int64_t kMostGrowth = 1024;
  constexpr int64_t kStepsBetween = 8;
  const int64_t batch = problem.global_batch;
  const int64_t given_nodes = problem.cluster.nodes;
  problem.pins.micro_batch = problem.fixed_batch.value_or(1);
  problem.pins.recompute = Recompute::kFull;
  problem.pins.interleave = 1;
  const auto fix_with = [&](int64_t nodes) -> std::string {
    problem.cluster.nodes = nodes;
    for (const int64_t size :
         {batch, RoundUp(batch, problem.cluster.devices() * *problem.pins.micro_batch)}) {
      problem.global_batch = size;
      const std::vector<PricedPlan> plans = Candidates(problem, sharder, check);
      if (const auto fitting = std::ranges::find_if(plans, &PricedPlan::fits);
          fitting != plans.end()) {
        return fmt::format("it fits on {} nodes{}, with {}", nodes,
                           size == batch ? "" : fmt::format(" and --global-batch {}", size),
                           ToString(fitting->plan));
      }
    }
    return "";
  };
  for (int64_t nodes = 2 * given_nodes; nodes <= kMostGrowth * given_nodes &&
                                        nodes * problem.cluster.devices_per_node <= kMostDevices;
       nodes *= 2) {
    const std::string fix = fix_with(nodes);
    if (fix.empty()) continue;
    const int64_t step = CeilDiv(nodes / 2, kStepsBetween);
    for (int64_t fewer = nodes / 2 + step; fewer < nodes; fewer += step) {
      if (std::string nearer = fix_with(fewer); !nearer.empty()) return nearer;
    }
    return fix;
  }
  return fmt::format(
      "more nodes do not help: make a sample smaller, or use a device with more memory{}",
      !problem.framework->divides_the_model ? ", or --engine megatron"
      : problem.pins.flash.value_or(false)  ? ""
                                            : ", or --only attention=flash");
}

}  // namespace

Ranking RankPlans(const Problem& problem, Sharder& sharder, const Network& network, size_t limit,
                  const std::function<void()>& check) {
  std::vector<PricedPlan> plans = Candidates(problem, sharder, check);
  if (plans.empty()) FailForNoLayout(problem);
  Ranking ranking{.searched = plans.size(),
                  .fitting = static_cast<size_t>(std::ranges::count_if(plans, &PricedPlan::fits))};
  if (ranking.fitting == 0 && !problem.pins.narrows_the_search()) {
    const PricedPlan smallest = std::ranges::min(plans, {}, BytesOf);
    BadInput("no plan fits. The smallest is {}, and {}; {}", ToString(smallest.plan),
             WhyItDoesNotFit(smallest, problem.cluster),
             SmallestClusterThatFits(problem, sharder, check));
  }
  const auto step_of = [&](const PricedPlan& priced) {
    check();
    return StepTime(*priced.model, priced.plan, Stages(*priced.model, priced.plan),
                    *problem.framework, network);
  };
  const auto play = [&](PricedPlan priced) {
    const StepTime step = step_of(priced);
    priced.time = step.Play();
    priced.is_analytic = step.is_analytic();
    return ranking.plans.emplace_back(priced).time.total_us();
  };

  // A pipeline is played only while its bound could put it among the best.
  std::vector<std::pair<double, size_t>> bounds;
  for (size_t i = 0; i < plans.size(); ++i) {
    if (plans[i].fits) bounds.emplace_back(step_of(plans[i]).LeastUs(), i);
  }
  std::ranges::sort(bounds);
  std::priority_queue<double> best_us;
  for (const auto& [least_us, index] : bounds) {
    if (best_us.size() == limit && least_us > best_us.top()) break;
    best_us.push(play(plans[index]));
    if (best_us.size() > limit) best_us.pop();
  }
  std::ranges::stable_sort(ranking.plans, {},
                           [](const PricedPlan& priced) { return priced.time.total_us(); });
  ranking.plans.resize(best_us.size());

  std::erase_if(plans, [](const PricedPlan& priced) { return priced.fits; });
  std::ranges::stable_sort(plans, {}, BytesOf);
  for (size_t i = 0; i < plans.size() && ranking.plans.size() < limit; ++i) play(plans[i]);
  return ranking;
}

std::string WhyItDoesNotFit(const PricedPlan& priced, const Cluster& cluster) {
  const StepMemory& memory = priced.memory;
  return fmt::format(
      "{} needs {} of a device's {}: {} for weights, {} for gradients, {} for the optimizer and {} "
      "for activations",
      priced.plan.pp > 1 ? fmt::format("stage {}", memory.stage) : "it", BytesText(memory.total()),
      BytesText(cluster.memory_bytes), BytesText(memory.weights), BytesText(memory.gradients),
      BytesText(memory.optimizer), BytesText(memory.activations));
}

}  // namespace costd::parallel
