#pragma once

#include <string>
#include <string_view>

namespace costd {

// A costd.v1.Program, from JSON in UTF-8 or UTF-16 to its wire form. The same program always gives
// the same bytes. Sizes in an input's shape may be numbers or strings.
std::string ProgramFromJson(std::string_view text);

}  // namespace costd
