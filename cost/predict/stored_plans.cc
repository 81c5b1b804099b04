#include "cost/predict/stored_plans.h"

#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "cost/predict/clusters.h"

namespace costd {
namespace {

// Each is planned again whenever the store has changed, so that it teaches only what records do
// not.
constexpr int kMaxRunsOfATarget = 48;
// Past this, a time is surely in the wrong unit, or of many steps.
constexpr double kMaxPlanSlowdown = 50;

v1::PlanRequest RequestOf(const v1::Workload& workload, const v1::TrainingRun& run) {
  v1::PlanRequest request;
  *request.mutable_workload() = workload;
  *request.mutable_cluster() = run.cluster();
  *request.mutable_only() = run.only();
  request.set_global_batch(run.global_batch());
  return request;
}

void RequirePossible(const PlanJob& job, const parallel::EstimatedPlan& estimated, double time_us) {
  // A fine-tune may have no backward pass to speak of, and causal attention does half its count.
  constexpr double kLeastShareOfForward = 0.5;
  const parallel::Problem& problem = job.problem();
  const double least_us = kLeastShareOfForward * problem.facts.flops_per_sample *
                          static_cast<double>(problem.global_batch) /
                          static_cast<double>(estimated.plan.devices()) /
                          job.times().target().spec().FlopsPerUs(job.dtype());
  if (time_us < least_us || time_us > kMaxPlanSlowdown * estimated.time.total_us())
    BadInput(
        "{} is far from the estimate of {}; check the time's unit, the model and the batch, and "
        "that it is of one step",
        FormatMicroseconds(time_us), FormatMicroseconds(estimated.time.total_us()));
}

}  // namespace

const std::vector<ObservedPlan>& StoredPlansFor(const Snapshot& snapshot, const PlanJob& job) {
  const Target target{.device = job.problem().cluster.device,
                      .engine = std::string(job.engine().name)};
  return snapshot.observed_plans(target).Get([&] {
    std::vector<ObservedPlan> plans;
    for (const StoredObservation& each :
         snapshot.store().observations().OfPlans(target, kMaxRunsOfATarget)) {
      const std::optional<ProgramSource> source =
          snapshot.store().programs().Find(each.workload.program_id());
      if (!source) continue;
      try {
        PlanJob observed(snapshot, *source, RequestOf(each.workload, each.training.value()));
        plans.push_back({observed.SummaryOf(observed.OnlyPlan(), parallel::Calibration::Builtin()),
                         each.time_us});
      } catch (const Error& error) {
        // Its device has lost its spec.
        if (error.kind() != ErrorKind::kNotFound && error.kind() != ErrorKind::kBadInput) throw;
      }
    }
    return plans;
  });
}

void AddPlanObservation(const Snapshot& snapshot, const v1::Observation& given,
                        const ProgramFinder& find_program, ImportContent& content) {
  if (!std::isfinite(given.time_us()) || given.time_us() <= 0)
    BadInput("an observed time must be positive");
  StoredObservation observation{.workload = given.workload(), .time_us = given.time_us()};
  v1::Workload& workload = observation.workload;
  v1::TrainingRun& run = observation.training.emplace(given.training());
  ProgramSource found = find_program(workload);
  workload.set_device(given.workload().device());
  workload.set_engine(given.workload().engine());
  const ProgramSource& source =
      content.programs.try_emplace(workload.program_id(), std::move(found)).first->second;
  PlanJob job(snapshot, source, RequestOf(workload, run));
  const parallel::EstimatedPlan estimated = job.OnlyPlan();
  RequirePossible(job, estimated, given.time_us());
  *run.mutable_cluster() = MessageOf(job.problem().cluster);
  run.set_global_batch(job.problem().global_batch);
  SetChoices(estimated.plan, *run.mutable_only());
  workload.set_device(job.problem().cluster.device);
  workload.set_engine(job.engine().name);
  workload.clear_weights();
  content.observations.push_back(std::move(observation));
}

v1::Observation ObservationIn(const v1::PlanRequest& request) {
  v1::Observation observation;
  *observation.mutable_workload() = request.workload();
  observation.mutable_workload()->set_engine(EngineOf(request).name);
  observation.set_time_us(request.observed_us());
  observation.set_name(request.name());
  v1::TrainingRun& run = *observation.mutable_training();
  *run.mutable_cluster() = request.cluster();
  *run.mutable_only() = request.only();
  run.set_global_batch(request.global_batch());
  return observation;
}

}  // namespace costd
