#include "cost/store/observation_table.h"

#include "base/error.h"
#include "cost/store/request_ids.h"

namespace costd {
namespace {

// From a row that starts with the workload, the time, the serving run and the training run.
StoredObservation ObservationOf(const sqlite::Rows& row) {
  StoredObservation observation{.time_us = row.Real(1)};
  if (!observation.workload.ParseFromString(row.Bytes(0)) ||
      (!row.Bytes(2).empty() && !observation.serving.emplace().ParseFromString(row.Bytes(2))) ||
      (!row.Bytes(3).empty() && !observation.training.emplace().ParseFromString(row.Bytes(3))))
    Fail(ErrorKind::kEnvironment, "the store has a damaged observation; run `costctl db check`");
  return observation;
}

}  // namespace

std::string StoredObservation::Digest() const {
  return DigestOf(workload) + (serving ? DigestOf(*serving) : "") +
         (training ? DigestOf(*training) : "");
}

int ObservationTable::Insert(sqlite::Database& database,
                             const std::vector<StoredObservation>& observations,
                             int64_t import_id) {
  int added = 0;
  for (const StoredObservation& observation : observations) {
    const auto& [workload, time_us, serving, training] = observation;
    const std::string run = serving ? serving->SerializeAsString() : "";
    const std::string plan = training ? training->SerializeAsString() : "";
    const std::string bytes = workload.SerializeAsString();
    sqlite::Rows row = database.Query(
        "INSERT OR IGNORE INTO observations (import_id, digest, device, engine, program_id, "
        "workload, time_us, serving, training) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, nullif(?, x''), nullif(?, x'')) RETURNING id",
        {import_id, observation.Digest(), workload.device(), workload.engine(),
         workload.program_id(), sqlite::Blob{bytes}, time_us, sqlite::Blob{run},
         sqlite::Blob{plan}});
    while (row.Next()) ++added;
  }
  return added;
}

std::vector<StoredObservation> ObservationTable::About(const Target& target, int count) {
  return Newest(target, count, Kind::kProgram);
}

std::vector<StoredObservation> ObservationTable::OfServing(const Target& target, int count) {
  return Newest(target, count, Kind::kServing);
}

std::vector<StoredObservation> ObservationTable::OfPlans(const Target& target, int count) {
  return Newest(target, count, Kind::kPlan);
}

std::vector<StoredObservation> ObservationTable::Newest(const Target& target, int count,
                                                        Kind kind) {
  const auto reader = connections_.Read();
  std::vector<StoredObservation> observations;
  // One that two imports have brought counts once.
  for (sqlite::Rows rows = reader->Query(
           "SELECT workload, time_us, serving, training FROM (SELECT max(id) AS newest, workload, "
           "time_us, serving, training FROM observations WHERE (device = ?1 OR engine = ?2) "
           "AND (serving IS NOT NULL) + 2 * (training IS NOT NULL) = ?4 GROUP BY digest, time_us "
           "ORDER BY device = ?1 DESC, engine = ?2 DESC, newest DESC LIMIT ?3) ORDER "
           "BY newest DESC",
           {target.device, target.engine, int64_t{count}, static_cast<int64_t>(kind)});
       rows.Next();) {
    observations.push_back(ObservationOf(rows));
  }
  return observations;
}

std::vector<std::pair<std::string, StoredObservation>> ObservationTable::AllByLabel() {
  const auto reader = connections_.Read();
  std::vector<std::pair<std::string, StoredObservation>> observations;
  for (sqlite::Rows rows =
           reader->Query("SELECT workload, time_us, serving, training, coalesce(nullif(label, ''), "
                         "CAST(import_id AS "
                         "TEXT)) FROM observations "
                         "JOIN imports ON imports.id = import_id WHERE serving IS NULL "
                         "AND training IS NULL ORDER BY observations.id");
       rows.Next();)
    observations.emplace_back(rows.Bytes(4), ObservationOf(rows));
  return observations;
}

}  // namespace costd
