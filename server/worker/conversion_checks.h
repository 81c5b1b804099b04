#pragma once

#include "costd/v1/convert.pb.h"
#include "runtime/convert/mixed_plan.h"
#include "server/worker/compilation.h"
#include "server/worker/job.h"

namespace costd {

// Runs the original and the converted model on the same inputs, and fills in the report's errors,
// first overflow and times.
void CheckConversion(const Compiler& compiler, const Model& original, const Model& converted,
                     const std::vector<BoundInput>& inputs, const MixedPlan& plan,
                     double budget_seconds, const EventSink& emit, v1::Conversion& report);

}  // namespace costd
