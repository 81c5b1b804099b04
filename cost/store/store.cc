#include "cost/store/store.h"

#include "base/error.h"
#include "cost/records/messages.h"
#include "cost/store/page.h"
#include "cost/store/rows.h"

namespace costd {

namespace {

int64_t InsertMeasurement(sqlite::Database& database, const v1::CostReport& report) {
  Keys keys(database);
  const v1::Interval& total = report.time_us();
  const int64_t id = database.QueryInt(
      "INSERT INTO measurements (target_id, program_id, workload, name, created_unix_s, time_us, "
      "low_us, high_us, samples_us, details, disturbed) "
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
      {keys.IdOf(TargetOf(report)), report.program_id(), report.workload(), report.name(),
       report.create_time().seconds(), total.value(), total.low(), total.high(),
       SamplesBlob(report.samples_us()), sqlite::Blob{DetailsOf(report)},
       int64_t{report.conditions().disturbed()}});
  sqlite::Rows insert = database.Query(
      "INSERT INTO kernel_times (measurement_id, kernel_id, type, impl, time_us, low_us, "
      "high_us, samples_us, details) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)");
  for (const v1::OpCost& op : report.ops()) {
    const v1::Interval& time = op.time_us();
    insert.RunAgain({id, keys.IdOf(CallOf(op.signature())), op.type(), op.impl(), time.value(),
                     time.low(), time.high(), SamplesBlob(op.samples_us()),
                     sqlite::Blob{DetailsOf(op)}});
  }
  RecordTable::Insert(database, keys,
                      RecordsOf(report, fmt::format("{}-{}", report.create_time().seconds(), id),
                                fmt::format("measurement {}", id)));
  Revise(database);
  return id;
}

}  // namespace

int64_t Store::AddMeasurement(const v1::CostReport& report, const ProgramSource& source,
                              const Requester& requester) {
  std::optional<int64_t> id;
  connections_.Write([&](sqlite::Database& database) {
    id = requester.request.FindResult(database);
    if (id) return;
    ProgramTable::Insert(database, report.program_id(), source);
    id = InsertMeasurement(database, report);
    requester.request.RememberMeasurement(database, *id);
    if (requester.operation_id != 0)
      OperationTable::MarkSucceeded(database, requester.operation_id, *id);
  });
  return id.value();
}

std::optional<v1::CostReport> Store::FindMeasurement(int64_t id) {
  const auto reader = connections_.Read();
  sqlite::Rows row = reader->Query(
      fmt::format("SELECT {} FROM measurements m JOIN targets t ON t.id = m.target_id "
                  "WHERE m.id = ?",
                  kReportColumns),
      {id});
  if (!row.Next()) return std::nullopt;
  v1::CostReport report = ReadReport(row);
  sqlite::Rows ops = reader->Query(
      fmt::format("SELECT {} FROM kernel_times o JOIN kernels k ON k.id = o.kernel_id "
                  "WHERE o.measurement_id = ? ORDER BY o.id",
                  kOpColumns),
      {id});
  while (ops.Next()) *report.add_ops() = ReadOp(ops);
  return report;
}

std::optional<int64_t> Store::FindNewestId(const std::string& program_id,
                                           const std::string& workload, const Target& target) {
  const auto reader = connections_.Read();
  sqlite::Rows row = reader->Query(
      "SELECT id FROM measurements WHERE program_id = ? AND workload = ? AND target_id = ? "
      "ORDER BY disturbed, id DESC LIMIT 1",
      {program_id, workload, FindTargetId(*reader, target)});
  if (!row.Next()) return std::nullopt;
  return row.Int(0);
}

std::vector<v1::CostReport> Store::RecentCleanMeasurements(const Target& target) {
  const auto reader = connections_.Read();
  sqlite::Rows rows = reader->Query(
      fmt::format("SELECT {} FROM measurements m JOIN targets t ON t.id = m.target_id "
                  "WHERE m.target_id = ? AND NOT m.disturbed ORDER BY m.id DESC LIMIT 200",
                  kReportColumns),
      {FindTargetId(*reader, target)});
  std::vector<v1::CostReport> reports;
  while (rows.Next()) reports.push_back(ReadReport(rows));
  return reports;
}

TargetFacts Store::FindFacts(const Target& target) {
  const auto reader = connections_.Read();
  const int64_t id = FindTargetId(*reader, target);
  TargetFacts facts;
  sqlite::Rows row = reader->Query("SELECT roofline FROM rooflines WHERE target_id = ?", {id});
  if (row.Next() && !facts.roofline.emplace().ParseFromString(row.Bytes(0))) facts.roofline.reset();
  sqlite::Rows rows =
      reader->Query("SELECT signature, variant FROM kernel_choices WHERE target_id = ?", {id});
  while (rows.Next()) facts.variants.emplace(rows.Bytes(0), rows.Bytes(1));
  return facts;
}

void Store::AddFacts(const Target& target, const TargetFacts& facts) {
  if (!facts.roofline && facts.variants.empty()) return;
  connections_.Write([&](sqlite::Database& database) {
    const int64_t id = Keys(database).IdOf(target);
    if (facts.roofline) {
      database.Execute("INSERT OR REPLACE INTO rooflines VALUES (?, ?)",
                       {id, sqlite::Blob{facts.roofline->SerializeAsString()}});
    }
    for (const auto& [signature, variant] : facts.variants)
      database.Execute("INSERT OR IGNORE INTO kernel_choices VALUES (?, ?, ?)",
                       {id, signature, variant});
    Revise(database);
  });
}

std::vector<Target> Store::AllTargets() {
  const auto reader = connections_.Read();
  std::vector<Target> targets;
  sqlite::Rows rows = reader->Query("SELECT device, threads, engine, engine_version FROM targets");
  while (rows.Next()) targets.push_back(ReadTarget(rows));
  return targets;
}

v1::ListMeasurementsResponse Store::ListMeasurements(const v1::ListMeasurementsRequest& request) {
  const Page page = PageOf(request);
  const auto reader = connections_.Read();
  sqlite::Rows rows = reader->Query(
      fmt::format("SELECT {} FROM measurements m JOIN targets t ON t.id = m.target_id "
                  "WHERE ?1 IN ('', m.program_id) AND m.id <= ?2 ORDER BY m.id DESC LIMIT ?3",
                  kReportColumns),
      {request.program_id(), page.first_id, page.size + 1});
  v1::ListMeasurementsResponse response;
  while (rows.Next()) {
    v1::CostReport report = ReadReport(rows);
    report.clear_samples_us();
    if (response.measurements_size() == page.size) {
      response.set_next_page_token(std::to_string(report.id()));
    } else {
      *response.add_measurements() = std::move(report);
    }
  }
  return response;
}

v1::LookupOpResponse Store::LookupOp(const v1::LookupOpRequest& request) {
  if (request.op().empty()) BadInput("name the op to look up, such as Conv");
  const Page page = PageOf(request);
  const auto reader = connections_.Read();
  sqlite::Rows rows = reader->Query(
      fmt::format("SELECT {}, o.id, m.id, t.device, t.threads, t.engine, t.engine_version, "
                  "m.disturbed FROM kernel_times o JOIN kernels k ON k.id = o.kernel_id "
                  "JOIN measurements m ON m.id = o.measurement_id "
                  "JOIN targets t ON t.id = m.target_id "
                  "WHERE lower(?1) IN (lower(o.type), lower(k.op)) "
                  "AND (?2 = '' OR instr(k.inputs || ';', ?2 || ';') = 1) "
                  "AND ?3 IN ('', m.program_id) AND o.id <= ?4 ORDER BY o.id DESC LIMIT ?5",
                  kOpColumns),
      {request.op(), request.inputs(), request.program_id(), page.first_id, page.size + 1});
  v1::LookupOpResponse response;
  while (rows.Next()) {
    if (response.records_size() == page.size) {
      response.set_next_page_token(std::to_string(rows.Int(kOpColumnCount)));
      break;
    }
    v1::OpRecord& record = *response.add_records();
    *record.mutable_op() = ReadOp(rows);
    if (!request.include_samples()) record.mutable_op()->clear_samples_us();
    record.set_measurement_id(rows.Int(kOpColumnCount + 1));
    record.set_device(rows.Bytes(kOpColumnCount + 2));
    record.set_threads(static_cast<int>(rows.Int(kOpColumnCount + 3)));
    record.set_engine(rows.Bytes(kOpColumnCount + 4));
    record.set_engine_version(rows.Bytes(kOpColumnCount + 5));
    record.set_disturbed(rows.Int(kOpColumnCount + 6) != 0);
  }
  return response;
}

std::vector<v1::StoredDevice> Store::ListDevices() {
  const auto reader = connections_.Read();
  sqlite::Rows rows = reader->Query(
      "SELECT device, count(*) FROM measurements m JOIN targets t ON t.id = m.target_id "
      "GROUP BY device ORDER BY device");
  std::vector<v1::StoredDevice> devices;
  while (rows.Next()) {
    devices.emplace_back().set_fingerprint(rows.Bytes(0));
    devices.back().set_measurement_count(rows.Int(1));
  }
  return devices;
}

}  // namespace costd
