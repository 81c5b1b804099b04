#pragma once

#include <grpcpp/channel.h>

#include "client/cpp/client_options.h"

namespace costd {

// It tries again, for a second or two, calls that are repeatable and find the server unavailable.
std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address,
                                           const ClientOptions& options);

}  // namespace costd
