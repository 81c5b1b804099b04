#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "cost/parallel/cluster.h"
#include "cost/parallel/sharded_model.h"
#include "cost/training/frameworks.h"

// The ways in which a cluster, a model and a batch divide.
namespace costd::parallel {

// What a search may not change.
struct Pins {
  std::optional<int64_t> dp;
  std::optional<int64_t> tp;
  std::optional<int64_t> pp;
  std::optional<int64_t> cp;
  std::optional<int64_t> ep;
  std::optional<int64_t> expert_tp;
  std::optional<int64_t> shard;
  std::optional<int64_t> micro_batch;
  std::optional<int64_t> interleave;
  std::optional<int> zero;
  std::optional<Recompute> recompute;
  std::optional<bool> sequence_parallel;
  std::optional<bool> overlap;
  std::optional<bool> balance;
  // With the choices that are never searched.
  Plan base = {.flash = true};

  bool narrows_the_search() const {
    return dp || tp || pp || cp || ep || expert_tp || shard || micro_batch || interleave || zero ||
           recompute || sequence_parallel;
  }
};

struct Problem {
  const Framework* framework = nullptr;
  Cluster cluster;
  int64_t global_batch = 0;
  std::optional<int64_t> fixed_batch;
  ModelFacts facts;
  Pins pins;
  // What of a plan the wanted format cannot say, or empty. It may be null.
  std::function<std::string(const Plan&)> obstacle;
};

// Plans with their sizes and sequence_parallel set, by rising micro-batch.
std::vector<Plan> LayoutsOf(const Problem& problem);

// For a problem with no layout: names the constraint, and the nearest request that would work.
[[noreturn]] void FailForNoLayout(const Problem& problem);

}  // namespace costd::parallel
