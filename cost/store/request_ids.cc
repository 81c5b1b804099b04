#include "cost/store/request_ids.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "base/error.h"
#include "base/hash.h"

namespace costd {

std::string DigestOf(const google::protobuf::MessageLite& message) {
  std::string bytes(message.GetTypeName());
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    if (!message.SerializeToCodedStream(&coded))
      Fail(ErrorKind::kTooLarge, "the request passes 2 GB");
  }
  return ContentHash(bytes);
}

std::optional<int64_t> RequestId::FindResult(sqlite::Database& database) const {
  constexpr size_t kLongestId = 200;
  if (id.size() > kLongestId) BadInput("a request id cannot pass {} bytes", kLongestId);
  sqlite::Rows row = database.Query(
      "SELECT digest, coalesce(operation_id, measurement_id) FROM request_ids WHERE request_id = ?",
      {id});
  if (!row.Next()) return std::nullopt;
  if (row.Bytes(0) != digest)
    BadInput("the request id '{}' came with a different request before; use a new id", id);
  return row.Int(1);
}

void RequestId::RememberOperation(sqlite::Database& database, int64_t operation_id) const {
  if (id.empty()) return;
  database.Execute("INSERT INTO request_ids VALUES (?, ?, ?, NULL)", {id, digest, operation_id});
}

void RequestId::RememberMeasurement(sqlite::Database& database, int64_t measurement_id) const {
  if (id.empty()) return;
  database.Execute("INSERT INTO request_ids VALUES (?, ?, NULL, ?)", {id, digest, measurement_id});
}

}  // namespace costd
