#include "cost/store/keys.h"

namespace costd {

// In both, the update changes nothing; it makes RETURNING give the row that was there.
Keys::Keys(sqlite::Database& database)
    : targets_(database.Query(
          "INSERT INTO targets (device, threads, engine, engine_version) VALUES (?, ?, ?, ?) "
          "ON CONFLICT DO UPDATE SET threads = threads RETURNING id")),
      kernels_(database.Query(
          "INSERT INTO kernels (op, inputs, dtype, outputs, attrs, fused, layout) "
          "VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET op = op RETURNING id")) {}

int64_t Keys::IdOf(const Target& target) {
  return targets_.RunAgain({target.device, target.threads, target.engine, target.engine_version})
      .value();
}

int64_t Keys::IdOf(const KernelCall& kernel) {
  return kernels_
      .RunAgain({kernel.op, kernel.inputs, kernel.dtype, kernel.outputs, kernel.attrs, kernel.fused,
                 kernel.layout})
      .value();
}

Target ReadTarget(const sqlite::Rows& row) {
  return {std::string(row.Bytes(0)), static_cast<int>(row.Int(1)), std::string(row.Bytes(2)),
          std::string(row.Bytes(3))};
}

int64_t FindTargetId(sqlite::Database& database, const Target& target) {
  return database.QueryInt(
      "SELECT coalesce(max(id), 0) FROM targets "
      "WHERE device = ? AND threads = ? AND engine = ? AND engine_version = ?",
      {target.device, target.threads, target.engine, target.engine_version});
}

}  // namespace costd
