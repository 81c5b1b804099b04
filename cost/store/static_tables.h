#pragma once

#include <mutex>

#include "cost/store/sqlite.h"
#include "costd/v1/static_table.pb.h"

namespace costd {

// The part of a store that holds op times taken elsewhere. Thread-safe.
class StaticTables {
 public:
  // `mutex` guards `database`.
  StaticTables(sqlite::Database& database, std::mutex& mutex)
      : database_(database), mutex_(mutex) {}

  v1::ImportStaticTableResponse Import(const v1::ImportStaticTableRequest& request);
  v1::GetStaticRowsResponse Get(const v1::GetStaticRowsRequest& request);
  v1::ListStaticTablesResponse List(const v1::ListStaticTablesRequest& request);

 private:
  // An empty name is all of them. Any other must exist.
  std::vector<v1::StaticTable> FindTables(const std::string& name);
  // An empty table or op is all of them.
  std::vector<v1::StaticRow> FindRows(const std::string& table, const std::string& op);
  std::string SimilarOps(const std::string& op);

  sqlite::Database& database_;
  std::mutex& mutex_;
};

}  // namespace costd
