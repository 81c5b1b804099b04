#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace costd {

// Who must act. It decides the gRPC status and the exit status.
enum class ErrorKind : uint8_t {
  kBadInput,
  kNotFound,
  kTooLarge,
  kEnvironment,
  kCancelled,
  kInternal,
  // The server is stopping, and the same request may work later.
  kUnavailable,
  kUnauthenticated,
  kDenied,
  kTimedOut,
};

// The one exception that costd throws. Its message is for users: the cause, then the fix.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

template <typename... Args>
[[noreturn]] void Fail(ErrorKind kind, fmt::format_string<Args...> message, Args&&... args) {
  throw Error(kind, fmt::format(message, std::forward<Args>(args)...));
}

template <typename... Args>
[[noreturn]] void BadInput(fmt::format_string<Args...> message, Args&&... args) {
  Fail(ErrorKind::kBadInput, message, std::forward<Args>(args)...);
}

// Inside a catch block: whatever was thrown, as an Error.
Error CurrentError();

// 2 when the input must change, 3 when the environment must, 130 after an interrupt.
int ExitStatus(ErrorKind kind);

// Calls `action`. If it fails, the message gets the prefix that `describe` returns.
template <typename Describe, typename Action>
decltype(auto) WithContext(const Describe& describe, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    Fail(error.kind(), "{}: {}", describe(), error.what());
  }
}

}  // namespace costd
