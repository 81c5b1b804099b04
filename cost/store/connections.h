#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "cost/store/sqlite.h"

namespace costd {

// The ways into a store's file: one for writing, and one for each reader, so that no read waits for
// a write. Thread-safe.
class Connections {
 public:
  // Sees one state of the store for as long as it lives. Its rows must go first.
  class Reader {
   public:
    explicit Reader(Connections& owner);
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    ~Reader();

    sqlite::Database& operator*() const { return *database_; }
    sqlite::Database* operator->() const { return database_.get(); }

   private:
    Connections& owner_;
    std::unique_ptr<sqlite::Database> database_;
  };

  // Creates or migrates the file.
  explicit Connections(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return writer_.path(); }
  // Whether this created the store.
  bool is_new() const { return is_new_; }
  Reader Read() { return Reader(*this); }
  // One transaction, which is on the disk when this returns.
  void Write(const std::function<void(sqlite::Database&)>& body);

 private:
  std::mutex writer_mutex_;
  sqlite::Database writer_;
  bool is_new_;
  std::mutex idle_mutex_;
  std::vector<std::unique_ptr<sqlite::Database>> idle_;
};

// It rises with each change to what an answer rests on, in any process.
int64_t RevisionOf(sqlite::Database& database);
// Within the transaction that makes such a change.
void Revise(sqlite::Database& database);

}  // namespace costd
