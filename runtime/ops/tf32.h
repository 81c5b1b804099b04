#pragma once

#include <string_view>

namespace costd {

// An attribute of a lowered node in f32 whose products may round their operands to TF32.
inline constexpr std::string_view kTf32Attribute = "tf32";

}  // namespace costd
