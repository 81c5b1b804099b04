#pragma once

#include "costd/v1/filing.pb.h"
#include "server/jobs/coordinator.h"

// Results that were taken on other machines.
namespace costd {

v1::GetCpuFactsResponse GetCpuFacts(Store& store, const v1::GetCpuFactsRequest& request);
v1::FileResultsResponse FileResults(Coordinator& coordinator,
                                    const v1::FileResultsRequest& request);

}  // namespace costd
