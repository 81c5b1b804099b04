#pragma once

#include <vector>

#include "cost/predict/plan_job.h"
#include "cost/predict/stored_runs.h"

// The observations of plans in a store.
namespace costd {

// Those that share the job's device or engine, the newest first.
const std::vector<ObservedPlan>& StoredPlansFor(const Snapshot& snapshot, const PlanJob& job);

// Checks one, and adds it to an import.
void AddPlanObservation(const Snapshot& snapshot, const v1::Observation& given,
                        const ProgramFinder& find_program, ImportContent& content);

// What a request with `observed_us` asks to store.
v1::Observation ObservationIn(const v1::PlanRequest& request);

}  // namespace costd
