#include "cost/parallel/plan.h"

#include "base/error.h"
#include "base/text.h"

namespace costd::parallel {

std::string_view Name(Recompute recompute) {
  if (recompute == Recompute::kNone) return "none";
  return recompute == Recompute::kFull ? "full" : "selective";
}

Recompute RecomputeNamed(std::string_view name) {
  for (const Recompute each : {Recompute::kNone, Recompute::kSelective, Recompute::kFull}) {
    if (Name(each) == Lowercase(name)) return each;
  }
  BadInput("recompute is '{}'; use none, selective or full", name);
}

std::string ToString(const Plan& plan) {
  return fmt::format(
      "dp={},tp={},pp={},micro_batch={},interleave={},zero={},recompute={},sequence_parallel={:d}",
      plan.dp, plan.tp, plan.pp, plan.micro_batch, plan.interleave, plan.zero, Name(plan.recompute),
      plan.sequence_parallel);
}

}  // namespace costd::parallel
