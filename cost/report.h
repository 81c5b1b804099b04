#pragma once

#include <string>

#include "costd/v1/report.pb.h"
#include "profiler/profile.h"
#include "runtime/exec/executable.h"

namespace costd {

v1::Interval MeasuredInterval(std::span<const float> samples_us);

// The kernels, times, raw samples and planned memory of a profiled executable.
v1::CostReport MeasuredReport(const Executable& executable, const Profile& profile);

// The Chrome trace of a profile, labelled from its report.
std::string TraceOf(const v1::CostReport& report, const Profile& profile);

}  // namespace costd
