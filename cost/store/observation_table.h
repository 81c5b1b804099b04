#pragma once

#include <optional>
#include <vector>

#include "cost/records/record.h"
#include "cost/store/connections.h"
#include "costd/v1/execution.pb.h"
#include "costd/v1/plan.pb.h"
#include "costd/v1/serving.pb.h"

namespace costd {

struct StoredObservation {
  // With its device and engine as the store spells them.
  v1::Workload workload;
  double time_us = 0;
  // Both are absent for one run of a program.
  std::optional<v1::ServingRun> serving;
  std::optional<v1::TrainingRun> training;

  // Of all but its time.
  std::string Digest() const;
};

// Whole runs with their measured totals. Each belongs to an import. Thread-safe.
class ObservationTable {
 public:
  explicit ObservationTable(Connections& connections) : connections_(connections) {}

  // Within the caller's transaction. Returns how many were new.
  static int Insert(sqlite::Database& database, const std::vector<StoredObservation>& observations,
                    int64_t import_id);

  // At most that many of a target's device or engine, the newest first. Those of both are taken
  // before those of the device alone, and those before the engine's.
  std::vector<StoredObservation> About(const Target& target, int count);
  // The same for those of serving and of plans, which the other two leave out.
  std::vector<StoredObservation> OfServing(const Target& target, int count);
  std::vector<StoredObservation> OfPlans(const Target& target, int count);
  // The oldest first, each with the label of its import, or else that import's id.
  std::vector<std::pair<std::string, StoredObservation>> AllByLabel();

 private:
  enum class Kind : uint8_t { kProgram, kServing, kPlan };

  std::vector<StoredObservation> Newest(const Target& target, int count, Kind kind);

  Connections& connections_;
};

}  // namespace costd
