#pragma once

#include "cost/store/connections.h"
#include "costd/v1/static_table.pb.h"

namespace costd {

// The part of a store that holds op times taken elsewhere. Thread-safe.
class StaticTables {
 public:
  explicit StaticTables(Connections& connections) : connections_(connections) {}

  v1::ImportStaticTableResponse Import(const v1::ImportStaticTableRequest& request);
  v1::GetStaticRowsResponse Get(const v1::GetStaticRowsRequest& request);
  v1::ListStaticTablesResponse List(const v1::ListStaticTablesRequest& request);

 private:
  Connections& connections_;
};

}  // namespace costd
