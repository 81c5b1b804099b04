#pragma once

#include <grpcpp/server_context.h>

#include <functional>

#include "server/call_stats.h"
#include "server/cancel_check.h"
#include "server/rpc/access.h"

namespace costd {

inline CancelCheck CheckOf(const grpc::ServerContextBase* context) {
  return [context] { return context->IsCancelled(); };
}

// What every call passes through: it checks the caller's role, turns an error into a status, and
// counts and logs. Thread-safe.
class Gate {
 public:
  struct Call {
    const grpc::ServerContextBase* context;
    std::string_view method;
    Role needs;
    std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  };

  explicit Gate(const SecurityOptions& security) : access_(security) {}

  template <typename Handler>
  grpc::Status Pass(const Call& call, const Handler& handler) {
    return End(call, Try(call, handler));
  }

  // The two halves of that, for a call that goes on in another thread.
  template <typename Handler>
  grpc::Status Try(const Call& call, const Handler& handler) const {
    try {
      access_.Require(*call.context, call.needs);
      handler();
      return grpc::Status::OK;
    } catch (...) {
      return Failure(call);
    }
  }
  grpc::Status End(const Call& call, grpc::Status status);

  const Access& access() const { return access_; }
  CallStats& stats() { return stats_; }

 private:
  // Inside a catch block.
  static grpc::Status Failure(const Call& call);

  Access access_;
  CallStats stats_;
};

}  // namespace costd
