#pragma once

#include <vector>

#include "cost/training/layouts.h"
#include "cost/training/step_memory.h"
#include "cost/training/step_time.h"

namespace costd::parallel {

struct EstimatedPlan {
  Plan plan;
  const ShardedModel* model = nullptr;
  StepMemory memory;
  bool fits = false;
  double least_us = 0;
  StepTime::Split time;
  bool is_analytic = false;
  double sigma_of_terms = 0;
  double expected_us = 0;
};

struct Ranking {
  // Those that fit, by their expected time, and then the others, smallest first.
  std::vector<EstimatedPlan> plans;
  size_t searched = 0;
  size_t fitting = 0;
};

// Gives the best `limit` plans, and at least one. Throws if the problem has no layout.
Ranking RankPlans(const Problem& problem, Sharder& sharder, const Platform& platform, size_t limit);

// The fewest nodes on which a plan fits, with a global batch that divides among them.
struct LargerCluster {
  int64_t nodes = 0;
  int64_t devices_per_node = 0;
  int64_t global_batch = 0;
};
std::optional<LargerCluster> SmallestClusterThatFits(Problem problem, Sharder& sharder,
                                                     const Platform& platform);

// "it needs 97.1 GB on ...".
std::string WhyItDoesNotFit(const EstimatedPlan& estimated, const Cluster& cluster);

}  // namespace costd::parallel
