#pragma once

#include <functional>

#include "costd/v1/plan.pb.h"
#include "runtime/ir/program.h"
#include "server/queries/catalogue.h"

namespace costd {

// `step` is the workload's program as a training step. `check` is called often, and may throw.
v1::PlanResponse PlanTraining(const Catalogue& catalogue, const Program& step,
                              const v1::PlanRequest& request, const std::function<void()>& check);

}  // namespace costd
