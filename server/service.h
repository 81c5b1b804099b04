#pragma once

#include <memory>

#include "server/options.h"

namespace grpc {
class Service;
}

namespace costd {

// costd.v1.CostService on the store that `options` names.
std::unique_ptr<grpc::Service> MakeService(const ServerOptions& options);

}  // namespace costd
