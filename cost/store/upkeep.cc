#include "cost/store/upkeep.h"

#include <cmath>
#include <fstream>
#include <random>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "cost/records/record.h"
#include "cost/store/operation_table.h"

namespace costd {
namespace {

void FindProblems(sqlite::Database& database, v1::CheckStoreResponse& response) {
  for (sqlite::Rows rows = database.Query("PRAGMA integrity_check(20)"); rows.Next();) {
    if (rows.Bytes(0) != "ok") response.add_problems(ValidUtf8(rows.Bytes(0)));
  }
  sqlite::Rows rows = database.Query(
      "SELECT count(*), \"table\", parent FROM pragma_foreign_key_check GROUP BY 2, 3");
  while (rows.Next()) {
    response.add_problems(ValidUtf8(fmt::format("{} rows of {} refer to {} that are missing",
                                                rows.Int(0), rows.Bytes(1), rows.Bytes(2))));
  }
}

int64_t Remove(sqlite::Database& database, std::string_view sql, sqlite::Parameters values = {}) {
  database.Execute(sql, values);
  return database.changes();
}

void RemoveOlder(sqlite::Database& database, int64_t unix_ms, v1::PruneStoreResponse& response) {
  constexpr std::string_view kSuperseded =
      "FROM measurements m WHERE created_unix_s * 1000 <= ?1 AND id != (SELECT id FROM "
      "measurements "
      "WHERE (program_id, workload, target_id) = (m.program_id, m.workload, m.target_id) "
      "ORDER BY disturbed, id DESC LIMIT 1)";
  response.set_record_count(Remove(
      database,
      fmt::format("DELETE FROM records AS r WHERE run IN (SELECT created_unix_s || '-' || id {}) "
                  "AND (SELECT count(*) FROM records WHERE kernel_id = r.kernel_id AND "
                  "target_id = r.target_id AND id > r.id AND NOT disturbed) >= ?2",
                  kSuperseded),
      {unix_ms, int64_t{kMostRepeats}}));
  response.set_measurement_count(Remove(
      database, fmt::format("DELETE FROM measurements WHERE id IN (SELECT id {})", kSuperseded),
      {unix_ms}));
  response.set_operation_count(
      Remove(database, "DELETE FROM operations WHERE ended_unix_ms <= ?", {unix_ms}));
}

}  // namespace

void BackUp(Connections& connections, const std::filesystem::path& folder,
            const std::function<void(std::string_view)>& write) {
  constexpr size_t kChunkBytes = 1 << 20;
  // The cache removes what a crash leaves under such a name.
  const std::filesystem::path file = std::filesystem::absolute(folder) /
                                     fmt::format("backup.{:08x}.partial", std::random_device()());
  CreateFolders(folder);
  std::error_code ignored;
  try {
    sqlite::Database(connections.path()).Execute("VACUUM INTO ?", {file.native()});
  } catch (...) {
    std::filesystem::remove(file, ignored);
    throw;
  }
  std::ifstream stream(file, std::ios::binary);
  std::filesystem::remove(file, ignored);
  for (std::string chunk(kChunkBytes, '\0'); stream.read(chunk.data(), kChunkBytes).gcount() > 0;)
    write(std::string_view(chunk).substr(0, stream.gcount()));
  if (!stream.eof()) FailOnFile("read", file);
}

v1::CheckStoreResponse Check(Connections& connections) {
  // A connection that has read before would check its own copies of the pages.
  sqlite::Database database(connections.path());
  v1::CheckStoreResponse response;
  response.set_version(static_cast<int>(database.QueryInt("PRAGMA user_version")));
  response.set_bytes(database.QueryInt("PRAGMA page_count") *
                     database.QueryInt("PRAGMA page_size"));
  try {
    FindProblems(database, response);
  } catch (const Error& error) {
    response.add_problems(ValidUtf8(error.what()));
  }
  if (!response.problems().empty()) return response;
  response.set_measurement_count(database.QueryInt("SELECT count(*) FROM measurements"));
  response.set_record_count(database.QueryInt("SELECT count(*) FROM records"));
  return response;
}

v1::PruneStoreResponse Prune(Connections& connections, const v1::PruneStoreRequest& request) {
  if (!request.has_older_than_seconds() && request.label().empty())
    BadInput("say what to remove, as in --older-than 90d, or with --label");
  if (!(request.older_than_seconds() >= 0)) BadInput("the age cannot be negative");
  v1::PruneStoreResponse response;
  connections.Write([&](sqlite::Database& database) {
    database.Script("SAVEPOINT whole");
    if (request.has_older_than_seconds()) {
      const double age_ms = 1000 * std::min(request.older_than_seconds(), 1e12);
      RemoveOlder(database, NowUnixMs() - std::llround(age_ms), response);
    }
    if (!request.label().empty()) {
      response.set_record_count(
          response.record_count() +
          Remove(database, "DELETE FROM records WHERE label = ?", {request.label()}));
      response.set_run_count(
          Remove(database, "DELETE FROM bench_runs WHERE label = ?", {request.label()}));
    }
    response.set_program_count(Remove(
        database,
        "DELETE FROM programs WHERE id NOT IN (SELECT program_id FROM measurements UNION "
        "SELECT program_id FROM program_names UNION SELECT program_id FROM operation_requests)"));
    database.Script(
        "DELETE FROM kernels WHERE id NOT IN (SELECT kernel_id FROM records UNION SELECT kernel_id "
        "FROM kernel_times); UPDATE state SET prunes = prunes + 1");
    Revise(database);
    if (request.dry_run()) database.Script("ROLLBACK TO whole");
  });
  return response;
}

}  // namespace costd
