#pragma once

#include <google/protobuf/message_lite.h>

#include <optional>
#include <string>

#include "cost/store/sqlite.h"

namespace costd {

// The same for equal messages, whatever the order of their maps.
std::string DigestOf(const google::protobuf::MessageLite& message);

// What makes a write safe to send twice. With an empty id, nothing is remembered.
struct RequestId {
  std::string id;
  std::string digest;

  // The id of the operation or measurement that it gave before. Throws if it came with another
  // request then.
  std::optional<int64_t> FindResult(sqlite::Database& database) const;
  void RememberOperation(sqlite::Database& database, int64_t operation_id) const;
  void RememberMeasurement(sqlite::Database& database, int64_t measurement_id) const;
};

}  // namespace costd
