#include "server/rpc/forecaster.h"

#include <algorithm>

#include "base/text.h"
#include "cost/engines/engines.h"
#include "cost/predict/accuracy_rows.h"
#include "cost/predict/calibration.h"
#include "cost/predict/clusters.h"
#include "cost/predict/op_estimates.h"
#include "cost/predict/planning.h"
#include "cost/predict/ranking.h"
#include "cost/predict/record_export.h"
#include "cost/predict/record_import.h"
#include "cost/predict/serving_estimate.h"
#include "cost/predict/serving_plan.h"
#include "cost/predict/stored_plans.h"
#include "cost/predict/workload.h"
#include "cost/records/messages.h"
#include "server/jobs/measurements.h"

namespace costd {
namespace {

constexpr int kMaxPrograms = 10'000;
constexpr size_t kLargestBatchReplyBytes = 256'000'000;
// As messages, and once more when they are serialized.
constexpr int64_t kBytesPerReplyByte = 4;
constexpr size_t kStepCostBytes = 16'000'000;

// A whole that was measured is better than the sum of its parts.
void UseMeasurement(const v1::CostReport& measured, v1::CostReport& report) {
  report.set_op_sum_ratio(report.time_us().value() / measured.time_us().value());
  *report.mutable_time_us() = measured.time_us();
  report.set_samples(measured.samples());
  report.set_id(measured.id());
  if (measured.has_training()) *report.mutable_training() = measured.training();
}

}  // namespace

Forecaster::Forecaster(const ServerOptions& options, Store& store, Programs& programs,
                       Snapshots& snapshots, JobRunner& jobs)
    : options_(options),
      store_(store),
      programs_(programs),
      snapshots_(snapshots),
      jobs_(jobs),
      step_costs_(kStepCostBytes) {}

void Forecaster::RequireRoomFor(int64_t programs) const {
  const int most = std::min(options_.batch_limit, kMaxPrograms);
  if (programs > most)
    Fail(ErrorKind::kTooLarge, "a batch cannot pass {} estimates; split it", most);
}

std::string Forecaster::Refine(const v1::EstimateRequest& request, const Program& source,
                               const CancelCheck& cancelled) {
  const std::shared_ptr<const Snapshot> snapshot = snapshots_.Current();
  const Target& target = snapshot->Find(request.workload()).target();
  if (!EngineNamed(target.engine).facts().is_own ||
      target.device != snapshot->Find(Target{"cpu", target.threads}).target().device)
    BadInput(
        "--refine times costd's own kernels on this CPU; leave out --device and --engine, or "
        "--refine");
  v1::EstimateRequest with_ops = request;
  with_ops.clear_totals_only();
  const ProgramEstimate estimate = EstimateProgram(*snapshot, source, with_ops);
  const std::vector<std::string> keys = KernelsToRefine(estimate.kernels, request.refine_seconds());
  if (keys.empty())
    return "nothing was refined: each kernel that matters has a record, or would take longer than "
           "--refine allows";
  v1::Workload workload = request.workload();
  workload.clear_device();
  workload.clear_engine();
  workload.set_threads(target.threads);
  internal::Job job = jobs_.MakeJob(workload, target);
  job.set_skip_trials(true);
  job.mutable_only_kernels()->Assign(keys.begin(), keys.end());
  const int64_t footprint_bytes = FootprintOf(estimate.report);
  job.set_evicts_weights(
      Coldness(static_cast<double>(footprint_bytes), snapshot->Find(workload).spec()) > 0.5);
  *job.mutable_measure()->mutable_workload() = workload;
  job.mutable_measure()->set_budget_seconds(request.refine_seconds() / 2);
  std::vector<Record> records =
      RecordsOf(jobs_.Sample(job, cancelled), NewRunName(), "refining " + request.name());
  for (Record& record : records) record.kernel.footprint_bytes = footprint_bytes;
  const bool was_busy = std::ranges::any_of(records, &Record::disturbed);
  store_.records().Add(records);
  snapshots_.AfterWrite();
  return fmt::format("{} of its {} distinct kernels were timed just now{}", keys.size(),
                     estimate.kernels.size(),
                     was_busy ? ", on a busy machine, so quiet records of their kind come first; "
                                "refine again when it is quiet"
                              : "");
}

v1::CostReport Forecaster::EstimateOrLookUp(const Snapshot& snapshot, const Program& source,
                                            const v1::EstimateRequest& request) {
  const Target& target = snapshot.Find(request.workload()).target();
  v1::CostReport report;
  try {
    report = EstimateProgram(snapshot, source, request).report;
  } catch (const Error&) {
    // Where data decides the shapes, an earlier run is the only answer.
    const v1::Workload& workload = request.workload();
    if (workload.cold()) throw;
    const std::optional<int64_t> id =
        store_.FindNewestId(workload.program_id(), KeyOf(workload, source), target);
    if (!id) throw;
    report = GetMeasurement(store_, *id);
    report.add_notices(
        fmt::format("this model cannot be estimated, so this is measurement {}", *id));
    return report;
  }
  // With samples, its total is already that of observations.
  if (report.source() != v1::SOURCE_MEASURED || report.samples() > 0) return report;
  if (const std::optional<int64_t> id =
          store_.FindNewestId(report.program_id(), report.workload(), target))
    UseMeasurement(store_.FindMeasurement(*id).value(), report);
  return report;
}

int64_t Forecaster::Observe(const v1::EstimateRequest& request) {
  // An unknown device is refused here, where an import would keep its runs for later.
  snapshots_.Current()->Find(request.workload());
  v1::ImportRecordsRequest import;
  v1::Observation& observation = *import.add_observations();
  *observation.mutable_workload() = request.workload();
  observation.set_time_us(request.observed_us());
  observation.set_name(request.name());
  return Import(import).import_id();
}

v1::CostReport Forecaster::Estimate(const v1::EstimateRequest& given,
                                    const CancelCheck& cancelled) {
  if (!(given.refine_seconds() >= 0)) BadInput("the time to refine for cannot be negative");
  const auto request = programs_.Resolved(given);
  const std::shared_ptr<const Program> source = programs_.Folded(request->workload());
  const int64_t import_id = request->has_observed_us() ? Observe(*request) : 0;
  const std::string refined =
      request->refine_seconds() > 0 ? Refine(*request, *source, cancelled) : "";
  v1::CostReport report = EstimateOrLookUp(*snapshots_.ForQueries(), *source, *request);
  report.set_import_id(import_id);
  if (!refined.empty()) report.add_notices(refined);
  if (report.name().empty()) report.set_name(given.workload().program_name());
  if (given.totals_only()) {
    report.clear_ops();
    report.clear_inputs();
    report.clear_outputs();
    // A copy holds none of the room that they had.
    return v1::CostReport(report);
  }
  return report;
}

v1::EstimateBatchResponse Forecaster::EstimateBatch(const v1::EstimateBatchRequest& request,
                                                    const CancelCheck& cancelled) {
  RequireRoomFor(request.requests_size());
  v1::EstimateBatchResponse response;
  size_t bytes = 0;
  for (const v1::EstimateRequest& each : request.requests()) {
    Checkpoint();
    v1::EstimateResult& result = *response.add_results();
    try {
      *result.mutable_report() = Estimate(each, cancelled);
    } catch (const Error&) {
      result.set_error(CurrentError().what());
    }
    bytes += result.ByteSizeLong();
    ExpectWork({.bytes = kBytesPerReplyByte * static_cast<int64_t>(bytes)});
    if (bytes > kLargestBatchReplyBytes) {
      Fail(ErrorKind::kTooLarge, "the reply passes {}; split the batch, or set totals_only",
           FormatBytes(kLargestBatchReplyBytes));
    }
  }
  return response;
}

void Forecaster::EstimateOps(const v1::EstimateOpsRequest& request,
                             v1::EstimateOpsResponse& response) {
  costd::EstimateOps(*snapshots_.ForQueries(), request, options_.batch_limit, response);
}

std::shared_ptr<const StepCost> Forecaster::StepCostOf(v1::Workload workload) {
  const std::shared_ptr<const Snapshot> snapshot = snapshots_.ForQueries();
  std::string key = fmt::format("{} {}", snapshot->revision(), DigestOf(workload));
  if (const auto known = step_costs_.Find(key)) return *known;
  step_costs_.StartEpoch(snapshot->revision());
  v1::EstimateRequest request;
  programs_.Resolve(*request.mutable_workload() = std::move(workload));
  const std::shared_ptr<const Program> source = programs_.Folded(request.workload());
  const auto cost = std::make_shared<const StepCost>(EstimateOrLookUp(*snapshot, *source, request),
                                                     snapshot->Find(request.workload()).spec(),
                                                     source->checkpoint_dtype);
  step_costs_.Keep(std::move(key), cost, cost->Bytes());
  return cost;
}

v1::QuoteJobsResponse Forecaster::QuoteJobs(const v1::QuoteJobsRequest& request) {
  RequireRoomFor(int64_t{request.jobs_size()} * std::max(request.devices_size(), 1));
  return costd::QuoteJobs(request, [&](v1::Workload workload) {
    Checkpoint();
    return StepCostOf(std::move(workload));
  });
}

v1::RankResponse Forecaster::Rank(const v1::RankRequest& given) {
  const auto request = programs_.Resolved(given);
  const std::shared_ptr<const Snapshot> snapshot = snapshots_.ForQueries();
  const std::shared_ptr<const Program> source = programs_.Folded(request->workload());
  return costd::Rank(*snapshot, *source, *request, [&](const v1::EstimateRequest& each) {
    return EstimateOrLookUp(*snapshot, *source, each);
  });
}

v1::PlanResponse Forecaster::Plan(v1::PlanRequest request) {
  v1::Workload& workload = *request.mutable_workload();
  // A program may be registered with a device and an engine, which are not those of a cluster.
  const std::string device = workload.device();
  const std::string engine = workload.engine();
  programs_.Resolve(workload);
  workload.set_device(device);
  workload.set_engine(engine);
  workload.mutable_training();
  v1::ImportRecordsRequest observed;
  if (request.has_observed_us()) {
    // A request that is refused must store nothing.
    PlanTraining(*snapshots_.ForQueries(), programs_.Find(workload.program_id()), request);
    *observed.add_observations() = ObservationIn(request);
  }
  const int64_t import_id = request.has_observed_us() ? Import(observed).import_id() : 0;
  v1::PlanResponse response =
      PlanTraining(*snapshots_.ForQueries(), programs_.Find(workload.program_id()), request);
  response.set_import_id(import_id);
  return response;
}

v1::ServingEstimate Forecaster::EstimateServing(const v1::EstimateServingRequest& given) {
  const auto request = programs_.Resolved(given);
  const v1::ImportRecordsRequest observed = ObservationsIn(*request);
  const int64_t import_id = observed.observations().empty() ? 0 : Import(observed).import_id();
  v1::ServingEstimate estimate = costd::EstimateServing(
      *snapshots_.ForQueries(), programs_.Find(request->workload().program_id()), *request);
  estimate.set_import_id(import_id);
  return estimate;
}

v1::PlanServingResponse Forecaster::PlanServing(const v1::PlanServingRequest& given) {
  const auto request = programs_.Resolved(given);
  return costd::PlanServing(*snapshots_.ForQueries(),
                            programs_.Find(request->workload().program_id()), *request);
}

v1::CollectiveCost Forecaster::EstimateCollective(const v1::EstimateCollectiveRequest& request) {
  return costd::EstimateCollective(*snapshots_.ForQueries(), request);
}

v1::GetAccuracyResponse Forecaster::GetAccuracy(const v1::GetAccuracyRequest& request) {
  return costd::GetAccuracy(*snapshots_.ForQueries(), request);
}

void Forecaster::Calibrate(const v1::CalibrateRequest& request, const CancelCheck& cancelled,
                           const std::function<void(const v1::CalibrateResponse&)>& reply) {
  const CalibrationHost host{
      .snapshot = [&] { return snapshots_.Current(); },
      .measure =
          [&](const v1::MeasureRequest& probe) { return jobs_.SampleBuiltin(probe, cancelled); },
      .memory_limit_bytes = jobs_.MemoryLimit()};
  costd::Calibrate(host, store_.records(), request, reply);
  snapshots_.AfterWrite();
}

v1::ImportRecordsResponse Forecaster::Import(const v1::ImportRecordsRequest& request) {
  const auto find_program = [&](v1::Workload& workload) {
    programs_.Resolve(workload);
    return programs_.Find(workload.program_id());
  };
  v1::ImportRecordsResponse response =
      ImportRecords(*snapshots_.Current(), store_.imports(), request, find_program);
  snapshots_.AfterWrite();
  return response;
}

void Forecaster::Export(const v1::ExportRecordsRequest& request,
                        const std::function<void(const v1::ExportRecordsResponse&)>& reply) {
  ExportRecords(*snapshots_.Current(), store_.records(), request, reply);
}

void Forecaster::DescribeDevices(v1::ListDevicesResponse& response) {
  const std::shared_ptr<const Snapshot> snapshot = snapshots_.Current();
  for (const DeviceSpec& spec : snapshot->specs()) {
    v1::DeviceSheet& message = *response.add_sheets();
    message.set_id(spec.id);
    message.set_name(spec.name);
    message.mutable_tflops()->insert(spec.tflops.begin(), spec.tflops.end());
    message.set_memory_gb_per_s(spec.gb_per_s.rbegin()->second);
    message.set_memory_bytes(std::llround(spec.memory_bytes));
  }
  std::map<std::string, int64_t> counts = store_.records().CountsByDevice();
  for (v1::StoredDevice& device : *response.mutable_stored_devices()) {
    device.set_record_count(counts[device.fingerprint()]);
    counts.erase(device.fingerprint());
  }
  for (const auto& [name, count] : counts) {
    v1::StoredDevice& device = *response.add_stored_devices();
    device.set_fingerprint(name);
    device.set_record_count(count);
  }
}

}  // namespace costd
