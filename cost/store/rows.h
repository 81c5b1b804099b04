#pragma once

#include <string>
#include <string_view>

#include "cost/store/sqlite.h"
#include "costd/v1/report.pb.h"

// How reports map to rows: fields that people query are columns, and the rest is in `details`.
namespace costd {

// The columns that ReadReport takes, from `measurements m JOIN targets t`.
inline constexpr std::string_view kReportColumns =
    "m.details, m.time_us, m.low_us, m.high_us, m.samples_us, m.id, m.program_id, m.workload, "
    "m.name, m.created_unix_s, t.device, t.threads, t.engine, t.engine_version";
// The columns that ReadOp takes, from `kernel_times o JOIN kernels k`.
inline constexpr std::string_view kOpColumns =
    "o.details, o.time_us, o.low_us, o.high_us, o.samples_us, o.type, o.impl, k.op, k.inputs, "
    "k.dtype, k.outputs, k.attrs, k.fused, k.layout";
inline constexpr int kOpColumnCount = 14;

// Throws for a damaged one.
void ReadMessage(std::string_view bytes, google::protobuf::MessageLite& message);

// Without its ops.
v1::CostReport ReadReport(const sqlite::Rows& row);
v1::OpCost ReadOp(const sqlite::Rows& row);

std::string DetailsOf(v1::CostReport report);
std::string DetailsOf(v1::OpCost op);
sqlite::Blob SamplesBlob(const google::protobuf::RepeatedField<float>& samples);

}  // namespace costd
