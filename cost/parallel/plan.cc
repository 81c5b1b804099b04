#include "cost/parallel/plan.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"

namespace costd::parallel {
namespace {

constexpr std::array<std::string_view, 4> kRecomputeNames = {"none", "selective", "per_op", "full"};
constexpr std::array<std::string_view, 4> kFp8Names = {"", "tensor", "row", "block"};

}  // namespace

std::string_view Name(Recompute recompute) {
  return kRecomputeNames.at(static_cast<size_t>(recompute));
}

Recompute RecomputeNamed(std::string_view name) {
  const auto* found = std::ranges::find(kRecomputeNames, Lowercase(name));
  if (found == kRecomputeNames.end())
    BadInput("recompute is '{}'; use per_op, none, selective or full", name);
  return static_cast<Recompute>(found - kRecomputeNames.begin());
}

std::string_view Name(Fp8 scaling) { return kFp8Names.at(static_cast<size_t>(scaling)); }

Fp8 Fp8Named(std::string_view name) {
  const auto* found = std::ranges::find(kFp8Names, Lowercase(name));
  if (found == kFp8Names.end()) BadInput("fp8 is '{}'; use tensor, row or block", name);
  return static_cast<Fp8>(found - kFp8Names.begin());
}

int64_t Plan::shards(bool of_experts) const {
  const int64_t copies = shard == 0 ? 1 : replicas() / shard;
  return std::max<int64_t>(replicas(of_experts) / copies, 1);
}

std::string ToString(const Plan& plan) {
  std::string text = fmt::format(
      "dp={},tp={},pp={},micro_batch={},interleave={},zero={},recompute={},sequence_parallel={:d}",
      plan.dp, plan.tp, plan.pp, plan.micro_batch, plan.interleave, plan.zero, Name(plan.recompute),
      plan.sequence_parallel);
  if (plan.cp > 1) text += fmt::format(",cp={}", plan.cp);
  if (plan.ep * plan.expert_tp > 1)
    text += fmt::format(",ep={},expert_tp={}", plan.ep, plan.expert_tp);
  if (plan.shards() < plan.replicas()) text += fmt::format(",shard={}", plan.shard);
  return text;
}

}  // namespace costd::parallel
