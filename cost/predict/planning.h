#pragma once

#include "cost/predict/snapshot.h"
#include "costd/v1/plan.pb.h"
#include "runtime/ir/program.h"

namespace costd {

// `step` is the workload's program as a training step.
v1::PlanResponse PlanTraining(const Snapshot& snapshot, const ProgramSource& source,
                              const v1::PlanRequest& request);

}  // namespace costd
