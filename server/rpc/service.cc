#include "server/rpc/service.h"

#include "base/error.h"
#include "base/text.h"
#include "cost/store/upkeep.h"
#include "runtime/ir/limits.h"
#include "server/counted.h"
#include "server/jobs/doctor.h"
#include "server/jobs/filing.h"
#include "server/queries/nightly.h"
#include "server/queries/op_queries.h"
#include "server/rpc/query_calls.h"

namespace costd {
namespace {

using grpc::ServerContext;
using grpc::Status;

template <typename Writer>
auto SinkOf(Writer* writer) {
  return [writer](const auto& response) {
    if (!writer->Write(response)) Fail(ErrorKind::kCancelled, "the client has gone");
  };
}

// The chunks of an upload, within the server's limit.
template <typename Request>
class Upload {
 public:
  Upload(const ServerContext& context, grpc::ServerReader<Request>& reader, int64_t limit_bytes)
      : context_(context), reader_(reader), limit_bytes_(limit_bytes) {}

  // Null at its end.
  const Request* Next() {
    if (!reader_.Read(&request_)) {
      // A stream that was cut off ends just as a whole one does.
      if (context_.IsCancelled()) Fail(ErrorKind::kCancelled, "the upload was cut off");
      return nullptr;
    }
    bytes_ += std::ssize(request_.chunk());
    if (limit_bytes_ > 0 && bytes_ > limit_bytes_) {
      Fail(ErrorKind::kTooLarge, "the upload passes {}; raise the server's --upload-limit",
           FormatBytes(limit_bytes_));
    }
    return &request_;
  }

 private:
  const ServerContext& context_;
  grpc::ServerReader<Request>& reader_;
  int64_t limit_bytes_;
  int64_t bytes_ = 0;
  Request request_;
};

// The calls that have a thread each, and may block.
class Service final : public QueryCalls {
 public:
  explicit Service(ServiceParts& parts)
      : QueryCalls(parts.gate, parts.coordinator, parts.forecaster), parts_(parts) {}

  Status UploadProgram(ServerContext* context, grpc::ServerReader<v1::UploadProgramRequest>* reader,
                       v1::UploadProgramResponse* response) override {
    return Finishing({context, __func__, Role::kRead}, [&] {
      ProgramSource source;
      Upload upload(*context, *reader, coordinator_.options().upload_limit_bytes);
      while (const auto* request = upload.Next()) {
        if (source.format == v1::PROGRAM_FORMAT_UNSPECIFIED) source.format = request->format();
        source.bytes += request->chunk();
        if (std::ssize(source.bytes) > kLargestGraphBytes) {
          Fail(ErrorKind::kTooLarge, "the graph passes {}; keep its weights as external data",
               FormatBytes(kLargestGraphBytes));
        }
      }
      *response = programs_.UploadProgram(source);
    });
  }

  Status UploadWeights(ServerContext* context, grpc::ServerReader<v1::UploadWeightsRequest>* reader,
                       v1::UploadWeightsResponse* response) override {
    return Finishing({context, __func__, Role::kWrite}, [&] {
      Upload upload(*context, *reader, coordinator_.options().upload_limit_bytes);
      *response = programs_.UploadWeights([&]() -> std::optional<std::string_view> {
        if (const auto* request = upload.Next()) return request->chunk();
        return std::nullopt;
      });
    });
  }

  Status CheckWeights(ServerContext* context, const v1::CheckWeightsRequest* request,
                      v1::CheckWeightsResponse* response) override {
    return Finishing({context, __func__, Role::kRead},
                     [&] { *response = programs_.CheckWeights(*request); });
  }

  Status Inspect(ServerContext* context, const v1::InspectRequest* request,
                 v1::Inspection* response) override {
    return Finishing({context, __func__, Role::kRead},
                     [&] { coordinator_.Inspect(*programs_.Resolved(*request), *response); });
  }

  Status Measure(ServerContext* context, const v1::MeasureRequest* request,
                 grpc::ServerWriter<v1::MeasureResponse>* writer) override {
    return Finishing({context, __func__, Role::kWrite}, [&] {
      coordinator_.Measure(*programs_.Resolved(*request), CheckOf(context), SinkOf(writer));
    });
  }

  Status Run(ServerContext* context, const v1::RunRequest* request,
             grpc::ServerWriter<v1::RunResponse>* writer) override {
    return Finishing({context, __func__, Role::kWrite}, [&] {
      coordinator_.Run(*programs_.Resolved(*request), CheckOf(context), SinkOf(writer));
    });
  }

  Status Convert(ServerContext* context, const v1::ConvertRequest* request,
                 grpc::ServerWriter<v1::ConvertResponse>* writer) override {
    return Finishing({context, __func__, Role::kWrite}, [&] {
      coordinator_.Convert(*programs_.Resolved(*request), CheckOf(context), SinkOf(writer));
    });
  }

  Status Session(
      ServerContext* context,
      grpc::ServerReaderWriter<v1::SessionResponse, v1::SessionRequest>* stream) override {
    return Lingering({context, __func__, Role::kWrite}, [&] {
      coordinator_.Session([&](v1::SessionRequest& request) { return stream->Read(&request); },
                           context->peer().starts_with("unix"), CheckOf(context), SinkOf(stream));
    });
  }

  Status SubmitMeasurement(ServerContext* context, const v1::SubmitMeasurementRequest* request,
                           v1::Operation* response) override {
    return Finishing({context, __func__, Role::kWrite},
                     [&] { *response = operations_.Submit(*request); });
  }

  Status GetOperation(ServerContext* context, const v1::GetOperationRequest* request,
                      v1::Operation* response) override {
    return Finishing({context, __func__, Role::kRead},
                     [&] { *response = operations_.Get(request->id()); });
  }

  Status WatchOperation(ServerContext* context, const v1::WatchOperationRequest* request,
                        grpc::ServerWriter<v1::Operation>* writer) override {
    return Lingering({context, __func__, Role::kRead},
                     [&] { operations_.Watch(request->id(), CheckOf(context), SinkOf(writer)); });
  }

  Status ListOperations(ServerContext* context, const v1::ListOperationsRequest* request,
                        v1::ListOperationsResponse* response) override {
    return Finishing({context, __func__, Role::kRead},
                     [&] { *response = operations_.List(*request); });
  }

  Status CancelOperation(ServerContext* context, const v1::CancelOperationRequest* request,
                         v1::Operation* response) override {
    return Finishing({context, __func__, Role::kWrite},
                     [&] { *response = operations_.Cancel(request->id()); });
  }

  Status GetCpuFacts(ServerContext* context, const v1::GetCpuFactsRequest* request,
                     v1::GetCpuFactsResponse* response) override {
    return Finishing({context, __func__, Role::kRead},
                     [&] { *response = costd::GetCpuFacts(store_, *request); });
  }

  Status FileResults(ServerContext* context, const v1::FileResultsRequest* request,
                     v1::FileResultsResponse* response) override {
    return Finishing({context, __func__, Role::kWrite},
                     [&] { *response = costd::FileResults(coordinator_, *request); });
  }

  Status RegisterProgram(ServerContext* context, const v1::RegisterProgramRequest* request,
                         v1::RegisteredProgram* response) override {
    return Finishing({context, __func__, Role::kWrite}, [&] {
      *response = programs_.Register(*request);
      coordinator_.AfterWrite();
    });
  }

  Status UnregisterProgram(ServerContext* context, const v1::UnregisterProgramRequest* request,
                           v1::UnregisterProgramResponse* /*response*/) override {
    return Finishing({context, __func__, Role::kWrite}, [&] {
      store_.programs().Unregister(request->name());
      coordinator_.AfterWrite();
    });
  }

  Status ListPrograms(ServerContext* context, const v1::ListProgramsRequest* request,
                      v1::ListProgramsResponse* response) override {
    return Finishing({context, __func__, Role::kRead},
                     [&] { *response = programs_.List(*request); });
  }

  Status Rank(ServerContext* context, const v1::RankRequest* request,
              v1::RankResponse* response) override {
    return Finishing({context, __func__, Role::kRead},
                     [&] { *response = forecaster_.Rank(*request, CheckOf(context)); });
  }

  Status Plan(ServerContext* context, const v1::PlanRequest* request,
              v1::PlanResponse* response) override {
    return Finishing({context, __func__, Role::kRead},
                     [&] { *response = forecaster_.Plan(*request, CheckOf(context)); });
  }

  Status EstimateCollective(ServerContext* context, const v1::EstimateCollectiveRequest* request,
                            v1::CollectiveCost* response) override {
    return Finishing({context, __func__, Role::kRead},
                     [&] { *response = forecaster_.EstimateCollective(*request); });
  }

  Status Sample(ServerContext* context, const v1::SampleRequest* request,
                v1::CostReport* response) override {
    return Finishing({context, __func__, Role::kWrite}, [&] {
      v1::MeasureRequest measure;
      programs_.Resolve(*measure.mutable_workload() = request->workload());
      measure.set_budget_seconds(request->budget_seconds());
      internal::Job job = coordinator_.MakeJob(measure);
      *response = coordinator_.Sample(job, CheckOf(context));
      DropSamples(*response);
    });
  }

  Status RecordRun(ServerContext* context, const v1::RecordRunRequest* request,
                   v1::RecordRunResponse* /*response*/) override {
    return Finishing({context, __func__, Role::kWrite},
                     [&] { coordinator_.store().runs().Record(*request); });
  }

  Status GetRun(ServerContext* context, const v1::GetRunRequest* request,
                v1::GetRunResponse* response) override {
    return Finishing({context, __func__, Role::kRead},
                     [&] { *response = costd::GetRun(coordinator_.store().runs(), *request); });
  }

  Status ListRuns(ServerContext* context, const v1::ListRunsRequest* request,
                  v1::ListRunsResponse* response) override {
    return Finishing({context, __func__, Role::kRead},
                     [&] { *response = costd::ListRuns(coordinator_.store().runs(), *request); });
  }

  Status Compare(ServerContext* context, const v1::CompareRequest* request,
                 v1::Comparison* response) override {
    const auto report_of = [&](const v1::Side& side) {
      if (side.has_measurement_id()) {
        v1::GetMeasurementRequest stored;
        stored.set_id(side.measurement_id());
        return coordinator_.GetMeasurement(stored);
      }
      v1::EstimateRequest estimate;
      *estimate.mutable_workload() = side.workload();
      return forecaster_.Estimate(estimate, CheckOf(context));
    };
    return Finishing({context, __func__, Role::kRead}, [&] {
      *response = costd::Compare(coordinator_.store().runs(), *request, report_of);
    });
  }

  Status GetHistory(ServerContext* context, const v1::GetHistoryRequest* request,
                    v1::History* response) override {
    return Finishing({context, __func__, Role::kRead},
                     [&] { *response = costd::GetHistory(coordinator_.store().runs(), *request); });
  }

  Status GetAccuracy(ServerContext* context, const v1::GetAccuracyRequest* request,
                     v1::GetAccuracyResponse* response) override {
    return Finishing({context, __func__, Role::kRead},
                     [&] { *response = forecaster_.GetAccuracy(*request); });
  }

  Status Calibrate(ServerContext* context, const v1::CalibrateRequest* request,
                   grpc::ServerWriter<v1::CalibrateResponse>* writer) override {
    return Finishing({context, __func__, Role::kWrite},
                     [&] { forecaster_.Calibrate(*request, CheckOf(context), SinkOf(writer)); });
  }

  Status ImportRecords(ServerContext* context, const v1::ImportRecordsRequest* request,
                       v1::ImportRecordsResponse* response) override {
    return Finishing({context, __func__, Role::kWrite},
                     [&] { *response = forecaster_.Import(*request); });
  }

  Status ExportRecords(ServerContext* context, const v1::ExportRecordsRequest* request,
                       grpc::ServerWriter<v1::ExportRecordsResponse>* writer) override {
    return Finishing({context, __func__, Role::kRead},
                     [&] { forecaster_.Export(*request, SinkOf(writer)); });
  }

  Status ListOps(ServerContext* context, const v1::ListOpsRequest* /*request*/,
                 v1::ListOpsResponse* response) override {
    return Finishing({context, __func__, Role::kRead}, [&] { *response = costd::ListOps(); });
  }

  Status InferTypes(ServerContext* context, const v1::InferTypesRequest* request,
                    v1::InferTypesResponse* response) override {
    return Finishing({context, __func__, Role::kRead},
                     [&] { *response = costd::InferTypes(*request); });
  }

  Status ListMeasurements(ServerContext* context, const v1::ListMeasurementsRequest* request,
                          v1::ListMeasurementsResponse* response) override {
    return Finishing({context, __func__, Role::kRead},
                     [&] { *response = store_.ListMeasurements(*request); });
  }

  Status ListDevices(ServerContext* context, const v1::ListDevicesRequest* /*request*/,
                     v1::ListDevicesResponse* response) override {
    return Finishing({context, __func__, Role::kRead}, [&] {
      *response = coordinator_.ListDevices();
      forecaster_.DescribeDevices(*response);
    });
  }

  Status Diagnose(ServerContext* context, const v1::DiagnoseRequest* /*request*/,
                  v1::DiagnoseResponse* response) override {
    return Finishing({context, __func__, Role::kRead}, [&] { *response = costd::Diagnose(); });
  }

  Status ImportStaticTable(ServerContext* context, const v1::ImportStaticTableRequest* request,
                           v1::ImportStaticTableResponse* response) override {
    return Finishing({context, __func__, Role::kWrite},
                     [&] { *response = store_.static_tables().Import(*request); });
  }

  Status GetStaticRows(ServerContext* context, const v1::GetStaticRowsRequest* request,
                       v1::GetStaticRowsResponse* response) override {
    return Finishing({context, __func__, Role::kRead},
                     [&] { *response = store_.static_tables().Get(*request); });
  }

  Status ListStaticTables(ServerContext* context, const v1::ListStaticTablesRequest* request,
                          v1::ListStaticTablesResponse* response) override {
    return Finishing({context, __func__, Role::kRead},
                     [&] { *response = store_.static_tables().List(*request); });
  }

  Status BackUpStore(ServerContext* context, const v1::BackUpStoreRequest* /*request*/,
                     grpc::ServerWriter<v1::BackUpStoreResponse>* writer) override {
    return Finishing({context, __func__, Role::kWrite}, [&] {
      v1::BackUpStoreResponse response;
      BackUp(store_.connections(), coordinator_.cache_folder(), [&](std::string_view chunk) {
        response.set_chunk(chunk);
        SinkOf(writer)(response);
      });
    });
  }

  Status CheckStore(ServerContext* context, const v1::CheckStoreRequest* /*request*/,
                    v1::CheckStoreResponse* response) override {
    return Finishing({context, __func__, Role::kWrite},
                     [&] { *response = Check(store_.connections()); });
  }

  Status PruneStore(ServerContext* context, const v1::PruneStoreRequest* request,
                    v1::PruneStoreResponse* response) override {
    return Finishing({context, __func__, Role::kWrite}, [&] {
      *response = Prune(store_.connections(), *request);
      coordinator_.AfterWrite();
    });
  }

 private:
  // A stop waits for the first kind, and not for the second, which lasts as long as its client
  // likes.
  Status Finishing(const Gate::Call& call, const std::function<void()>& handler) {
    const Counted busy(parts_.busy_calls);
    return Lingering(call, handler);
  }
  Status Lingering(const Gate::Call& call, const std::function<void()>& handler) {
    return parts_.gate.Pass(call, handler);
  }

  ServiceParts& parts_;
  Coordinator& coordinator_ = parts_.coordinator;
  Forecaster& forecaster_ = parts_.forecaster;
  Operations& operations_ = parts_.operations;
  Programs& programs_ = coordinator_.programs();
  Store& store_ = coordinator_.store();
};

}  // namespace

std::unique_ptr<grpc::Service> MakeService(ServiceParts& parts) {
  return std::make_unique<Service>(parts);
}

}  // namespace costd
