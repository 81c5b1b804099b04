#include "client/cpp/client.h"

#include <grpcpp/grpcpp.h>

#include <atomic>
#include <mutex>
#include <set>

#include "base/file.h"
#include "base/hash.h"
#include "client/cpp/model_source.h"
#include "costd/v1/service.grpc.pb.h"
#include "proto/status.h"

namespace costd {
namespace {

using Stub = v1::CostService::Stub;

constexpr size_t kChunkBytes = 1 << 20;

std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address) {
  if (address.find(':') == std::string::npos) {
    BadInput("'{}' is not an address; write HOST:PORT or unix:PATH", address);
  }
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kLargestMessageBytes);
  // http_proxy is for the web, and would take models on a detour.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

// One that a missing or short file lacks is left out; the count then says what it could not decide.
void AddShapeConstants(const ModelSource& source, const v1::UploadProgramResponse& program,
                       v1::Workload& workload) {
  std::map<std::string, std::optional<MappedFile>> files;
  for (const v1::WeightPiece& piece : program.shape_constants()) {
    const auto [entry, is_new] = files.try_emplace(piece.file());
    std::optional<MappedFile>& file = entry->second;
    if (const auto path = is_new ? source.FindWeightFile(piece.file()) : std::nullopt)
      file.emplace(*path);
    if (!file || piece.offset() < 0 || piece.length() < 0 ||
        piece.offset() > std::ssize(file->bytes()) - piece.length()) {
      continue;
    }
    (*workload.add_weight_pieces() = piece)
        .set_data(file->bytes().substr(piece.offset(), piece.length()));
  }
}

}  // namespace

class Client::Connection {
 public:
  Connection(const std::shared_ptr<grpc::Channel>& channel, std::string address)
      : stub_(channel), address_(std::move(address)) {}

  template <typename Request, typename Response>
  Response Ask(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
               const Request& request) {
    Call call(*this);
    Response response;
    Check((stub_.*method)(&call.context, request, &response));
    return response;
  }

  template <typename Request, typename Response, typename Handle>
  void Receive(std::unique_ptr<grpc::ClientReader<Response>> (Stub::*method)(grpc::ClientContext*,
                                                                             const Request&),
               const Request& request, const Handle& handle) {
    if (request.ByteSizeLong() > kLargestMessageBytes) {
      Fail(ErrorKind::kTooLarge, "the inputs pass 1 GB; use a smaller batch");
    }
    Call call(*this);
    const auto reader = (stub_.*method)(&call.context, request);
    for (Response response; reader->Read(&response);) handle(response);
    Check(reader->Finish());
  }

  // Sends `request` once for each chunk of `bytes`.
  template <typename Request, typename Response>
  Response Send(std::unique_ptr<grpc::ClientWriter<Request>> (Stub::*method)(grpc::ClientContext*,
                                                                             Response*),
                Request request, std::string_view bytes) {
    Call call(*this);
    Response response;
    const auto writer = (stub_.*method)(&call.context, &response);
    for (size_t offset = 0; offset == 0 || offset < bytes.size(); offset += kChunkBytes) {
      request.set_chunk(bytes.substr(offset, kChunkBytes));
      // Finish says why a write failed.
      if (!writer->Write(request)) break;
    }
    writer->WritesDone();
    Check(writer->Finish());
    return response;
  }

  std::string UploadWeightsIfNew(const std::filesystem::path& path) {
    const MappedFile file(path);
    ContentHasher hasher;
    for (size_t offset = 0; offset < file.bytes().size(); offset += kChunkBytes) {
      RequireNotCancelled();
      hasher.Add(file.bytes().substr(offset, kChunkBytes));
    }
    v1::CheckWeightsRequest check;
    check.set_weights_id(hasher.Digest());
    if (Ask(&Stub::CheckWeights, check).present()) return check.weights_id();
    return Send(&Stub::UploadWeights, v1::UploadWeightsRequest(), file.bytes()).weights_id();
  }

  void Cancel() {
    const std::scoped_lock lock(mutex_);
    cancelled_ = true;
    for (grpc::ClientContext* context : calls_) context->TryCancel();
  }

 private:
  // A call that Cancel can reach. One that an exception leaves unfinished is cancelled too.
  struct Call {
    explicit Call(Connection& connection) : owner(connection) {
      const std::scoped_lock lock(owner.mutex_);
      owner.RequireNotCancelled();
      owner.calls_.insert(&context);
    }
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() {
      const std::scoped_lock lock(owner.mutex_);
      owner.calls_.erase(&context);
      context.TryCancel();
    }

    Connection& owner;
    grpc::ClientContext context;
  };

  void RequireNotCancelled() const {
    if (cancelled_) Fail(ErrorKind::kCancelled, "interrupted");
  }

  void Check(const grpc::Status& status) const {
    if (status.ok()) return;
    RequireNotCancelled();
    if (status.error_code() == grpc::UNAVAILABLE || status.error_code() == grpc::CANCELLED) {
      Fail(ErrorKind::kEnvironment,
           "the server at {} is unreachable or has stopped; is costd running there? ({})", address_,
           status.error_message());
    }
    if (status.error_code() == grpc::UNIMPLEMENTED) {
      Fail(ErrorKind::kEnvironment, "the server at {} is not costd, or is too old", address_);
    }
    throw Error(ErrorKindOf(status.error_code()), status.error_message());
  }

  Stub stub_;
  std::string address_;
  std::mutex mutex_;
  std::atomic<bool> cancelled_ = false;
  std::set<grpc::ClientContext*> calls_;
};

Client::Client(const std::string& address) : Client(OpenChannel(address), address) {}

Client::Client(const std::shared_ptr<grpc::Channel>& channel, std::string address)
    : connection_(std::make_unique<Connection>(channel, std::move(address))) {}

Client::~Client() = default;

v1::Workload Client::Upload(const std::string& model, Weights weights) {
  const auto upload = [&] {
    const ModelSource source(model);
    v1::UploadProgramRequest request;
    request.set_format(source.format());
    const auto program = connection_->Send(&Stub::UploadProgram, request, source.graph());
    v1::Workload workload;
    workload.set_program_id(program.program_id());
    if (weights == Weights::kShapeConstants) AddShapeConstants(source, program, workload);
    if (weights != Weights::kUpload) return workload;
    for (const std::string& name : program.weight_files()) {
      if (const std::optional<std::filesystem::path> path = source.FindWeightFile(name)) {
        (*workload.mutable_weights())[name] = connection_->UploadWeightsIfNew(*path);
      }
    }
    return workload;
  };
  return WithContext([&] { return model; }, upload);
}

v1::Inspection Client::Inspect(const v1::InspectRequest& request) {
  return connection_->Ask(&Stub::Inspect, request);
}

v1::CostReport Client::Measure(const v1::MeasureRequest& request, const JobObserver& observer) {
  v1::CostReport report;
  connection_->Receive(&Stub::Measure, request, [&](const v1::MeasureResponse& response) {
    if (response.has_progress() && observer.on_progress) observer.on_progress(response.progress());
    if (response.has_trace_chunk() && observer.on_trace) observer.on_trace(response.trace_chunk());
    if (response.has_report()) report = response.report();
  });
  return report;
}

v1::RunSummary Client::Run(const v1::RunRequest& request, const JobObserver& observer) {
  v1::RunSummary summary;
  connection_->Receive(&Stub::Run, request, [&](const v1::RunResponse& response) {
    if (response.has_progress() && observer.on_progress) observer.on_progress(response.progress());
    if (response.has_summary()) summary = response.summary();
    if (response.has_summary() && observer.on_summary) observer.on_summary(summary);
    if (response.has_output() && observer.on_output) {
      observer.on_output(response.output().index(), response.output().data());
    }
  });
  return summary;
}

v1::Conversion Client::Convert(const v1::ConvertRequest& request, const JobObserver& observer) {
  v1::Conversion conversion;
  connection_->Receive(&Stub::Convert, request, [&](const v1::ConvertResponse& response) {
    if (response.has_progress() && observer.on_progress) observer.on_progress(response.progress());
    if (response.has_chunk() && observer.on_file) observer.on_file(response.chunk());
    if (response.has_conversion()) conversion = response.conversion();
  });
  return conversion;
}

v1::CostReport Client::GetMeasurement(const v1::GetMeasurementRequest& request) {
  return connection_->Ask(&Stub::GetMeasurement, request);
}

v1::CostReport Client::LookupProgram(const v1::LookupProgramRequest& request) {
  return connection_->Ask(&Stub::LookupProgram, request);
}

v1::LookupOpResponse Client::LookupOp(const v1::LookupOpRequest& request) {
  return connection_->Ask(&Stub::LookupOp, request);
}

v1::ListMeasurementsResponse Client::ListMeasurements(const v1::ListMeasurementsRequest& request) {
  return connection_->Ask(&Stub::ListMeasurements, request);
}

v1::ListDevicesResponse Client::ListDevices() {
  return connection_->Ask(&Stub::ListDevices, v1::ListDevicesRequest());
}

v1::DiagnoseResponse Client::Diagnose() {
  return connection_->Ask(&Stub::Diagnose, v1::DiagnoseRequest());
}

v1::CostReport Client::Estimate(const v1::EstimateRequest& request) {
  return connection_->Ask(&Stub::Estimate, request);
}

v1::EstimateBatchResponse Client::EstimateBatch(const v1::EstimateBatchRequest& request) {
  return connection_->Ask(&Stub::EstimateBatch, request);
}

v1::OpCost Client::EstimateOp(const v1::EstimateOpRequest& request) {
  return connection_->Ask(&Stub::EstimateOp, request);
}

v1::EstimateOpsResponse Client::EstimateOps(const v1::EstimateOpsRequest& request) {
  return connection_->Ask(&Stub::EstimateOps, request);
}

v1::RankResponse Client::Rank(const v1::RankRequest& request) {
  return connection_->Ask(&Stub::Rank, request);
}

v1::GetAccuracyResponse Client::GetAccuracy(const v1::GetAccuracyRequest& request) {
  return connection_->Ask(&Stub::GetAccuracy, request);
}

v1::ImportRecordsResponse Client::ImportRecords(const v1::ImportRecordsRequest& request) {
  return connection_->Ask(&Stub::ImportRecords, request);
}

int64_t Client::ExportRecords(const v1::ExportRecordsRequest& request,
                              const std::function<void(std::string_view)>& write) {
  int64_t count = 0;
  connection_->Receive(&Stub::ExportRecords, request,
                       [&](const v1::ExportRecordsResponse& response) {
                         write(response.chunk());
                         count += response.exported();
                       });
  return count;
}

v1::Calibration Client::Calibrate(const v1::CalibrateRequest& request,
                                  const std::function<void(const v1::Calibration&)>& on_progress) {
  v1::Calibration last;
  connection_->Receive(&Stub::Calibrate, request, [&](const v1::CalibrateResponse& response) {
    last = response.calibration();
    if (on_progress) on_progress(last);
  });
  return last;
}

v1::ImportStaticTableResponse Client::ImportStaticTable(
    const v1::ImportStaticTableRequest& request) {
  return connection_->Ask(&Stub::ImportStaticTable, request);
}

v1::GetStaticRowsResponse Client::GetStaticRows(const v1::GetStaticRowsRequest& request) {
  return connection_->Ask(&Stub::GetStaticRows, request);
}

v1::ListStaticTablesResponse Client::ListStaticTables(const v1::ListStaticTablesRequest& request) {
  return connection_->Ask(&Stub::ListStaticTables, request);
}

void Client::Cancel() { connection_->Cancel(); }

}  // namespace costd
