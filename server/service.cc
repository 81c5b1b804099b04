#include "server/service.h"
#include "server/doctor.h"

#include <spdlog/spdlog.h>

#include "base/error.h"
#include "base/text.h"
#include "costd/v1/service.grpc.pb.h"
#include "proto/status.h"
#include "runtime/ir/limits.h"
#include "server/coordinator.h"
#include "server/forecaster.h"
#include "server/op_queries.h"

namespace costd {
namespace {

using grpc::ServerContext;
using grpc::Status;

template <typename Handler>
Status Guarded(const Handler& handler) {
  // Clients drop a status whose text, with each odd byte tripled in transit, passes 8 kB.
  constexpr size_t kLongestMessage = 2000;
  try {
    handler();
    return Status::OK;
  } catch (...) {
    const Error error = CurrentError();
    std::string message = error.what();
    if (message.size() > kLongestMessage) {
      message.replace(kLongestMessage / 2, message.size() - kLongestMessage, " ... ");
    }
    spdlog::warn("request failed: {}", Printable(message));
    return {StatusCodeOf(error.kind()), ValidUtf8(message)};
  }
}

// A stream that was cut off ends just as a whole one does.
void RequireWhole(const ServerContext& context) {
  if (context.IsCancelled()) Fail(ErrorKind::kCancelled, "the upload was cut off");
}

class Service final : public v1::CostService::Service {
 public:
  explicit Service(const ServerOptions& options)
      : coordinator_(options), forecaster_(coordinator_, options) {}

  Status UploadProgram(ServerContext* context, grpc::ServerReader<v1::UploadProgramRequest>* reader,
                       v1::UploadProgramResponse* response) override {
    return Guarded([&] {
      ProgramSource source;
      for (v1::UploadProgramRequest request; reader->Read(&request);) {
        if (source.format == v1::PROGRAM_FORMAT_UNSPECIFIED) source.format = request.format();
        source.bytes += request.chunk();
        if (std::ssize(source.bytes) > kLargestGraphBytes) {
          Fail(ErrorKind::kTooLarge, "the graph passes {}; keep its weights as external data",
               FormatBytes(kLargestGraphBytes));
        }
      }
      RequireWhole(*context);
      *response = coordinator_.UploadProgram(source);
    });
  }

  Status UploadWeights(ServerContext* context, grpc::ServerReader<v1::UploadWeightsRequest>* reader,
                       v1::UploadWeightsResponse* response) override {
    return Guarded([&] {
      v1::UploadWeightsRequest request;
      *response = coordinator_.UploadWeights([&]() -> std::optional<std::string_view> {
        if (reader->Read(&request)) return request.chunk();
        RequireWhole(*context);
        return std::nullopt;
      });
    });
  }

  Status CheckWeights(ServerContext* /*context*/, const v1::CheckWeightsRequest* request,
                      v1::CheckWeightsResponse* response) override {
    return Guarded([&] { *response = coordinator_.CheckWeights(*request); });
  }

  Status Inspect(ServerContext* /*context*/, const v1::InspectRequest* request,
                 v1::Inspection* response) override {
    return Guarded([&] { coordinator_.Inspect(*request, *response); });
  }

  Status Measure(ServerContext* context, const v1::MeasureRequest* request,
                 grpc::ServerWriter<v1::MeasureResponse>* writer) override {
    return Guarded([&] {
      coordinator_.Measure(
          *request, [&] { return context->IsCancelled(); },
          [&](const v1::MeasureResponse& response) { writer->Write(response); });
      forecaster_.PrepareSoon();
    });
  }

  Status Run(ServerContext* context, const v1::RunRequest* request,
             grpc::ServerWriter<v1::RunResponse>* writer) override {
    return Guarded([&] {
      coordinator_.Run(
          *request, [&] { return context->IsCancelled(); },
          [&](const v1::RunResponse& response) { writer->Write(response); });
    });
  }

  Status Convert(ServerContext* context, const v1::ConvertRequest* request,
                 grpc::ServerWriter<v1::ConvertResponse>* writer) override {
    return Guarded([&] {
      coordinator_.Convert(
          *request, [&] { return context->IsCancelled(); },
          [&](const v1::ConvertResponse& response) { writer->Write(response); });
    });
  }

  Status Session(
      ServerContext* context,
      grpc::ServerReaderWriter<v1::SessionResponse, v1::SessionRequest>* stream) override {
    return Guarded([&] {
      coordinator_.Session([&](v1::SessionRequest& request) { return stream->Read(&request); },
                           context->peer().starts_with("unix"),
                           [&] { return context->IsCancelled(); },
                           [&](const v1::SessionResponse& response) { stream->Write(response); });
    });
  }

  Status Estimate(ServerContext* context, const v1::EstimateRequest* request,
                  v1::CostReport* response) override {
    return Guarded([&] {
      *response = forecaster_.Estimate(*request, [&] { return context->IsCancelled(); });
    });
  }

  Status EstimateBatch(ServerContext* context, const v1::EstimateBatchRequest* request,
                       v1::EstimateBatchResponse* response) override {
    return Guarded([&] {
      *response = forecaster_.EstimateBatch(*request, [&] { return context->IsCancelled(); });
    });
  }

  Status EstimateOp(ServerContext* /*context*/, const v1::EstimateOpRequest* request,
                    v1::OpCost* response) override {
    return Guarded([&] {
      v1::EstimateOpsRequest list;
      *list.add_ops() = *request;
      *response = forecaster_.EstimateOps(list).ops(0);
    });
  }

  Status EstimateOps(ServerContext* /*context*/, const v1::EstimateOpsRequest* request,
                     v1::EstimateOpsResponse* response) override {
    return Guarded([&] { *response = forecaster_.EstimateOps(*request); });
  }

  Status Rank(ServerContext* /*context*/, const v1::RankRequest* request,
              v1::RankResponse* response) override {
    return Guarded([&] { *response = forecaster_.Rank(*request); });
  }

  Status GetAccuracy(ServerContext* /*context*/, const v1::GetAccuracyRequest* request,
                     v1::GetAccuracyResponse* response) override {
    return Guarded([&] { *response = forecaster_.GetAccuracy(*request); });
  }

  Status Calibrate(ServerContext* context, const v1::CalibrateRequest* request,
                   grpc::ServerWriter<v1::CalibrateResponse>* writer) override {
    return Guarded([&] {
      forecaster_.Calibrate(
          *request, [&] { return context->IsCancelled(); },
          [&](const v1::CalibrateResponse& response) { writer->Write(response); });
    });
  }

  Status ImportRecords(ServerContext* /*context*/, const v1::ImportRecordsRequest* request,
                       v1::ImportRecordsResponse* response) override {
    return Guarded([&] { *response = forecaster_.Import(*request); });
  }

  Status ExportRecords(ServerContext* /*context*/, const v1::ExportRecordsRequest* request,
                       grpc::ServerWriter<v1::ExportRecordsResponse>* writer) override {
    return Guarded([&] {
      forecaster_.Export(
          *request, [&](const v1::ExportRecordsResponse& response) { writer->Write(response); });
    });
  }

  Status ListOps(ServerContext* /*context*/, const v1::ListOpsRequest* /*request*/,
                 v1::ListOpsResponse* response) override {
    return Guarded([&] { *response = costd::ListOps(); });
  }

  Status InferTypes(ServerContext* /*context*/, const v1::InferTypesRequest* request,
                    v1::InferTypesResponse* response) override {
    return Guarded([&] { *response = costd::InferTypes(*request); });
  }

  Status GetMeasurement(ServerContext* /*context*/, const v1::GetMeasurementRequest* request,
                        v1::CostReport* response) override {
    return Guarded([&] { *response = coordinator_.GetMeasurement(*request); });
  }

  Status LookupProgram(ServerContext* /*context*/, const v1::LookupProgramRequest* request,
                       v1::CostReport* response) override {
    return Guarded([&] { *response = coordinator_.LookupProgram(*request); });
  }

  Status LookupOp(ServerContext* /*context*/, const v1::LookupOpRequest* request,
                  v1::LookupOpResponse* response) override {
    return Guarded([&] { *response = coordinator_.store().LookupOp(*request); });
  }

  Status ListMeasurements(ServerContext* /*context*/, const v1::ListMeasurementsRequest* request,
                          v1::ListMeasurementsResponse* response) override {
    return Guarded([&] { *response = coordinator_.store().ListMeasurements(*request); });
  }

  Status ListDevices(ServerContext* /*context*/, const v1::ListDevicesRequest* /*request*/,
                     v1::ListDevicesResponse* response) override {
    return Guarded([&] {
      *response = coordinator_.ListDevices();
      forecaster_.DescribeDevices(*response);
    });
  }

  Status Diagnose(ServerContext* /*context*/, const v1::DiagnoseRequest* /*request*/,
                  v1::DiagnoseResponse* response) override {
    return Guarded([&] { *response = costd::Diagnose(); });
  }

  Status ImportStaticTable(ServerContext* /*context*/, const v1::ImportStaticTableRequest* request,
                           v1::ImportStaticTableResponse* response) override {
    return Guarded([&] { *response = coordinator_.store().static_tables().Import(*request); });
  }

  Status GetStaticRows(ServerContext* /*context*/, const v1::GetStaticRowsRequest* request,
                       v1::GetStaticRowsResponse* response) override {
    return Guarded([&] { *response = coordinator_.store().static_tables().Get(*request); });
  }

  Status ListStaticTables(ServerContext* /*context*/, const v1::ListStaticTablesRequest* request,
                          v1::ListStaticTablesResponse* response) override {
    return Guarded([&] { *response = coordinator_.store().static_tables().List(*request); });
  }

 private:
  Coordinator coordinator_;
  Forecaster forecaster_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeService(const ServerOptions& options) {
  return std::make_unique<Service>(options);
}

}  // namespace costd
