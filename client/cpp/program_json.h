#pragma once

#include <string>

#include "base/json.h"
#include "costd/v1/program.pb.h"

namespace costd {

// A costd.v1.Program, from JSON to its wire form. The same program always gives the same bytes.
// Sizes in an input's shape may be numbers or strings.
std::string ProgramFromJson(Json json);
// Equal programs give equal bytes.
std::string BytesOfProgram(const v1::Program& program);

}  // namespace costd
