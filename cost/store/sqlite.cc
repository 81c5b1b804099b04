#include "cost/store/sqlite.h"

#include <sqlite3.h>

#include "base/error.h"

namespace costd::sqlite {
namespace {

constexpr int kBusyTimeoutMs = 30000;

// SQLite reads a null pointer as NULL, even with a length of 0.
const char* NotNull(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }

int Bind(sqlite3_stmt* statement, int position, const Parameter& parameter) {
  if (std::holds_alternative<Null>(parameter)) return sqlite3_bind_null(statement, position);
  if (const auto* integer = std::get_if<int64_t>(&parameter)) {
    return sqlite3_bind_int64(statement, position, *integer);
  }
  if (const auto* real = std::get_if<double>(&parameter)) {
    return sqlite3_bind_double(statement, position, *real);
  }
  if (const auto* text = std::get_if<std::string_view>(&parameter)) {
    return sqlite3_bind_text64(statement, position, NotNull(*text), text->size(), SQLITE_TRANSIENT,
                               SQLITE_UTF8);
  }
  const std::string_view bytes = std::get<Blob>(parameter).bytes;
  return sqlite3_bind_blob64(statement, position, NotNull(bytes), bytes.size(), SQLITE_TRANSIENT);
}

std::string_view FixFor(int code) {
  if (code == SQLITE_FULL || code == SQLITE_IOERR) return "; free some room on its disk";
  if (code == SQLITE_CORRUPT) return "; restore it from a backup";
  return code == SQLITE_BUSY ? "; another program is writing to it, so try again" : "";
}

}  // namespace

Rows::Rows(const Database& database, sqlite3_stmt* statement)
    : database_(database), statement_(statement, sqlite3_finalize) {}

bool Rows::Next() {
  const int code = sqlite3_step(statement_.get());
  if (code != SQLITE_ROW && code != SQLITE_DONE) database_.Check(code);
  return code == SQLITE_ROW;
}

void Rows::BindAll(Parameters parameters) {
  for (int position = 1; const Parameter& parameter : parameters)
    database_.Check(Bind(statement_.get(), position++, parameter));
}

std::optional<int64_t> Rows::RunAgain(Parameters parameters) {
  BindAll(parameters);
  const std::optional<int64_t> result = Next() ? std::optional(Int(0)) : std::nullopt;
  database_.Check(sqlite3_reset(statement_.get()));
  return result;
}

bool Rows::IsNull(int column) const {
  return sqlite3_column_type(statement_.get(), column) == SQLITE_NULL;
}

int64_t Rows::Int(int column) const { return sqlite3_column_int64(statement_.get(), column); }
double Rows::Real(int column) const { return sqlite3_column_double(statement_.get(), column); }

std::string_view Rows::Bytes(int column) const {
  const void* data = sqlite3_column_blob(statement_.get(), column);
  return {static_cast<const char*>(data),
          static_cast<size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

Database::Database(std::filesystem::path path)
    : path_(std::move(path)), handle_(nullptr, sqlite3_close) {
  sqlite3* handle = nullptr;
  // Absolute, so that no name is taken for a URI or for ":memory:".
  const int code = sqlite3_open(std::filesystem::absolute(path_).c_str(), &handle);
  handle_.reset(handle);
  Check(code);
  Check(sqlite3_busy_timeout(handle, kBusyTimeoutMs));
}

void Database::Check(int code) const {
  if (code == SQLITE_OK) return;
  if (code == SQLITE_NOTADB) {
    BadInput("'{}' is not a costd store; name another file with --db", path_.string());
  }
  Fail(code == SQLITE_CANTOPEN ? ErrorKind::kBadInput : ErrorKind::kEnvironment,
       "cannot use the store '{}': {}{}", path_.string(), sqlite3_errmsg(handle_.get()),
       FixFor(code));
}

void Database::Script(const std::string& sql) {
  Check(sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

Rows Database::Query(std::string_view sql, Parameters parameters) {
  sqlite3_stmt* statement = nullptr;
  Check(sqlite3_prepare_v2(handle_.get(), sql.data(), static_cast<int>(sql.size()), &statement,
                           nullptr));
  Rows rows(*this, statement);
  rows.BindAll(parameters);
  return rows;
}

void Database::Execute(std::string_view sql, Parameters parameters) {
  Query(sql, parameters).Next();
}

int64_t Database::QueryInt(std::string_view sql, Parameters parameters) {
  Rows rows = Query(sql, parameters);
  if (!rows.Next()) Fail(ErrorKind::kInternal, "no result from: {}", sql);
  return rows.Int(0);
}

void Database::WriteTransaction(const std::function<void()>& body) {
  Script("BEGIN IMMEDIATE");
  try {
    body();
    Script("COMMIT");
  } catch (...) {
    RollBack();
    throw;
  }
}

void Database::RollBack() noexcept {
  // Fails harmlessly where SQLite has rolled back by itself.
  sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

int64_t Database::changes() const { return sqlite3_changes64(handle_.get()); }

void Database::UseWriteAheadLog() {
  // Changing the journal mode ignores the busy timeout.
  constexpr int kPauseMs = 10;
  int code = SQLITE_BUSY;
  for (int waited = 0; code == SQLITE_BUSY && waited < kBusyTimeoutMs; waited += kPauseMs) {
    if (waited > 0) sqlite3_sleep(kPauseMs);
    code = sqlite3_exec(handle_.get(), "PRAGMA journal_mode = WAL", nullptr, nullptr, nullptr);
  }
  Check(code);
}

}  // namespace costd::sqlite
