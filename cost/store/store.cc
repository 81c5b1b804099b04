#include "cost/store/store.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "cost/records/messages.h"
#include "cost/store/migrations.h"
#include "cost/store/rows.h"

namespace costd {
namespace {

// Rows come newest first, and a token is the id of the first row of the next page.
struct Page {
  int64_t size;
  int64_t first_id;
};

template <typename Request>
Page PageOf(const Request& request) {
  constexpr int kDefaultSize = 50;
  constexpr int kLargestSize = 1000;
  const std::optional<int64_t> first_id = request.page_token().empty()
                                              ? std::numeric_limits<int64_t>::max()
                                              : ParseInt(request.page_token());
  if (!first_id || request.page_size() < 0) {
    BadInput("page_size cannot be negative, and page_token must come from an earlier reply");
  }
  return {request.page_size() == 0 ? kDefaultSize : std::min(request.page_size(), kLargestSize),
          *first_id};
}

std::filesystem::path WithFolder(std::filesystem::path file) {
  CreateFolders(file.parent_path());
  return file;
}

}  // namespace

Store::Store(const std::filesystem::path& path) : database_(WithFolder(path)) {
  Migrate(database_);
  database_.UseWriteAheadLog();
  database_.Script("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL");
}

int64_t Store::AddMeasurement(const v1::CostReport& report, const ProgramSource& source) {
  const std::scoped_lock lock(mutex_);
  int64_t id = 0;
  database_.WriteTransaction([&] {
    Keys keys(database_);
    database_.Execute("INSERT OR IGNORE INTO programs (id, format, source) VALUES (?, ?, ?)",
                      {report.program_id(), int64_t{source.format}, sqlite::Blob{source.bytes}});
    const v1::Interval& total = report.time_us();
    id = database_.QueryInt(
        "INSERT INTO measurements (target_id, program_id, workload, name, created_unix_s, time_us, "
        "low_us, high_us, samples_us, details, disturbed) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
        {keys.IdOf(TargetOf(report)), report.program_id(), report.workload(), report.name(),
         report.create_time().seconds(), total.value(), total.low(), total.high(),
         SamplesBlob(report.samples_us()), sqlite::Blob{DetailsOf(report)},
         int64_t{report.conditions().disturbed()}});
    for (const v1::OpCost& op : report.ops()) {
      const v1::Interval& time = op.time_us();
      database_.Execute(
          "INSERT INTO kernel_times (measurement_id, kernel_id, type, impl, time_us, low_us, "
          "high_us, samples_us, details) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
          {id, keys.IdOf(CallOf(op.signature())), op.type(), op.impl(), time.value(), time.low(),
           time.high(), SamplesBlob(op.samples_us()), sqlite::Blob{DetailsOf(op)}});
    }
    records_.Insert(RecordsOf(report, fmt::format("{}-{}", report.create_time().seconds(), id),
                              fmt::format("measurement {}", id)),
                    keys);
  });
  return id;
}

std::optional<ProgramSource> Store::FindProgram(const std::string& program_id) {
  const std::scoped_lock lock(mutex_);
  sqlite::Rows row =
      database_.Query("SELECT format, source FROM programs WHERE id = ?", {program_id});
  if (!row.Next()) return std::nullopt;
  return ProgramSource{static_cast<v1::ProgramFormat>(row.Int(0)), std::string(row.Bytes(1))};
}

std::optional<v1::CostReport> Store::FindMeasurement(int64_t id) {
  const std::scoped_lock lock(mutex_);
  sqlite::Rows row = database_.Query(
      fmt::format("SELECT {} FROM measurements m JOIN targets t ON t.id = m.target_id "
                  "WHERE m.id = ?",
                  kReportColumns),
      {id});
  if (!row.Next()) return std::nullopt;
  v1::CostReport report = ReadReport(row);
  sqlite::Rows ops = database_.Query(
      fmt::format("SELECT {} FROM kernel_times o JOIN kernels k ON k.id = o.kernel_id "
                  "WHERE o.measurement_id = ? ORDER BY o.id",
                  kOpColumns),
      {id});
  while (ops.Next()) *report.add_ops() = ReadOp(ops);
  return report;
}

std::optional<int64_t> Store::FindNewestId(const std::string& program_id,
                                           const std::string& workload, const Target& target) {
  const std::scoped_lock lock(mutex_);
  sqlite::Rows row = database_.Query(
      "SELECT id FROM measurements WHERE program_id = ? AND workload = ? AND target_id = ? "
      "ORDER BY disturbed, id DESC LIMIT 1",
      {program_id, workload, FindTargetId(database_, target)});
  if (!row.Next()) return std::nullopt;
  return row.Int(0);
}

std::vector<v1::CostReport> Store::RecentCleanMeasurements(const Target& target) {
  const std::scoped_lock lock(mutex_);
  sqlite::Rows rows = database_.Query(
      fmt::format("SELECT {} FROM measurements m JOIN targets t ON t.id = m.target_id "
                  "WHERE m.target_id = ? AND NOT m.disturbed ORDER BY m.id DESC LIMIT 200",
                  kReportColumns),
      {FindTargetId(database_, target)});
  std::vector<v1::CostReport> reports;
  while (rows.Next()) reports.push_back(ReadReport(rows));
  return reports;
}

TargetFacts Store::FindFacts(const Target& target) {
  const std::scoped_lock lock(mutex_);
  const int64_t id = FindTargetId(database_, target);
  TargetFacts facts;
  sqlite::Rows row = database_.Query("SELECT roofline FROM rooflines WHERE target_id = ?", {id});
  if (row.Next() && !facts.roofline.emplace().ParseFromString(row.Bytes(0))) facts.roofline.reset();
  sqlite::Rows rows =
      database_.Query("SELECT signature, variant FROM kernel_choices WHERE target_id = ?", {id});
  while (rows.Next()) facts.variants.emplace(rows.Bytes(0), rows.Bytes(1));
  return facts;
}

void Store::AddFacts(const Target& target, const TargetFacts& facts) {
  if (!facts.roofline && facts.variants.empty()) return;
  const std::scoped_lock lock(mutex_);
  database_.WriteTransaction([&] {
    const int64_t id = Keys(database_).IdOf(target);
    if (facts.roofline) {
      database_.Execute("INSERT OR REPLACE INTO rooflines VALUES (?, ?)",
                        {id, sqlite::Blob{facts.roofline->SerializeAsString()}});
    }
    for (const auto& [signature, variant] : facts.variants)
      database_.Execute("INSERT OR IGNORE INTO kernel_choices VALUES (?, ?, ?)",
                        {id, signature, variant});
  });
}

v1::ListMeasurementsResponse Store::ListMeasurements(const v1::ListMeasurementsRequest& request) {
  const Page page = PageOf(request);
  const std::scoped_lock lock(mutex_);
  sqlite::Rows rows = database_.Query(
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
  const std::scoped_lock lock(mutex_);
  sqlite::Rows rows = database_.Query(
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
  const std::scoped_lock lock(mutex_);
  sqlite::Rows rows = database_.Query(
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
