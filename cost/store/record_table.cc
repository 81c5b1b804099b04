#include "cost/store/record_table.h"

#include <fmt/format.h>

namespace costd {
namespace {

// From the first four columns.
Target ReadTarget(const sqlite::Rows& row) {
  return {std::string(row.Bytes(0)), static_cast<int>(row.Int(1)), std::string(row.Bytes(2)),
          std::string(row.Bytes(3))};
}

}  // namespace

int RecordTable::Insert(const std::vector<Record>& records, Keys& keys) {
  sqlite::Rows insert = database_.Query(
      "INSERT OR IGNORE INTO records (target_id, kernel_id, time_us, run, impl, flops, "
      "footprint_bytes, label, disturbed, arithmetic_gflops, exchange_gb_per_s) "
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id");
  int added = 0;
  const Target* target = nullptr;
  int64_t target_id = 0;
  for (const Record& record : records) {
    if (target == nullptr || *target != record.target)
      target_id = keys.IdOf(*(target = &record.target));
    const KernelCall& kernel = record.kernel;
    if (insert.RunAgain({target_id, keys.IdOf(kernel), record.time_us, record.run, kernel.impl,
                         kernel.flops, kernel.footprint_bytes, record.label,
                         int64_t{record.disturbed}, record.state.arithmetic_gflops,
                         record.state.exchange_gb_per_s})) {
      ++added;
    }
  }
  return added;
}

int RecordTable::Add(const std::vector<Record>& records,
                     const std::map<std::string, std::string>& sheets) {
  const std::scoped_lock lock(mutex_);
  int added = 0;
  database_.WriteTransaction([&] {
    for (const auto& [device, json] : sheets)
      database_.Execute("INSERT OR REPLACE INTO device_sheets (device, sheet) VALUES (?, ?)",
                        {device, json});
    Keys keys(database_);
    added = Insert(records, keys);
  });
  return added;
}

RecordTable::Generation RecordTable::generation() {
  const std::scoped_lock lock(mutex_);
  sqlite::Rows row = database_.Query(
      "SELECT (SELECT max(id) FROM records), (SELECT max(id) FROM device_sheets), (SELECT count(*) "
      "FROM rooflines)");
  row.Next();
  return {row.Int(0), row.Int(1), row.Int(2)};
}

std::vector<Target> RecordTable::Targets() {
  const std::scoped_lock lock(mutex_);
  sqlite::Rows rows = database_.Query(
      "SELECT device, threads, engine, engine_version, (SELECT max(id) FROM records WHERE "
      "target_id = t.id) AS newest "
      "FROM targets t WHERE newest IS NOT NULL ORDER BY newest DESC");
  std::vector<Target> targets;
  while (rows.Next()) targets.push_back(ReadTarget(rows));
  return targets;
}

std::vector<Record> RecordTable::Select(std::string_view condition, sqlite::Parameters parameters) {
  sqlite::Rows rows = database_.Query(
      fmt::format("SELECT t.device, t.threads, t.engine, t.engine_version, k.op, "
                  "k.dtype, k.inputs, k.outputs, k.attrs, k.fused, "
                  "k.layout, r.impl, r.flops, r.footprint_bytes, r.time_us, r.run, "
                  "r.label, r.disturbed, r.id, r.arithmetic_gflops, r.exchange_gb_per_s "
                  "FROM records r JOIN targets t ON t.id = r.target_id JOIN "
                  "kernels k ON k.id = r.kernel_id WHERE {}",
                  condition),
      parameters);
  const auto text = [&](int column) { return std::string(rows.Bytes(column)); };
  std::vector<Record> records;
  while (rows.Next()) {
    records.push_back({ReadTarget(rows),
                       {text(4), text(5), text(6), text(7), text(8), text(9), text(10), text(11),
                        rows.Int(12), rows.Int(13)},
                       rows.Real(14),
                       text(15),
                       text(16),
                       rows.Int(17) != 0,
                       rows.Int(18),
                       {rows.Real(19), rows.Real(20)}});
  }
  return records;
}

std::vector<Record> RecordTable::NewestOf(const Target& target) {
  const std::scoped_lock lock(mutex_);
  return Select("r.target_id = ? ORDER BY r.id DESC LIMIT 100000",
                {FindTargetId(database_, target)});
}

std::vector<Record> RecordTable::Page(int64_t after_id, int count) {
  const std::scoped_lock lock(mutex_);
  return Select("r.id > ? ORDER BY r.id LIMIT ?", {after_id, count});
}

std::map<std::string, int64_t> RecordTable::CountsByDevice() {
  const std::scoped_lock lock(mutex_);
  sqlite::Rows rows = database_.Query(
      "SELECT device, count(*) FROM records r JOIN targets t ON t.id = r.target_id GROUP BY "
      "device");
  std::map<std::string, int64_t> counts;
  while (rows.Next()) counts.emplace(rows.Bytes(0), rows.Int(1));
  return counts;
}

int RecordTable::CountRuns(const std::string& label) {
  const std::scoped_lock lock(mutex_);
  return static_cast<int>(
      database_.QueryInt("SELECT count(DISTINCT run) FROM records WHERE label = ?", {label}));
}

std::vector<std::string> RecordTable::Sheets() {
  const std::scoped_lock lock(mutex_);
  sqlite::Rows rows = database_.Query("SELECT sheet FROM device_sheets ORDER BY device");
  std::vector<std::string> sheets;
  while (rows.Next()) sheets.emplace_back(rows.Bytes(0));
  return sheets;
}

std::vector<std::pair<Target, v1::Roofline>> RecordTable::Rooflines() {
  const std::scoped_lock lock(mutex_);
  sqlite::Rows rows = database_.Query(
      "SELECT device, threads, engine, engine_version, roofline FROM rooflines r JOIN targets t ON "
      "t.id = r.target_id ORDER BY t.id DESC");
  std::vector<std::pair<Target, v1::Roofline>> rooflines;
  while (rows.Next()) {
    if (v1::Roofline roofline;
        roofline.ParseFromString(rows.Bytes(4)) && !roofline.bandwidths().empty())
      rooflines.emplace_back(ReadTarget(rows), std::move(roofline));
  }
  return rooflines;
}

}  // namespace costd
