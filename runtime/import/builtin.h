#pragma once

#include <string_view>

#include "runtime/ir/program.h"

namespace costd {

// `demo` or `resnet50`. Their weights are seeded.
Program BuildBuiltin(std::string_view name);

}  // namespace costd
