#pragma once

#include <grpcpp/support/status_code_enum.h>

#include <array>
#include <utility>

#include "base/error.h"

// What both ends of the API agree on, beyond the messages.
namespace costd {

// A request holds its inputs whole.
inline constexpr int kLargestMessageBytes = 1'000'000'000;

inline constexpr std::array<std::pair<ErrorKind, grpc::StatusCode>, 10> kStatusCodes = {{
    {ErrorKind::kBadInput, grpc::INVALID_ARGUMENT},
    {ErrorKind::kNotFound, grpc::NOT_FOUND},
    {ErrorKind::kTooLarge, grpc::RESOURCE_EXHAUSTED},
    {ErrorKind::kEnvironment, grpc::FAILED_PRECONDITION},
    {ErrorKind::kCancelled, grpc::CANCELLED},
    {ErrorKind::kInternal, grpc::INTERNAL},
    {ErrorKind::kUnavailable, grpc::UNAVAILABLE},
    {ErrorKind::kUnauthenticated, grpc::UNAUTHENTICATED},
    {ErrorKind::kDenied, grpc::PERMISSION_DENIED},
    {ErrorKind::kTimedOut, grpc::DEADLINE_EXCEEDED},
}};

// By code.
inline constexpr auto kStatusNames = std::to_array<std::string_view>(
    {"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND",
     "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED",
     "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED"});

inline grpc::StatusCode StatusCodeOf(ErrorKind kind) {
  for (const auto& [known, code] : kStatusCodes) {
    if (known == kind) return code;
  }
  return grpc::INTERNAL;
}

inline ErrorKind ErrorKindOf(grpc::StatusCode code) {
  for (const auto& [kind, known] : kStatusCodes) {
    if (known == code) return kind;
  }
  return ErrorKind::kEnvironment;
}

}  // namespace costd
