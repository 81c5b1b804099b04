#include "cost/store/rows.h"

#include <algorithm>

#include "base/error.h"

namespace costd {
namespace {

// Both kinds of row start with the same five columns.
template <typename Message>
Message ReadTimed(const sqlite::Rows& row) {
  Message message;
  ReadMessage(row.Bytes(0), message);
  message.mutable_time_us()->set_value(row.Real(1));
  message.mutable_time_us()->set_low(row.Real(2));
  message.mutable_time_us()->set_high(row.Real(3));
  const std::string_view samples = row.Bytes(4);
  const size_t count = samples.size() / sizeof(float);
  message.mutable_samples_us()->resize(static_cast<int>(count), 0);
  std::copy_n(samples.begin(), count * sizeof(float),
              reinterpret_cast<char*>(message.mutable_samples_us()->mutable_data()));
  return message;
}

}  // namespace

void ReadMessage(std::string_view bytes, google::protobuf::MessageLite& message) {
  if (!message.ParseFromString(bytes))
    Fail(ErrorKind::kEnvironment, "a row of the store is damaged; restore it from a backup");
}

v1::CostReport ReadReport(const sqlite::Rows& row) {
  auto report = ReadTimed<v1::CostReport>(row);
  report.set_id(row.Int(5));
  report.set_program_id(row.Bytes(6));
  report.set_workload(row.Bytes(7));
  report.set_name(row.Bytes(8));
  report.mutable_create_time()->set_seconds(row.Int(9));
  report.set_device(row.Bytes(10));
  report.set_threads(static_cast<int>(row.Int(11)));
  report.set_engine(row.Bytes(12));
  report.set_engine_version(row.Bytes(13));
  return report;
}

v1::OpCost ReadOp(const sqlite::Rows& row) {
  auto op = ReadTimed<v1::OpCost>(row);
  op.set_type(row.Bytes(5));
  op.set_impl(row.Bytes(6));
  v1::KernelSignature& signature = *op.mutable_signature();
  signature.set_op(row.Bytes(7));
  signature.set_inputs(row.Bytes(8));
  signature.set_dtype(row.Bytes(9));
  signature.set_outputs(row.Bytes(10));
  signature.set_attrs(row.Bytes(11));
  signature.set_fused(row.Bytes(12));
  signature.set_layout(row.Bytes(13));
  return op;
}

std::string DetailsOf(v1::CostReport report) {
  report.clear_time_us();
  report.clear_samples_us();
  report.clear_id();
  report.clear_program_id();
  report.clear_workload();
  report.clear_name();
  report.clear_create_time();
  report.clear_device();
  report.clear_threads();
  report.clear_engine();
  report.clear_engine_version();
  report.clear_ops();
  return report.SerializeAsString();
}

std::string DetailsOf(v1::OpCost op) {
  op.clear_time_us();
  op.clear_samples_us();
  op.clear_type();
  op.clear_impl();
  op.clear_signature();
  return op.SerializeAsString();
}

sqlite::Blob SamplesBlob(const google::protobuf::RepeatedField<float>& samples) {
  return {{reinterpret_cast<const char*>(samples.data()), samples.size() * sizeof(float)}};
}

}  // namespace costd
