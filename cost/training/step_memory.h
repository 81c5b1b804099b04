#pragma once

#include "cost/training/frameworks.h"
#include "cost/training/stages.h"

namespace costd::parallel {

// In bytes, on one device at its peak.
struct StepMemory {
  int64_t stage = 0;
  double weights = 0;
  double gradients = 0;
  double optimizer = 0;
  double activations = 0;
  double reserve = 0;
  // What it has offloaded, which is no part of the sums.
  double on_host = 0;

  double allocated() const { return weights + gradients + optimizer + activations; }
  double total() const { return allocated() + reserve; }
};

// Of the fullest stage.
StepMemory MemoryOf(const ShardedModel& model, const Plan& plan, const Stages& stages,
                    const Framework& framework);

}  // namespace costd::parallel
