#pragma once

#include <condition_variable>
#include <functional>
#include <thread>

#include "costd/v1/estimate.pb.h"
#include "costd/v1/records.pb.h"
#include "server/coordinator.h"

namespace costd {

class Catalogue;
class Catalogues;

// Answers the API's requests about estimates and records, and knows nothing of gRPC. Thread-safe.
// Only calibrating and refining wait for a job.
class Forecaster {
 public:
  Forecaster(Coordinator& coordinator, const ServerOptions& options);
  Forecaster(const Forecaster&) = delete;
  Forecaster& operator=(const Forecaster&) = delete;
  ~Forecaster();

  v1::CostReport Estimate(const v1::EstimateRequest& request, const CancelCheck& cancelled);
  v1::EstimateBatchResponse EstimateBatch(const v1::EstimateBatchRequest& request,
                                          const CancelCheck& cancelled);
  v1::EstimateOpsResponse EstimateOps(const v1::EstimateOpsRequest& request);
  v1::RankResponse Rank(const v1::RankRequest& request);
  v1::GetAccuracyResponse GetAccuracy(const v1::GetAccuracyRequest& request);
  void Calibrate(const v1::CalibrateRequest& request, const CancelCheck& cancelled,
                 const std::function<void(const v1::CalibrateResponse&)>& reply);
  v1::ImportRecordsResponse Import(const v1::ImportRecordsRequest& request);
  void Export(const v1::ExportRecordsRequest& request,
              const std::function<void(const v1::ExportRecordsResponse&)>& reply);
  // Adds the sheets, and each device's number of records.
  void DescribeDevices(v1::ListDevicesResponse& response);

  // In a daemon, refits for this CPU in the background, so that the next estimate need not.
  void PrepareSoon();

 private:
  void Prepare();
  void PrepareWhenAsked(const std::stop_token& stop);
  v1::CostReport Price(const Catalogue& catalogue, const Program& source,
                       const v1::EstimateRequest& request);
  std::string Refine(const v1::EstimateRequest& request, const Program& source,
                     const CancelCheck& cancelled);

  Coordinator& coordinator_;
  std::unique_ptr<Catalogues> catalogues_;
  std::mutex mutex_;
  std::condition_variable_any asked_;
  bool stale_ = true;
  std::jthread preparer_;
};

}  // namespace costd
