#pragma once

#include "cost/records/record.h"
#include "cost/store/sqlite.h"

namespace costd {

// The rows of the two parts of a cost key, which are added if they are new. For one transaction.
class Keys {
 public:
  explicit Keys(sqlite::Database& database);

  int64_t IdOf(const Target& target);
  int64_t IdOf(const KernelCall& kernel);

 private:
  sqlite::Rows targets_;
  sqlite::Rows kernels_;
};

// From the first four columns.
Target ReadTarget(const sqlite::Rows& row);

// 0, which no row has, for one that is not stored.
int64_t FindTargetId(sqlite::Database& database, const Target& target);

}  // namespace costd
