#pragma once

#include <string>

#include "costd/v1/report.pb.h"
#include "profiler/profile.h"
#include "profiler/statistics.h"
#include "runtime/exec/executable.h"

namespace costd {

v1::Interval IntervalOf(const TimeEstimate& estimate);

// The kernels, times, raw samples and planned memory of a profiled executable.
v1::CostReport MeasuredReport(const Executable& executable, const Profile& profile);

// The Chrome trace of a profile, labelled from its report.
std::string TraceOf(const v1::CostReport& report, const Profile& profile);

}  // namespace costd
