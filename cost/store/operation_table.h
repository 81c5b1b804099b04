#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "cost/store/program_table.h"
#include "costd/v1/operation.pb.h"

namespace costd {

inline bool HasEnded(const v1::Operation& operation) {
  return operation.state() > v1::OPERATION_STATE_RUNNING;
}

// The queue of measurements, and how each ended. Thread-safe, also between processes.
class OperationTable {
 public:
  struct Work {
    int64_t id = 0;
    v1::MeasureRequest request;
  };

  explicit OperationTable(Connections& connections) : connections_(connections) {}

  // The operation that this very request gave before, if it has an id.
  std::optional<int64_t> FindEarlier(const v1::SubmitMeasurementRequest& request);
  // Returns its id. `admit` may refuse a new one, given how many are queued.
  int64_t Submit(const v1::SubmitMeasurementRequest& request, const ProgramSource& source,
                 const std::function<void(int64_t queued)>& admit);
  // Without its report. Throws if there is none.
  v1::Operation Get(int64_t id);
  v1::ListOperationsResponse List(const v1::ListOperationsRequest& request);
  int64_t CountQueued();
  // The ids of the weights that unfinished ones need.
  std::set<std::string> NeededWeights();

  // Of the unfinished one that goes first.
  std::optional<int> NextPriority();
  // Marks that one as running. Only for the holder of the turn, who thereby knows that any other
  // which is marked so was cut short.
  std::optional<Work> StartNext();
  // Fails those that are past their deadlines. Returns whether there were any.
  bool Expire();

  // These leave alone one that has ended.
  void Requeue(int64_t id);
  void Cancel(int64_t id);
  void MarkFailed(int64_t id, int code, const std::string& message);
  // Within the transaction that stores the measurement, which it aborts for one that has ended.
  static void MarkSucceeded(sqlite::Database& database, int64_t id, int64_t measurement_id);

 private:
  Connections& connections_;
};

int64_t NowUnixMs();

}  // namespace costd
