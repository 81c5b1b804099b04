#pragma once

#include <optional>
#include <string_view>

namespace costd {

inline constexpr std::string_view kWorkerFlag = "--worker";

// A server starts its own executable as the worker. So every program that holds a server must
// call this first in main, and exit with the status if it gets one.
std::optional<int> RunWorkerIfAsked(int argc, char** argv);

}  // namespace costd
