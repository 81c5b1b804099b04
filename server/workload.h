#pragma once

#include "cost/store/store.h"
#include "costd/v1/execution.pb.h"
#include "runtime/compile/bind.h"

// Reading a request's Workload, which comes from a client and may hold anything.
namespace costd {

// Checks the device, engine, dtype and thread count, and fills in their defaults.
Target TargetOf(const v1::Workload& workload);

Bindings BindingsOf(const v1::Workload& workload);

}  // namespace costd
