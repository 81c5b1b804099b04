#pragma once

#include <string_view>

#include "runtime/ir/program.h"

namespace costd {

// Nodes of older opsets are rewritten to what the current opset would say.
Program ImportOnnx(std::string_view bytes);

}  // namespace costd
