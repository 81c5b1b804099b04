#pragma once

#include <functional>
#include <string>

#include "cost/store/blob_cache.h"
#include "cost/store/store.h"
#include "costd/v1/device.pb.h"
#include "costd/v1/execution.pb.h"
#include "costd/v1/inspect.pb.h"
#include "runtime/ir/program.h"
#include "server/options.h"
#include "server/worker_process.h"

namespace costd {

// Answers the API's requests from the store, the cache and workers, and knows nothing of gRPC.
// Thread-safe. Jobs take turns; nothing else waits for one.
class Coordinator {
 public:
  explicit Coordinator(const ServerOptions& options);

  v1::UploadProgramResponse UploadProgram(const ProgramSource& source);
  v1::UploadWeightsResponse UploadWeights(const ChunkSource& next);
  v1::CheckWeightsResponse CheckWeights(const v1::CheckWeightsRequest& request);

  void Inspect(const v1::InspectRequest& request, v1::Inspection& inspection);
  void Measure(const v1::MeasureRequest& request, const CancelCheck& cancelled,
               const std::function<void(const v1::MeasureResponse&)>& reply);
  void Run(const v1::RunRequest& request, const CancelCheck& cancelled,
           const std::function<void(const v1::RunResponse&)>& reply);

  void Convert(const v1::ConvertRequest& request, const CancelCheck& cancelled,
               const std::function<void(const v1::ConvertResponse&)>& reply);
  // Answers requests until `next` gives false. Only a client that is `local` may share memory.
  void Session(const std::function<bool(v1::SessionRequest&)>& next, bool local,
               const CancelCheck& cancelled,
               const std::function<void(const v1::SessionResponse&)>& reply);
  v1::CostReport GetMeasurement(const v1::GetMeasurementRequest& request);
  v1::CostReport LookupProgram(const v1::LookupProgramRequest& request);
  v1::ListDevicesResponse ListDevices();

  const std::filesystem::path& cache_folder() const { return cache_folder_; }
  Store& store() { return store_; }
  // The workload's program, as a training step if it asks for one.
  std::shared_ptr<const Program> Imported(const v1::Workload& workload);
  internal::Job MakeJob(const v1::Workload& workload, const Target& target);
  // Runs a job that measures, and gives its report without storing it.
  v1::CostReport Sample(internal::Job& job, const CancelCheck& cancelled,
                        const std::function<void(const v1::MeasureResponse&)>& on_event = {});
  int64_t MemoryLimit() const;

 private:
  struct Upload {
    std::string id;
    std::shared_ptr<const Program> program;
  };

  ProgramSource FindProgram(const std::string& id);
  void Execute(internal::Job& job, const CancelCheck& cancelled, const EventSink& on_event) const;

  ServerOptions options_;
  Store store_;
  std::filesystem::path cache_folder_;
  BlobCache cache_;
  // A question nearly always follows its upload, and need not import the graph again.
  std::mutex newest_mutex_;
  Upload newest_;
};

}  // namespace costd
