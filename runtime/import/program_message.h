#pragma once

#include <string_view>

#include "runtime/ir/program.h"

namespace costd {

// From a serialised costd.v1.Program.
Program ImportProgramMessage(std::string_view bytes);

}  // namespace costd
