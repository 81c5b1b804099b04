#include "client/cpp/connection.h"

namespace costd {

Client::Connection::Call::Call(Connection& connection) : owner(connection) {
  const ClientOptions& options = owner.options_;
  if (!options.token.empty()) context.AddMetadata("authorization", "Bearer " + options.token);
  if (options.timeout_seconds > 0) {
    const std::chrono::duration<double> timeout(std::min(options.timeout_seconds, 1e9));
    context.set_deadline(std::chrono::system_clock::now() +
                         std::chrono::ceil<std::chrono::microseconds>(timeout));
  }
  const std::scoped_lock lock(owner.mutex_);
  owner.RequireNotCancelled();
  owner.calls_.insert(&context);
}

Client::Connection::Call::~Call() {
  const std::scoped_lock lock(owner.mutex_);
  owner.calls_.erase(&context);
  context.TryCancel();
}

void Client::Connection::Cancel() {
  const std::scoped_lock lock(mutex_);
  cancelled_ = true;
  for (grpc::ClientContext* context : calls_) context->TryCancel();
}

void Client::Connection::RequireNotCancelled() const {
  if (cancelled_) Fail(ErrorKind::kCancelled, "interrupted");
}

void Client::Connection::Check(const grpc::Status& status) const {
  if (status.ok()) return;
  RequireNotCancelled();
  const grpc::StatusCode code = status.error_code();
  const std::string message = status.error_message();
  if (code == grpc::UNAVAILABLE || code == grpc::CANCELLED) {
    Fail(ErrorKind::kUnavailable,
         "the server at {} is unreachable or has stopped; is costd running there, and do both ends "
         "agree on TLS? ({})",
         address_, message);
  }
  if (code == grpc::DEADLINE_EXCEEDED) {
    Fail(ErrorKind::kTimedOut, "the call did not end within {} s; raise --timeout",
         options_.timeout_seconds);
  }
  if (code == grpc::UNIMPLEMENTED)
    Fail(ErrorKind::kEnvironment, "the server at {} is not costd, or is too old", address_);
  if (code == grpc::RESOURCE_EXHAUSTED && message.find("larger than max") != std::string::npos) {
    Fail(ErrorKind::kTooLarge,
         "too much at once; send less, or raise the server's --upload-limit ({})", message);
  }
  throw Error(ErrorKindOf(code), message);
}

}  // namespace costd
