#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

struct sqlite3;
struct sqlite3_stmt;

// A thin layer on SQLite's C API that throws costd's errors. Not thread-safe.
namespace costd::sqlite {

struct Blob {
  std::string_view bytes;
};

struct Null {};

// Bound to the `?`s of a statement, in order. Text and blobs are copied.
using Parameter = std::variant<int64_t, double, std::string_view, Blob, Null>;
using Parameters = std::initializer_list<Parameter>;

class Database;

class Rows {
 public:
  // Moves to the next row, if there is one.
  bool Next();
  // Runs the statement anew. Gives the first column of the one row that it may return.
  std::optional<int64_t> RunAgain(Parameters parameters);
  bool IsNull(int column) const;
  int64_t Int(int column) const;
  double Real(int column) const;
  // Text or a blob. Valid until Next.
  std::string_view Bytes(int column) const;

 private:
  friend class Database;
  Rows(const Database& database, sqlite3_stmt* statement);
  void BindAll(Parameters parameters);

  const Database& database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
};

class Database {
 public:
  // Creates the file if it is missing.
  explicit Database(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }

  // Any number of statements, without parameters.
  void Script(const std::string& sql);
  Rows Query(std::string_view sql, Parameters parameters = {});
  void Execute(std::string_view sql, Parameters parameters);
  // The first column of the first row, which must exist.
  int64_t QueryInt(std::string_view sql, Parameters parameters = {});
  // How many rows the last statement changed.
  int64_t changes() const;
  // Commits if `body` returns, and rolls back if it throws.
  void WriteTransaction(const std::function<void()>& body);
  void UseWriteAheadLog();
  // Ends a transaction, if one is open.
  void RollBack() noexcept;

 private:
  friend class Rows;
  void Check(int code) const;

  std::filesystem::path path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

}  // namespace costd::sqlite
