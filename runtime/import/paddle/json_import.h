#pragma once

#include <string_view>

#include "runtime/ir/program.h"

namespace costd {

// From the .json file of Paddle 3, whose form it calls PIR.
Program ImportPaddleJson(std::string_view text);

}  // namespace costd
