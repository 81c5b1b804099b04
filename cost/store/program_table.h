#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cost/store/connections.h"
#include "costd/v1/schedule.pb.h"
#include "costd/v1/upload.pb.h"

namespace costd {

struct ProgramSource {
  v1::ProgramFormat format = v1::PROGRAM_FORMAT_UNSPECIFIED;
  std::string bytes;
};

// The store's graphs, and the names that they were registered under. Thread-safe.
class ProgramTable {
 public:
  explicit ProgramTable(Connections& connections) : connections_(connections) {}

  // Within the caller's transaction.
  static void Insert(sqlite::Database& database, const std::string& id,
                     const ProgramSource& source);
  std::optional<ProgramSource> Find(const std::string& id);

  void Register(const v1::RegisterProgramRequest& request, const ProgramSource& source);
  void Unregister(const std::string& name);
  // Throws if there is none.
  v1::RegisteredProgram Named(const std::string& name);
  std::vector<v1::RegisteredProgram> AllNamed();

 private:
  Connections& connections_;
};

}  // namespace costd
