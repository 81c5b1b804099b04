#include "server/forecaster.h"

#include <spdlog/spdlog.h>

#include "base/text.h"
#include "cost/records/messages.h"
#include "server/calibration.h"
#include "server/ranking.h"
#include "server/record_transfer.h"

namespace costd {
namespace {

const Knowledge& TargetFor(const Catalogue& catalogue, const v1::Workload& workload) {
  return catalogue.Find({workload.device(), workload.threads(), workload.engine()});
}

// A whole that was measured is better than the sum of its parts.
void UseMeasurement(const v1::CostReport& measured, v1::CostReport& report) {
  report.set_op_sum_ratio(report.time_us().value() / measured.time_us().value());
  *report.mutable_time_us() = measured.time_us();
  report.set_samples(measured.samples());
  report.set_id(measured.id());
  if (measured.has_training()) *report.mutable_training() = measured.training();
}

}  // namespace

Forecaster::Forecaster(Coordinator& coordinator, const ServerOptions& options)
    : coordinator_(coordinator),
      catalogues_(std::make_unique<Catalogues>(coordinator.store().records(), options.priors,
                                               coordinator.cache_folder() / "fits")) {
  if (options.prepares_estimates)
    preparer_ = std::jthread([this](const std::stop_token& stop) { PrepareWhenAsked(stop); });
}

Forecaster::~Forecaster() = default;

void Forecaster::Prepare() {
  const std::shared_ptr<const Catalogue> catalogue = catalogues_->Current();
  catalogue->estimator().Prepare(catalogue->Find({}));
}

void Forecaster::PrepareSoon() {
  const std::scoped_lock lock(mutex_);
  stale_ = true;
  asked_.notify_one();
}

void Forecaster::PrepareWhenAsked(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (asked_.wait(lock, stop, [this] { return stale_; }) && !stop.stop_requested()) {
    stale_ = false;
    lock.unlock();
    try {
      Prepare();
    } catch (...) {
      spdlog::warn("could not prepare the estimator: {}", Printable(CurrentError().what()));
    }
    lock.lock();
  }
}

std::string Forecaster::Refine(const v1::EstimateRequest& request, const Program& source,
                               const CancelCheck& cancelled) {
  const std::shared_ptr<const Catalogue> catalogue = catalogues_->Current();
  const Target& target = TargetFor(*catalogue, request.workload()).target();
  if (target.engine != "costd" ||
      target.device != catalogue->Find({"cpu", target.threads}).target().device)
    BadInput(
        "--refine times costd's own kernels on this CPU; leave out --device and --engine, or "
        "--refine");
  Store& store = coordinator_.store();
  const ProgramEstimate estimate =
      EstimateProgram(*catalogue, source, request, store.FindFacts(target).variants);
  const std::vector<std::string> keys = KernelsToRefine(estimate.kernels, request.refine_seconds());
  if (keys.empty())
    return "nothing was refined: each kernel that matters has a record, or would take longer than "
           "--refine allows";
  v1::Workload workload = request.workload();
  workload.clear_device();
  workload.clear_engine();
  workload.set_threads(target.threads);
  internal::Job job = coordinator_.MakeJob(workload, target);
  job.set_skip_trials(true);
  job.mutable_only_kernels()->Assign(keys.begin(), keys.end());
  const int64_t footprint_bytes = FootprintOf(estimate.report);
  job.set_evicts_weights(Coldness(static_cast<double>(footprint_bytes),
                                  TargetFor(*catalogue, workload).sheet()) > 0.5);
  *job.mutable_measure()->mutable_workload() = workload;
  job.mutable_measure()->set_budget_seconds(request.refine_seconds() / 2);
  std::vector<Record> records =
      RecordsOf(coordinator_.Sample(job, cancelled), NewRunName(), "refining " + request.name());
  for (Record& record : records) record.kernel.footprint_bytes = footprint_bytes;
  store.records().Add(records);
  return fmt::format("{} of its {} distinct kernels were timed just now", keys.size(),
                     estimate.kernels.size());
}

v1::CostReport Forecaster::Price(const Catalogue& catalogue, const Program& source,
                                 const v1::EstimateRequest& request) {
  const Target& target = TargetFor(catalogue, request.workload()).target();
  Store& store = coordinator_.store();
  v1::CostReport report =
      EstimateProgram(catalogue, source, request, store.FindFacts(target).variants).report;
  if (report.source() != v1::SOURCE_MEASURED) return report;
  if (const std::optional<int64_t> id =
          store.FindNewestId(report.program_id(), report.workload(), target))
    UseMeasurement(store.FindMeasurement(*id).value(), report);
  return report;
}

v1::CostReport Forecaster::Estimate(const v1::EstimateRequest& request,
                                    const CancelCheck& cancelled) {
  if (!(request.refine_seconds() >= 0)) BadInput("the time to refine for cannot be negative");
  const std::shared_ptr<const Program> source = coordinator_.Imported(request.workload());
  const std::string refined =
      request.refine_seconds() > 0 ? Refine(request, *source, cancelled) : "";
  v1::CostReport report = Price(*catalogues_->Current(), *source, request);
  if (!refined.empty()) report.add_notices(refined);
  return report;
}

v1::EstimateBatchResponse Forecaster::EstimateBatch(const v1::EstimateBatchRequest& request,
                                                    const CancelCheck& cancelled) {
  v1::EstimateBatchResponse response;
  for (const v1::EstimateRequest& each : request.requests()) {
    if (cancelled()) Fail(ErrorKind::kCancelled, "the request was cancelled");
    v1::EstimateResult& result = *response.add_results();
    try {
      *result.mutable_report() = Estimate(each, cancelled);
    } catch (const Error& error) {
      result.set_error(ValidUtf8(error.what()));
    }
  }
  return response;
}

v1::EstimateOpsResponse Forecaster::EstimateOps(const v1::EstimateOpsRequest& request) {
  return costd::EstimateOps(*catalogues_->Current(), request);
}

v1::RankResponse Forecaster::Rank(const v1::RankRequest& request) {
  const std::shared_ptr<const Catalogue> catalogue = catalogues_->Current();
  const std::shared_ptr<const Program> source = coordinator_.Imported(request.workload());
  return costd::Rank(*catalogue, *source, request, [&](const v1::EstimateRequest& each) {
    return Price(*catalogue, *source, each);
  });
}

v1::GetAccuracyResponse Forecaster::GetAccuracy(const v1::GetAccuracyRequest& request) {
  return costd::GetAccuracy(*catalogues_->Current(), request);
}

void Forecaster::Calibrate(const v1::CalibrateRequest& request, const CancelCheck& cancelled,
                           const std::function<void(const v1::CalibrateResponse&)>& reply) {
  costd::Calibrate(
      *catalogues_, coordinator_.store().records(), request, coordinator_.MemoryLimit(),
      [&](internal::Job& job) { return coordinator_.Sample(job, cancelled); }, reply);
  if (preparer_.joinable()) Prepare();
}

v1::ImportRecordsResponse Forecaster::Import(const v1::ImportRecordsRequest& request) {
  v1::ImportRecordsResponse response =
      ImportRecords(*catalogues_->Current(), coordinator_.store().records(), request);
  PrepareSoon();
  return response;
}

void Forecaster::Export(const v1::ExportRecordsRequest& request,
                        const std::function<void(const v1::ExportRecordsResponse&)>& reply) {
  ExportRecords(*catalogues_->Current(), coordinator_.store().records(), request, reply);
}

void Forecaster::DescribeDevices(v1::ListDevicesResponse& response) {
  const std::shared_ptr<const Catalogue> catalogue = catalogues_->Current();
  for (const Sheet& sheet : catalogue->sheets()) {
    v1::DeviceSheet& message = *response.add_sheets();
    message.set_id(sheet.id);
    message.set_name(sheet.name);
    message.mutable_tflops()->insert(sheet.tflops.begin(), sheet.tflops.end());
    message.set_memory_gb_per_s(sheet.gb_per_s.rbegin()->second);
    message.set_memory_bytes(std::llround(sheet.memory_bytes));
  }
  std::map<std::string, int64_t> counts = coordinator_.store().records().CountsByDevice();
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
