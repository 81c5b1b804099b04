#include "server/coordinator.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>

#include <chrono>
#include <cmath>
#include <thread>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "cost/conditions.h"
#include "kernels/cpu/host.h"
#include "runtime/import/import.h"
#include "runtime/import/program_message.h"
#include "server/gpus.h"
#include "server/inspect.h"
#include "server/session_relay.h"
#include "server/workload.h"

namespace costd {
namespace {

constexpr std::string_view kLockFile = "cpu.lock";

ServerOptions WithStorePath(ServerOptions options) {
  if (options.store.empty()) options.store = DefaultStorePath();
  return options;
}

// A lock on a file, so that jobs take turns across threads and across processes that share a store.
FileDescriptor AwaitTurn(const std::filesystem::path& lock_file, const CancelCheck& cancelled,
                         const std::function<void()>& on_wait) {
  CreateFolders(lock_file.parent_path());
  FileDescriptor lock(open(lock_file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (lock.get() < 0) FailOnFile("open", lock_file);
  for (bool first = true; flock(lock.get(), LOCK_EX | LOCK_NB) != 0; first = false) {
    if (errno != EWOULDBLOCK && errno != EINTR) FailOnFile("lock", lock_file);
    if (cancelled()) Fail(ErrorKind::kCancelled, "the job was cancelled");
    if (first) on_wait();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return lock;
}

template <typename Response>
Response WithProgress(Response response, const internal::JobEvent& event) {
  if (event.has_progress()) *response.mutable_progress() = event.progress();
  return response;
}

void RequireBudget(double seconds, const ServerOptions& options) {
  if (seconds >= 0 && seconds < options.time_limit_seconds) return;
  BadInput("the budget must be positive and below the time limit of {} s",
           options.time_limit_seconds);
}

void AddCautions(v1::CostReport& report) {
  if (report.threads() > cpu::UsableCores()) {
    report.add_notices(fmt::format("{} threads share {} cores, so times are slow and unsteady",
                                   report.threads(), cpu::UsableCores()));
  }
  if (!report.conditions().disturbed() &&
      report.time_us().high() > 1.25 * report.time_us().value()) {
    report.add_notices(
        report.conditions().drift() > std::log(1.2)
            ? "repeated measurements on this machine have differed widely, and the interval allows "
              "for that"
            : "times varied widely; a quieter machine or a larger --budget narrows them");
  }
  // On a GPU, the gaps between kernels belong to no op.
  const double excess = report.op_sum_ratio() - 1;
  if (report.ops_size() > 0 && (report.has_gpu() ? excess : std::abs(excess)) > 0.05) {
    report.add_notices(fmt::format("per-op times add up to {:.0f}% of the total; trust the total",
                                   100 * report.op_sum_ratio()));
  }
}

internal::DeviceFacts MessageOf(const TargetFacts& facts) {
  internal::DeviceFacts message;
  if (facts.roofline) *message.mutable_roofline() = *facts.roofline;
  message.mutable_variants()->insert(facts.variants.begin(), facts.variants.end());
  return message;
}

TargetFacts FactsOf(const internal::DeviceFacts& message) {
  return {message.has_roofline() ? std::optional(message.roofline()) : std::nullopt,
          {message.variants().begin(), message.variants().end()}};
}

void DropSamples(v1::CostReport& report) {
  report.clear_samples_us();
  for (v1::OpCost& op : *report.mutable_ops()) op.clear_samples_us();
}

}  // namespace

Coordinator::Coordinator(const ServerOptions& options)
    : options_(WithStorePath(options)),
      store_(options_.store),
      cache_folder_(options_.store.string() + ".cache"),
      cache_(cache_folder_, options_.cache_bytes) {}

// A graph waits in the cache, after one byte for its format. It enters the store with its first
// measurement, so a failed job leaves the store as it was.
v1::UploadProgramResponse Coordinator::UploadProgram(const ProgramSource& source) {
  v1::UploadProgramResponse response;
  const auto program = std::make_shared<const Program>(ImportProgram(source.format, source.bytes));
  for (const std::string& name : WeightFileNames(*program)) response.add_weight_files(name);
  for (const ProgramInput& input : program->inputs) {
    if (!IsOptional(*program, input)) *response.add_inputs() = InputMessage(*program, input);
  }
  for (const ProgramOutput& output : program->outputs) {
    if (!output.hidden) response.add_outputs(output.name);
  }
  for (const ValueId id : ExternalShapeConstants(*program)) {
    const Value& value = program->values[id];
    v1::WeightPiece& piece = *response.add_shape_constants();
    piece.set_file(value.location.value().file);
    piece.set_offset(value.location.value().offset);
    piece.set_length(value.type.bytes());
  }
  const std::string content = static_cast<char>(source.format) + source.bytes;
  std::optional<std::string_view> pending = content;
  response.set_program_id(cache_.Add([&] { return std::exchange(pending, std::nullopt); }));
  const std::scoped_lock lock(newest_mutex_);
  newest_ = {response.program_id(), program};
  return response;
}

std::shared_ptr<const Program> Coordinator::Imported(const v1::Workload& workload) {
  const bool training = workload.has_training();
  if (const std::scoped_lock lock(newest_mutex_);
      !training && newest_.program && newest_.id == workload.program_id())
    return newest_.program;
  const ProgramSource source = FindProgram(workload.program_id());
  const auto program =
      std::make_shared<Program>(ImportProgram(source.format, source.bytes, training));
  if (training) AddTrainingStep(*program, TrainingOf(workload));
  return program;
}

void Coordinator::Inspect(const v1::InspectRequest& request, v1::Inspection& inspection) {
  costd::Inspect(*Imported(request.workload()), request, inspection);
}

ProgramSource Coordinator::FindProgram(const std::string& id) {
  if (std::optional<ProgramSource> stored = store_.FindProgram(id)) return std::move(*stored);
  if (const std::optional<std::filesystem::path> path = cache_.Find(id)) {
    const MappedFile file(*path);
    if (const std::string_view content = file.bytes(); !content.empty()) {
      return {static_cast<v1::ProgramFormat>(content[0]), std::string(content.substr(1))};
    }
  }
  Fail(ErrorKind::kNotFound,
       "the program '{}' is unknown; upload it, or raise --cache-size if it was pushed out", id);
}

v1::UploadWeightsResponse Coordinator::UploadWeights(const ChunkSource& next) {
  v1::UploadWeightsResponse response;
  response.set_weights_id(cache_.Add(next));
  return response;
}

v1::CheckWeightsResponse Coordinator::CheckWeights(const v1::CheckWeightsRequest& request) {
  v1::CheckWeightsResponse response;
  response.set_present(cache_.Find(request.weights_id()).has_value());
  return response;
}

internal::Job Coordinator::MakeJob(const v1::Workload& workload, const Target& target) {
  ProgramSource source = FindProgram(workload.program_id());
  internal::Job job;
  job.set_format(source.format);
  job.set_source(std::move(source.bytes));
  PlaceJob(workload, job);
  job.set_device(target.device);
  for (const auto& [name, id] : workload.weights()) {
    const std::optional<std::filesystem::path> path = cache_.Find(id);
    if (!path) {
      Fail(ErrorKind::kNotFound,
           "the weights '{}' are not in the cache; upload them, or raise --cache-size if they were "
           "pushed out",
           name);
    }
    (*job.mutable_weight_paths())[name] = path->string();
  }
  return job;
}

int64_t Coordinator::MemoryLimit() const {
  const int64_t available = cpu::AvailableMemoryBytes();
  return options_.memory_limit_bytes > 0 ? std::min(options_.memory_limit_bytes, available)
                                         : available;
}

void Coordinator::Execute(internal::Job& job, const CancelCheck& cancelled,
                          const EventSink& on_event) const {
  const FileDescriptor turn = AwaitTurn(cache_folder_ / kLockFile, cancelled,
                                        [&] { Announce(on_event, v1::STAGE_WAITING); });
  job.set_memory_limit_bytes(MemoryLimit());
  RunInWorker(job, options_.time_limit_seconds, cancelled, on_event);
}

v1::CostReport Coordinator::Sample(
    internal::Job& job, const CancelCheck& cancelled,
    const std::function<void(const v1::MeasureResponse&)>& on_event) {
  const v1::Workload& workload = job.measure().workload();
  RequireBudget(job.measure().budget_seconds(), options_);
  const Target target = TargetOf(workload);
  // Cold runs use the same kernels, on the same machine.
  const Target warm_target = LocalTarget(workload.threads());
  PlaceJob(workload, job);
  job.set_device(target.device);
  *job.mutable_known() =
      MessageOf(job.has_gpu() ? TargetFacts{SheetRoofline(GpuTarget(workload.device(), "").device)}
                              : store_.FindFacts(warm_target));
  std::optional<v1::CostReport> report;
  TargetFacts found;
  Execute(job, cancelled, [&](const internal::JobEvent& event) {
    if (event.measure().has_report()) {
      report = event.measure().report();
    } else if (event.has_found()) {
      found = FactsOf(event.found());
    } else if (on_event) {
      on_event(WithProgress(event.measure(), event));
    }
  });
  if (!report) Fail(ErrorKind::kInternal, "the worker ended without a report");
  if (!job.has_gpu()) store_.AddFacts(warm_target, found);
  report->set_program_id(workload.program_id());
  report->set_threads(target.threads);
  report->set_engine(target.engine);
  report->set_engine_version(target.engine_version);
  report->mutable_create_time()->set_seconds(std::time(nullptr));
  return std::move(*report);
}

void Coordinator::Measure(const v1::MeasureRequest& request, const CancelCheck& cancelled,
                          const std::function<void(const v1::MeasureResponse&)>& reply) {
  const Target target = TargetOf(request.workload());
  internal::Job job = MakeJob(request.workload(), target);
  *job.mutable_measure() = request;
  v1::MeasureResponse last;
  v1::CostReport& report = *last.mutable_report() = Sample(job, cancelled, reply);
  FitIntervals(store_.RecentCleanMeasurements(target), report);
  AddCautions(report);
  report.set_id(store_.AddMeasurement(report, {job.format(), job.source()}));
  spdlog::info("measurement {}: {} {} took {}", report.id(), Printable(report.name()),
               Printable(report.workload()), FormatMicroseconds(report.time_us().value()));
  if (!request.include_samples()) DropSamples(report);
  reply(last);
}

void Coordinator::Run(const v1::RunRequest& request, const CancelCheck& cancelled,
                      const std::function<void(const v1::RunResponse&)>& reply) {
  internal::Job job = MakeJob(request.workload(), TargetOf(request.workload()));
  *job.mutable_run() = request;
  Execute(job, cancelled,
          [&](const internal::JobEvent& event) { reply(WithProgress(event.run(), event)); });
}

void Coordinator::Convert(const v1::ConvertRequest& request, const CancelCheck& cancelled,
                          const std::function<void(const v1::ConvertResponse&)>& reply) {
  RequireBudget(request.budget_seconds(), options_);
  if (GpuNumber(request.workload().device()))
    BadInput(
        "`convert` checks its result on the CPU; leave out --device, and time the file with "
        "`measure`");
  internal::Job job = MakeJob(request.workload(), TargetOf(request.workload()));
  *job.mutable_convert() = request;
  Execute(job, cancelled,
          [&](const internal::JobEvent& event) { reply(WithProgress(event.convert(), event)); });
}

void Coordinator::Session(const std::function<bool(v1::SessionRequest&)>& next, bool local,
                          const CancelCheck& cancelled,
                          const std::function<void(const v1::SessionResponse&)>& reply) {
  internal::Job first;
  if (!next(*first.mutable_session())) return;
  if (!first.session().has_start()) BadInput("a session's first request must be `start`");
  v1::Workload place;
  place.set_device(first.session().start().device());
  place.set_threads(first.session().start().threads());
  TargetOf(place);
  PlaceJob(place, first);
  first.set_memory_limit_bytes(MemoryLimit());
  WorkerProcess worker(first.threads(), first.memory_limit_bytes(), options_.time_limit_seconds,
                       cancelled);
  const SessionRelay relay{
      .worker = worker,
      .local = local,
      .await_turn = [&] { return AwaitTurn(cache_folder_ / kLockFile, cancelled, [] {}); },
      .find_source = [&](const v1::Workload& workload) { return MakeJob(workload, {}); }};
  reply(relay.Start(first));
  for (v1::SessionRequest request; next(request);) reply(relay.Forward(std::exchange(request, {})));
}

v1::CostReport Coordinator::GetMeasurement(const v1::GetMeasurementRequest& request) {
  std::optional<v1::CostReport> report = store_.FindMeasurement(request.id());
  if (!report) {
    Fail(ErrorKind::kNotFound, "there is no measurement {}; `costctl list` shows those there are",
         request.id());
  }
  if (!request.include_samples()) DropSamples(*report);
  return std::move(*report);
}

v1::CostReport Coordinator::LookupProgram(const v1::LookupProgramRequest& request) {
  const v1::Workload& workload = request.workload();
  const Target target = TargetOf(workload);
  std::vector<std::string> notices;
  const std::shared_ptr<const Program> source = Imported(workload);
  const std::string key =
      KeyOf(workload, *source, BindInputs(*source, BindingsOf(workload), notices));
  const std::optional<int64_t> id = store_.FindNewestId(workload.program_id(), key, target);
  if (!id) {
    Fail(ErrorKind::kNotFound,
         "this model has not been measured with {} on {} by costd {}; run `costctl measure`", key,
         target.device, target.engine_version);
  }
  v1::GetMeasurementRequest by_id;
  by_id.set_id(*id);
  by_id.set_include_samples(request.include_samples());
  return GetMeasurement(by_id);
}

v1::ListDevicesResponse Coordinator::ListDevices() {
  const Target target = TargetOf({});
  v1::ListDevicesResponse response;
  v1::Device& device = *response.add_devices();
  device.set_id("cpu");
  device.set_model(cpu::ModelName());
  device.set_isa(cpu::IsaName());
  device.set_threads(target.threads);
  device.set_memory_limit_bytes(MemoryLimit());
  device.set_fingerprint(target.device);
  const internal::GpuInventory inventory = LocalGpus();
  for (int number = 0; const internal::GpuFacts& facts : inventory.gpus()) {
    v1::Device& gpu = *response.add_devices();
    gpu.set_id(fmt::format("gpu:{}", number++));
    gpu.set_model(facts.name());
    gpu.set_isa(fmt::format("sm_{}", facts.capability()));
    gpu.set_memory_limit_bytes(facts.memory_bytes());
    gpu.set_fingerprint(GpuId(facts));
  }
  for (const v1::StoredDevice& stored : store_.ListDevices())
    *response.add_stored_devices() = stored;
  return response;
}

}  // namespace costd
