#pragma once

#include <string_view>

#include "runtime/ir/program.h"

namespace costd {

// From a .pdmodel file.
Program ImportPaddleDesc(std::string_view bytes);

}  // namespace costd
