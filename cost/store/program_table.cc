#include "cost/store/program_table.h"

#include <algorithm>
#include <cctype>
#include <ctime>

#include "base/error.h"
#include "cost/store/request_ids.h"
#include "cost/store/rows.h"

namespace costd {
namespace {

constexpr std::string_view kSelectNames =
    "SELECT name, workload, created_unix_s FROM program_names";

v1::RegisteredProgram ReadNamed(const sqlite::Rows& row) {
  v1::RegisteredProgram program;
  program.set_name(row.Bytes(0));
  ReadMessage(row.Bytes(1), *program.mutable_workload());
  program.mutable_create_time()->set_seconds(row.Int(2));
  return program;
}

std::optional<v1::RegisteredProgram> FindNamed(sqlite::Database& database,
                                               const std::string& name) {
  sqlite::Rows row = database.Query(fmt::format("{} WHERE name = ?", kSelectNames), {name});
  return row.Next() ? std::optional(ReadNamed(row)) : std::nullopt;
}

[[noreturn]] void FailToFind(const std::string& name) {
  Fail(ErrorKind::kNotFound,
       "no program is registered as '{}'; `costctl programs list` shows those that are", name);
}

void RequireName(const std::string& name) {
  constexpr size_t kLongestName = 200;
  constexpr std::string_view kMarks = "-_./:";
  const auto fits = [&](unsigned char letter) {
    return std::isalnum(letter) != 0 || kMarks.find(letter) != std::string_view::npos;
  };
  if (name.empty() || name.size() > kLongestName || !std::ranges::all_of(name, fits))
    BadInput("a program's name must be 1 to {} letters, digits and '{}'", kLongestName, kMarks);
}

}  // namespace

void ProgramTable::Insert(sqlite::Database& database, const std::string& id,
                          const ProgramSource& source) {
  database.Execute("INSERT OR IGNORE INTO programs (id, format, source) VALUES (?, ?, ?)",
                   {id, int64_t{source.format}, sqlite::Blob{source.bytes}});
}

std::optional<ProgramSource> ProgramTable::Find(const std::string& id) {
  const auto reader = connections_.Read();
  sqlite::Rows row = reader->Query("SELECT format, source FROM programs WHERE id = ?", {id});
  if (!row.Next()) return std::nullopt;
  return ProgramSource{static_cast<v1::ProgramFormat>(row.Int(0)), std::string(row.Bytes(1))};
}

void ProgramTable::Register(const v1::RegisterProgramRequest& request,
                            const ProgramSource& source) {
  RequireName(request.name());
  v1::Workload workload = request.workload();
  workload.clear_weights();
  workload.clear_program_name();
  connections_.Write([&](sqlite::Database& database) {
    if (const std::optional<v1::RegisteredProgram> old = FindNamed(database, request.name())) {
      if (DigestOf(old->workload()) == DigestOf(workload)) return;
      if (!request.replace())
        BadInput("'{}' names something else already; pick another name, or add --replace",
                 request.name());
    }
    Insert(database, workload.program_id(), source);
    database.Execute("INSERT OR REPLACE INTO program_names VALUES (?, ?, ?, ?)",
                     {request.name(), workload.program_id(),
                      sqlite::Blob{workload.SerializeAsString()}, int64_t{std::time(nullptr)}});
    Revise(database);
  });
}

void ProgramTable::Unregister(const std::string& name) {
  connections_.Write([&](sqlite::Database& database) {
    database.Execute("DELETE FROM program_names WHERE name = ?", {name});
    if (database.changes() == 0) FailToFind(name);
    Revise(database);
  });
}

v1::RegisteredProgram ProgramTable::Named(const std::string& name) {
  std::optional<v1::RegisteredProgram> program = FindNamed(*connections_.Read(), name);
  if (!program) FailToFind(name);
  return std::move(*program);
}

std::vector<v1::RegisteredProgram> ProgramTable::AllNamed() {
  const auto reader = connections_.Read();
  std::vector<v1::RegisteredProgram> programs;
  for (sqlite::Rows rows = reader->Query(fmt::format("{} ORDER BY name", kSelectNames));
       rows.Next();)
    programs.push_back(ReadNamed(rows));
  return programs;
}

}  // namespace costd
