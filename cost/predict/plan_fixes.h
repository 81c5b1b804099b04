#pragma once

#include <vector>

#include "cost/predict/plan_job.h"

namespace costd {

// The changes with which a job that does not fit would. Those that keep its result come first, and
// the cheapest first among them.
std::vector<v1::PlanFix> FixesFor(const Snapshot& snapshot, const ProgramSource& source,
                                  PlanJob& job);

// "--only recompute=full (3.21 s a step)".
std::string FixesText(const std::vector<v1::PlanFix>& fixes);

}  // namespace costd
